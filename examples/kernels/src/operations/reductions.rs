//! Reductions and scans along either axis.

use tile_dsl::{In, Out, kernel};

/// A scan that composes the maps `v -> x v + 1`, which do not commute, and the chosen reduction. Choice 7 scans back.
macro_rules! fold {
    ($x:ident, $axis:ident, $choice:ident) => {{
        let compose = |(a, b): (i32, i32), (c, d): (i32, i32)| (a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d));
        let maps = $x.map(|x| (x, 1));
        let (maps, whole) =
            if $choice == 7 { maps.scan_back($axis, (1, 0), compose) } else { maps.scan($axis, (1, 0), compose) };
        let reduced = match $choice {
            0 | 7 => whole.map(|(_, shift)| shift),
            1 => $x.sum($axis),
            2 => $x.max($axis),
            3 => $x.min($axis),
            4 => $x.reduce($axis, 0, |a, b| a ^ b),
            5 => $x.to_f32().min($axis).to_i32(),
            // The root of a negative number is NaN.
            _ => $x.to_f32().sqrt().argmax($axis).1,
        };
        (maps.map(|(_, shift)| shift), reduced)
    }};
}

/// Scans and reduces each row.
#[kernel(tile(Row = 5, C <= 400, warps = (2, 3)))]
pub fn along_columns(scanned: Out<i32, (Row, C)>, reduced: Out<i32, Row>, x: In<i32, (Row, C)>, choice: i32) {
    let x = x.load();
    let (prefixes, result) = fold!(x, C, choice);
    scanned.store(prefixes);
    reduced.store(result);
}

/// Scans and reduces each column.
#[kernel(tile(Row <= 48, C = 12, warps = (3, 1)))]
pub fn along_rows(scanned: Out<i32, (Row, C)>, reduced: Out<i32, C>, x: In<i32, (Row, C)>, choice: i32) {
    let x = x.load();
    let (prefixes, result) = fold!(x, Row, choice);
    scanned.store(prefixes);
    reduced.store(result);
}
