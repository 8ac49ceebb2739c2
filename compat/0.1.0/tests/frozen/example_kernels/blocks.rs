//! Loops over the blocks that a table names. Sums are of small whole numbers, and so exact.

use crate::test_rig::{BlockTable, dot};
use compat_0_1_0::examples::operations;
use rand::Rng;
use tile_runtime::Result;

use super::rig::{CASES, Rig};

/// A table for a matrix in blocks of `size`. Now and then it lacks the last row, or the last word of each.
fn table(rig: &mut Rig, [rows, columns]: [usize; 2], size: usize) -> Result<BlockTable> {
    let needed = [rows.div_ceil(size), columns.div_ceil(32 * size)];
    let shape = needed.map(|length| length - usize::from(rig.random.random_bool(0.15)));
    let chance = [0.05, 0.5, 0.9][rig.random.random_range(0..3)];
    println!("a table of {shape:?} with a share of {chance}");
    BlockTable::new(&rig.device, &shape, rig.placement, |_, _| rig.random.random_bool(chance))
}

pub fn block_sums(rig: &mut Rig) -> Result<()> {
    for reach in [0, 30, 100, 1 << 20].repeat(CASES / 2) {
        let shape @ [rows, columns] = rig.case(if reach > 100 { [200, 7000] } else { [500, 500] });
        let (x, blocks, mut sums) = (rig.whole(&shape, 1..=99)?, table(rig, shape, 96)?, rig.output(&[rows])?);
        operations::block_sums(&rig.device, &mut sums.tensor, &x.tensor, blocks.tensor(), reach)?;
        sums.equals(|row| {
            let counts =
                |&column: &usize| row.abs_diff(column) <= reach as usize && blocks.has(0, row / 96, column / 96);
            (0..columns).filter(counts).map(|column| x.row(row)[column]).sum()
        })?;
    }
    Ok(())
}

/// The absent blocks are NaN.
pub fn block_product(rig: &mut Rig) -> Result<()> {
    for case in 0..CASES {
        let [m, n, k] = if case == 0 { [130, 9, 4500] } else { rig.aligned_case([400, 100, 900]) };
        let (blocks, present) = (table(rig, [m, k], 128)?, rig.whole_numbers(m * k, -3..=3));
        let with = |absent: f64| {
            Vec::from_iter(
                (0..m * k).map(|i| if blocks.has(0, i / k / 128, i % k / 128) { present[i] } else { absent }),
            )
        };
        let (x, w, mut y) = (rig.array(&[m, k], &with(f64::NAN))?, rig.whole(&[n, k], -3..=3)?, rig.output(&[m, n])?);
        operations::block_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, blocks.tensor())?;
        let x = with(0.0);
        y.equals(|i| dot(&x[i / n * k..][..k], w.row(i % n)).0)?;
    }
    Ok(())
}
