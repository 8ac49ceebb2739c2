//! Operations on each element, held to the errors that their documentation allows.

use compat_0_1_0::examples::operations::{floats, integers};
use tile_runtime::Result;

use super::rig::{CASES, Rig, UNIT};

/// The functions of one argument start at this choice.
const FUNCTIONS: i32 = 7;
const CHOICES: i32 = 19;

/// A result of [`floats`], and the error that it may have.
fn expected(choice: i32, x: f64, row: f64, column: f64) -> (f64, f64) {
    let relative = |value: f64, units: f64| (value, 2.0 * units * UNIT * value.abs());
    let logarithm = |value: f64| (value, 10.0 * UNIT * value.abs().max(1.0));
    match choice {
        0 => (x + row - column, UNIT * (x + row).abs()),
        1 => relative(x * column / row, 2.0),
        2 => (1.0 + x / 2.0, 0.0),
        3 => relative(3.0 / x, 1.0),
        4 => (x * row + column, 0.0),
        5 => (if x < row { column } else { 0.5 }, 0.0),
        6 => (row, 0.0),
        7 => ((x as i32).into(), 0.0),
        8 => (x.floor(), 0.0),
        9 => relative(x.exp(), 3.0 + x.abs().min(100.0)),
        10 => relative(x.exp2(), 3.0),
        11 => logarithm(x.ln()),
        12 => logarithm(x.log2()),
        13 => relative(x.sqrt(), 2.0),
        14 => relative(x.sqrt().recip(), 2.0),
        15 => (x.sin(), 8.0 * UNIT),
        16 => (x.cos(), 8.0 * UNIT),
        17 => (libm::erf(x), 1e-6),
        _ => (x.tanh(), 1.0 / 2048.0),
    }
}

pub fn float_operations(rig: &mut Rig) -> Result<()> {
    for choice in (0..CHOICES).cycle().take(3 * CHOICES as usize) {
        let [rows, columns] = rig.case([10, 200]);
        let reach = match choice {
            15 | 16 => 1e6,
            17 | 18 => 4.0,
            _ => 30.0,
        };
        let x = rig.uniform::<f32>(&[rows, columns], -reach..=reach)?;
        let (down, across) = (rig.uniform(&[rows], 1.0..=9.0)?, rig.uniform(&[columns], -9.0..=9.0)?);
        let mut y = rig.output(&[rows, columns])?;
        println!("choice {choice}");
        floats(&rig.device, &mut y.tensor, &x.tensor, &down.tensor, &across.tensor, choice)?;
        y.close_to(|i| expected(choice, x.values[i], down.values[i / columns], across.values[i % columns]))?;
    }
    Ok(())
}

pub fn functions_at_their_edges(rig: &mut Rig) -> Result<()> {
    let edges = [f64::NEG_INFINITY, -1.0, -0.5, 0.0, 1e-30, 0.375, 1.0, 2.0, f64::INFINITY, f64::NAN];
    let (x, row) = (rig.array::<f32>(&[edges.len()], &edges)?, rig.array(&[1], &[0.0])?);
    for choice in FUNCTIONS..CHOICES {
        let mut y = rig.output(&[edges.len()])?;
        println!("choice {choice}");
        floats(&rig.device, &mut y.tensor, &x.tensor, &row.tensor, &x.tensor, choice)?;
        y.close_to(|i| expected(choice, x.values[i], 0.0, 0.0))?;
    }
    Ok(())
}

pub fn integer_operations(rig: &mut Rig) -> Result<()> {
    // Small numbers bring ties and zero divisors, large ones overflow, and the last pair has `MIN / -1`.
    let ranges = [(-3..=3, -3..=3), (i32::MIN..=i32::MAX, i32::MIN..=i32::MAX), (i32::MIN..=i32::MIN + 1, -1..=1)];
    for (choice, (left, right)) in (0..10).flat_map(|choice| ranges.clone().map(|ranges| (choice, ranges))) {
        let shape @ [_, columns] = rig.case([CASES, 200]);
        let (a, b, mut y) = (rig.whole(&shape, left)?, rig.whole(&shape, right)?, rig.output(&shape)?);
        println!("choice {choice}");
        integers(&rig.device, &mut y.tensor, &a.tensor, &b.tensor, choice)?;
        y.equals(|i| {
            let (a, b) = (a.values[i] as i64, b.values[i] as i64);
            let wide = match choice {
                0 => 7 - a * b - a,
                1 => a.checked_div(b).unwrap_or(0),
                2 => a.checked_rem(b).unwrap_or(0),
                3 => (a << (b & 31)) ^ (a >> 3),
                4 => (a & b) | !a,
                5 => [b, a][usize::from(a < b || a == 0)],
                6 => (a <= b && a <= 1).into(),
                7 => [b, 1][usize::from(a <= b)],
                8 => (i / columns * 1000 + i % columns) as i64,
                _ => (a * b) >> 32,
            };
            (wide as i32).into()
        })?;
    }
    Ok(())
}
