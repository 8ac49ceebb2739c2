//! Stores at indices that repeat, and that lie far out of range.

use example_kernels::operations;
use test_rig::{Array, Number, dot};
use tile_runtime::Result;

use crate::rig::{CASES, Rig, place};

/// Each element must hold one of the values that were written to its place, or its old one if there were none.
#[track_caller]
fn check<T: Number>(table: &Array<T>, writes: impl Iterator<Item = (usize, f64)>) -> Result<()> {
    let (got, mut expected) = (Array::snapshot(&table.tensor)?.values, vec![None; table.values.len()]);
    for (place, value) in writes {
        if expected[place] != Some(got[place]) {
            expected[place] = Some(value);
        }
    }
    table.equals(|i| expected[i].unwrap_or(table.values[i]))
}

pub fn store_rows<T: Number>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [heads, rows, entries, columns] = rig.case([3, 40, 60, 200]);
        let (x, indices) = (rig.whole::<T>(&[heads, rows, columns], -99..=99)?, rig.indices(&[rows], entries)?);
        let mut table = rig.output::<T>(&[heads, entries, columns])?;
        operations::store_rows(&rig.device, &mut table.tensor, &x.tensor, &indices.tensor)?;
        let write = |(i, &value): (usize, &f64)| {
            let entry = place(indices.values[i / columns % rows], entries)?;
            Some(((i / (rows * columns) * entries + entry) * columns + i % columns, value))
        };
        check(&table, x.values.iter().enumerate().filter_map(write))?;
    }
    Ok(())
}

pub fn store_elements(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, columns, entries] = rig.case([10, 110, 2000]);
        let (x, indices) = (rig.whole(&[rows, columns], 1..=7000)?, rig.indices(&[rows, columns], entries)?);
        let mut table = rig.output(&[entries])?;
        operations::store_elements(&rig.device, &mut table.tensor, &x.tensor, &indices.tensor)?;
        let writes = indices.values.iter().zip(&x.values);
        check(&table, writes.filter_map(|(&index, &value)| Some((place(index, entries)?, value))))?;
    }
    Ok(())
}

pub fn scattered_product(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k, entries] = rig.aligned_case([200, 110, 200, 300]);
        let rows = rig.indices(&[m], entries)?;
        let x = rig.whole_where(&[m, k], -3..=3, |i| place(rows.values[i / k], entries).is_some())?;
        let (w, mut y) = (rig.operand(&[n, k], -3..=3)?, rig.output(&[entries, n])?);
        operations::scattered_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, &rows.tensor)?;
        let write =
            |i: usize| Some((place(rows.values[i / n], entries)? * n + i % n, dot(x.row(i / n), w.row(i % n)).0));
        check(&y, (0..m * n).filter_map(write))?;
    }
    Ok(())
}
