//! Gathers and atomic additions, with indices in and far out of range. Sums are of small whole numbers, and so exact.

use crate::test_rig::Number;
use compat_0_1_0::examples::operations;
use tile_dsl::Float;
use tile_runtime::Result;

use super::rig::{CASES, Rig, place};

pub fn gather_rows<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, entries, columns] = rig.case([20, 30, 1700]);
        let (table, indices) = (rig.uniform::<T>(&[entries, columns], 1.0..=99.0)?, rig.indices(&[rows], entries)?);
        let mut y = rig.output(&[rows, columns])?;
        compat_0_1_0::examples::gather_rows(&rig.device, &mut y.tensor, &table.tensor, &indices.tensor)?;
        y.equals(|i| place(indices.values[i / columns], entries).map_or(0.0, |entry| table.row(entry)[i % columns]))?;
    }
    Ok(())
}

pub fn gather_elements(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, entries, columns] = rig.case([10, 300, 120]);
        let (own, shared) = (rig.whole(&[rows, entries], 1..=9999)?, rig.whole(&[entries], 1..=9999)?);
        let (indices, mut y) = (rig.indices(&[rows, columns], entries)?, rig.output(&[rows, columns])?);
        operations::gather_elements(&rig.device, &mut y.tensor, &own.tensor, &shared.tensor, &indices.tensor)?;
        y.equals(|i| place(indices.values[i], entries).map_or(0.0, |at| own.row(i / columns)[at] + shared.values[at]))?;
    }
    Ok(())
}

pub fn scatter_rows(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, entries, columns] = rig.case([200, 9, 96]);
        let (x, indices) = (rig.whole(&[rows, columns], -99..=99)?, rig.indices(&[rows], entries)?);
        let (mut table, mut counts) = (rig.whole(&[entries, columns], 5..=5)?, rig.whole(&[entries], 7..=7)?);
        operations::scatter_rows(&rig.device, &mut table.tensor, &mut counts.tensor, &x.tensor, &indices.tensor)?;
        let sources = |entry: usize| (0..rows).zip(&indices.values).filter(move |&(_, &index)| index == entry as f64);
        table.equals(|i| 5.0 + sources(i / columns).map(|(row, _)| x.row(row)[i % columns]).sum::<f64>())?;
        counts.equals(|entry| 7.0 + sources(entry).count() as f64)?;
    }
    Ok(())
}

pub fn atomic_totals(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [batch, rows, columns] = rig.case([4, 30, 110]);
        let x = rig.whole(&[batch, rows, columns], -99..=99)?;
        let mut sevens = |shape: &[usize]| rig.whole(shape, 7..=7);
        let mut totals = [sevens(&[rows, columns])?, sevens(&[columns])?, sevens(&[rows])?, sevens(&[batch])?];
        let [elements, by_column, by_row, by_matrix] = totals.each_mut().map(|total| &mut total.tensor);
        operations::totals(&rig.device, elements, by_column, by_row, by_matrix, &x.tensor)?;
        for (total, stride) in totals.into_iter().zip([1, 1, columns, rows * columns]) {
            let (mut sums, length) = (total.values.clone(), total.values.len());
            x.values.iter().enumerate().for_each(|(i, x)| sums[i / stride % length] += x + 1.0);
            total.equals(|i| sums[i])?;
        }
    }
    Ok(())
}
