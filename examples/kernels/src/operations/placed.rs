//! Views that data places, without the tensor cores.

use tile_dsl::{Atomic, Element, In, Length, One, Origin, Out, Pages, Pick, Scatter, Segments, Tile, Weights};
use tile_dsl::{kernel, split};

/// `y = x * gains[segment] + position`, where positions count from each segment's `start`. Counts the rows too.
#[kernel(tile(Row = 6, C = 48))]
pub fn in_segments(
    y: Out<i32, (H, Row, C)>,
    counts: Atomic<i32, B>,
    x: In<i32, (H, Row, C)>,
    gains: Weights<i32, (B, C)>,
    rows: Segments<Row, B>,
    start: Origin<Row, B>,
) {
    y.store(x.load() * gains.load() + Row.index());
    counts.add(C.index().eq(0).select(1, 0), (Row, C));
}

/// Adds up the rows of each segment.
#[kernel(gpu(Row = 24, C = 48, split = Row), cpu(Row = 24, C = 48))]
pub fn segment_sums(sums: Out<i32, (B, C)>, x: In<i32, (Row, C)>, rows: Segments<Row, B>) {
    sums.store(split(Row.tiles(), C, i32::wrapping_add, |tiles| {
        let mut total = Tile::<One, C, i32>::full(0);
        for rows in tiles {
            total = total + x.at(rows).load().sum(rows);
        }
        total
    }));
}

/// The prefix sums within each segment.
#[kernel(tile(N = 80))]
pub fn segment_scan(y: Out<i32, N>, x: In<i32, N>, counts: Segments<N, B>) {
    let mut carried = Tile::<One, One, i32>::full(0);
    for n in N.tiles() {
        let (sums, total) = x.at(n).load().scan(n, 0, i32::wrapping_add);
        y.at(n).store(carried + sums);
        carried = carried + total;
    }
}

/// Adds up each sequence's first `length` rows, times their `weights`. Also copies the row after those.
#[kernel(tile(S = 24, C = 48))]
pub fn paged_sums(
    sums: Out<i32, (B, C)>,
    next: Out<i32, (B, C)>,
    x: In<i32, (S, C)>,
    weights: In<i32, S>,
    pages: Pages<S, B, 4>,
    length: Length<S, B>,
) {
    let mut total = Tile::full(0);
    for s in S.tiles() {
        total = total + (x.at(s).load() * weights.at(s).load()).sum(s);
    }
    sums.store(total);
    next.store(x.at(S.end()).load());
}

/// `y[b] = w[e] x[b] + bias[e]`, where `e` is `experts[b]`.
#[kernel(tile(N = 12, K <= 160))]
pub fn picked_dot(
    y: Out<f32, (B, N)>,
    x: In<f32, (B, K)>,
    w: Weights<f16, (E, N, K)>,
    bias: In<f32, (E, N)>,
    experts: Pick<E, B>,
) {
    y.store(w.dot(x.load()) + bias.load());
}

/// `table[h, indices[r]] = x[h, r]`.
#[kernel(types(f16, i8, i32), tile(Row = 6, C = 80))]
pub fn store_rows<T: Element>(table: Scatter<T, (H, V, C)>, x: In<T, (H, Row, C)>, indices: In<i32, Row>) {
    table.store_at(indices.load(), x.load(), (Row, C));
}

/// `table[indices[r, c]] = x[r, c]`.
#[kernel(tile(Row = 3, C = 48))]
pub fn store_elements(table: Scatter<f32, V>, x: In<f32, (Row, C)>, indices: In<i32, (Row, C)>) {
    table.store_at(indices.load(), x.load(), (Row, C));
}

/// `y[r, g] = x[r, g] + by_row[r] + by_member[g] + 1000 r + 100 g`.
#[kernel(group(Row, G), tile(Row = 12, C = 48))]
pub fn in_groups(
    y: Out<i32, (Row, G, C)>,
    x: In<i32, (G, Row, C)>,
    by_row: In<i32, (Row, C)>,
    by_member: Weights<i32, G>,
) {
    y.store(x.load() + by_row.load() + by_member.load() + Row.index() * 1000 + G.index() * 100);
}

/// Each row's maximum and the first index that holds it. To take the earlier of equals, a merge must keep its order.
#[kernel(gpu(C = 160, warps = (1, 2), split = C), cpu(C = 160))]
pub fn split_argmax(peaks: Out<i32, B>, places: Out<i32, B>, x: In<i32, (B, C)>, length: Length<C, B>) {
    let higher = |earlier: (i32, i32), later: (i32, i32)| if later.0 > earlier.0 { later } else { earlier };
    let best = split(C.tiles(), B, higher, |tiles| {
        let mut best = Tile::<One, One, _>::full((i32::MIN, -1));
        for c in tiles {
            let (peak, index) = x.at(c).load().argmax(c);
            best = best.zip(peak.zip(index, |peak, index| (peak, index)), higher);
        }
        best
    });
    peaks.store(best.map(|(peak, _)| peak));
    places.store(best.map(|(_, index)| index));
}
