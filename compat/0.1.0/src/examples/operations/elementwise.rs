//! Operations on each element.

use tile_dsl::{In, Out, kernel, math};

/// Maths on a matrix, a value for each row and a value for each column.
#[kernel(tile(Row = 3, C = 48))]
pub fn floats(y: Out<f32, (Row, C)>, x: In<f32, (Row, C)>, rows: In<f32, Row>, columns: In<f32, C>, choice: i32) {
    let (x, row, column) = (x.load(), rows.load(), columns.load());
    y.store(match choice {
        0 => x + row - column,
        1 => x * column / row,
        2 => 1.0 - 2.0 * -x / 4.0,
        3 => 3.0 / x,
        4 => x.zip3(row, column, math::mul_add),
        5 => x.lt(row).select(column, 0.5),
        6 => row.broadcast(),
        7 => x.to_i32().to_f32(),
        8 => x.map(math::floor),
        9 => x.exp(),
        10 => x.exp2(),
        11 => x.ln(),
        12 => x.map(math::log2),
        13 => x.sqrt(),
        14 => x.rsqrt(),
        15 => x.map(math::sin),
        16 => x.map(math::cos),
        17 => x.map(math::erf),
        _ => x.map(math::tanh),
    });
}

/// Integer arithmetic, comparisons and inline PTX.
#[kernel(tile(Row = 5, C = 80))]
pub fn integers(y: Out<i32, (Row, C)>, a: In<i32, (Row, C)>, b: In<i32, (Row, C)>, choice: i32) {
    let (a, b) = (a.load(), b.load());
    y.store(match choice {
        0 => 7 - a * b + -a,
        1 => a / b,
        2 => a % b,
        3 => (a << b) ^ (a >> 3),
        4 => (a & b) | !a,
        5 => (a.lt(b) | a.eq(0)).select(a, b),
        6 => (a.le(b) & !a.gt(1)).select(1, 0),
        7 => (a.ge(b) ^ a.ne(b)).select(1, b),
        8 => Row.index() * 1000 + C.index(),
        _ => a.zip(b, high_product),
    });
}

#[inline(always)]
fn high_product(a: i32, b: i32) -> i32 {
    // SAFETY: the instruction touches only its operands.
    unsafe {
        tile_dsl::ptx!("mul.hi.s32 {}, {}, {};", (a, b) -> i32, cpu = ((i64::from(a) * i64::from(b)) >> 32) as i32)
    }
}
