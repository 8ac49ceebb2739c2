//! Tiles whose rows are groups.

use example_kernels::operations;
use tile_runtime::{Error, Result};

use crate::rig::Rig;

fn add_up(rig: &mut Rig, group: usize) -> Result<()> {
    let [rows, columns] = rig.case([30, 110]);
    let (x, mut y) = (rig.whole(&[group, rows, columns], -99..=99)?, rig.output(&[rows, group, columns])?);
    let (by_row, by_member) = (rig.whole(&[rows, columns], -99..=99)?, rig.whole(&[group], -99..=99)?);
    operations::in_groups(&rig.device, &mut y.tensor, &x.tensor, &by_row.tensor, &by_member.tensor)?;
    y.equals(|i| {
        let (row, member, column) = (i / (group * columns), i / columns % group, i % columns);
        let loaded = x.row(member * rows + row)[column] + by_row.row(row)[column] + by_member.values[member];
        loaded + (1000 * row + 100 * member) as f64
    })
}

pub fn in_groups(rig: &mut Rig) -> Result<()> {
    (0..=12).try_for_each(|group| add_up(rig, group))
}

pub fn a_group_must_fit_a_tile(rig: &mut Rig) -> Result<()> {
    let refusal = add_up(rig, 13);
    assert!(matches!(refusal, Err(Error::TileTooSmall { length: 13, largest: 12, .. })), "{refusal:?}");
    Ok(())
}
