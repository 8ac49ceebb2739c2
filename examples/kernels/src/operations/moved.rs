//! Shifted and flipped views, and reductions within groups.

use tile_dsl::{Float, In, Length, Out, Pages, Segments, Tile, kernel};

/// Shifts each axis, then flips those whose bits are set in `flips`, and then shifts the columns by one more.
#[kernel(types(f32, f16, i8), tile(Row = 5, C = 80, warps = (2, 1)))]
pub fn moved<T: Float>(
    y: Out<T, (B, H, Row, C)>,
    x: In<T, (B, H, Row, C)>,
    lengths: Length<C, B>,
    planes: i32,
    rows: i32,
    columns: i32,
    flips: i32,
) {
    let mut view = x.shift(H, planes).shift(Row, rows).shift(C, columns);
    view = if flips & 1 != 0 { view.flip(H) } else { view };
    view = if flips & 2 != 0 { view.flip(Row) } else { view };
    view = if flips & 4 != 0 { view.flip(C) } else { view };
    y.store(view.shift(C, 1).load());
}

/// Adds to each row the one before it in its segment, and the one as far from the segment's other end.
#[kernel(tile(Row = 6, C = 40))]
pub fn moved_in_segments(y: Out<i32, (Row, C)>, x: In<i32, (Row, C)>, rows: Segments<Row, B>) {
    y.store(x.load() + 100 * x.shift(Row, -1).load() + 10_000 * x.t().flip(Row).load().t());
}

/// Sums the products of neighbours along a paged axis, from its last tile to its first.
#[kernel(tile(S = 12, C = 16))]
pub fn moved_in_pages(y: Out<i32, (B, C)>, x: In<i32, (S, C)>, pages: Pages<S, B, 8>, lengths: Length<S, B>) {
    let mut total = Tile::full(0);
    for s in S.tiles().rev() {
        total = total + (x.at(s).load() * x.at(s).shift(s, 1).load()).sum(s);
    }
    y.store(total);
}

/// Combines each group along the rows by a function that does not commute.
#[kernel(group(Q, G), tile(Q = 12, C = 300, warps = (3, 2), occupancy = 1))]
pub fn within_rows(each: Out<i32, (Q, G, C)>, once: Out<i32, (Q, C)>, x: In<i32, (Q, G, C)>) {
    let folded = x.load().reduce_within(G, |total, next| total.wrapping_mul(3).wrapping_add(next));
    each.store(folded);
    once.store(folded);
}
