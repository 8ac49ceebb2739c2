//! Axes that a table looks up a page at a time. Sums are of small whole numbers, and so exact.

use example_kernels::operations;
use test_rig::{Array, PageTable, dot};
use tile_dsl::f16;
use tile_runtime::Result;

use crate::{
    products::weighted_values,
    rig::{CASES, Rig, live},
};

/// Every other case has pages that repeat or miss the pool.
fn table(rig: &mut Rig, case: usize, shape: [usize; 2], size: usize, slots: usize) -> Result<(PageTable, Array<i32>)> {
    let mut table = PageTable::shuffled(&mut rig.random, shape, size, slots);
    if case % 2 == 1 {
        table.corrupt(&mut rig.random);
    }
    let entries = rig.integers(&shape, &table.entries)?;
    Ok((table, entries))
}

pub fn paged_sums(rig: &mut Rig) -> Result<()> {
    for case in 0..2 * CASES {
        let [batch, room, slots, columns] = rig.case([9, 30, 500, 110]);
        let (table, pages) = table(rig, case, [batch, room], 4, slots)?;
        let (x, weights) = (rig.whole(&[slots, columns], 1..=99)?, rig.whole(&[slots], 1..=99)?);
        let lengths = rig.indices(&[batch], table.capacity())?;
        let (mut sums, mut next) = (rig.output(&[batch, columns])?, rig.output(&[batch, columns])?);
        let [a, b, pages, ends] = [&x, &weights, &pages, &lengths].map(|array| &array.tensor);
        operations::paged_sums(&rig.device, &mut sums.tensor, &mut next.tensor, a, b, pages, ends)?;
        let end = |b: usize| live(lengths.values[b], table.capacity());
        sums.equals(|i| {
            let slots = (0..end(i / columns)).filter_map(|index| table.slot(i / columns, index));
            slots.map(|slot| x.row(slot)[i % columns] * weights.values[slot]).sum()
        })?;
        next.equals(|i| table.slot(i / columns, end(i / columns)).map_or(0.0, |slot| x.row(slot)[i % columns]))?;
    }
    Ok(())
}

pub fn paged_products(rig: &mut Rig) -> Result<()> {
    for (case, group) in [1, 1, 2, 3, 3, 4, 7, 7, 8, 24, 33, 64].into_iter().enumerate() {
        let [batch, rows, room, slots, width] = rig.aligned_case([4, 150 / group, 50, 900, 64]);
        let (table, pages) = table(rig, case, [batch, room], 8, slots)?;
        let (lengths, shape) = (rig.indices(&[batch], table.capacity())?, [batch, rows, group, width]);
        let end = |b: usize| live(lengths.values[b], table.capacity());
        let mut pool = || {
            let mut values = rig.whole_numbers(slots * width, -2..=2);
            table.poison(&mut values, width, end);
            rig.input::<f16>(&[slots, width], &values)
        };
        let (k, v, q, mut y) = (pool()?, pool()?, rig.operand(&shape, -2..=2)?, rig.output(&shape)?);
        let [a, b, c] = [&q, &k, &v].map(|array| &array.tensor);
        operations::paged_products(&rig.device, &mut y.tensor, a, b, c, &pages.tensor, &lengths.tensor)?;
        y.check("paged products", |row| {
            let sequence = row / (rows * group);
            let slots = (0..end(sequence)).filter_map(|index| table.slot(sequence, index));
            weighted_values(width, slots.map(|slot| (dot(q.row(row), k.row(slot)).0, v.row(slot))))
        })?;
    }
    Ok(())
}
