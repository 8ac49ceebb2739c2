//! A loop that a GPU shares among blocks, whose results must merge in order.

use example_kernels::operations;
use tile_runtime::Result;

use crate::rig::{CASES, LAUNCHES, Rig, live};

/// A row's peak comes up about four times, and whatever lies beyond its length is higher.
fn find_peaks(rig: &mut Rig, shape @ [batch, columns]: [usize; 2]) -> Result<()> {
    let lengths = rig.indices(&[batch], columns)?;
    let end = |b: usize| live(lengths.values[b], columns);
    let mut values = rig.whole_numbers(batch * columns, -9000 - columns as i32 / 4..=-9000);
    values.chunks_mut(columns).enumerate().for_each(|(b, row)| row[end(b)..].fill(i32::MAX.into()));
    let x = rig.array(&shape, &values)?;
    let peak = |b: usize| x.row(b)[..end(b)].iter().copied().fold(i32::MIN.into(), f64::max);
    let peaks = Vec::from_iter((0..batch).map(peak));
    for _ in 0..LAUNCHES {
        let (mut highest, mut places) = (rig.output(&[batch])?, rig.output(&[batch])?);
        operations::split_argmax(&rig.device, &mut highest.tensor, &mut places.tensor, &x.tensor, &lengths.tensor)?;
        highest.equals(|b| peaks[b])?;
        places.equals(|b| x.row(b).iter().position(|&value| value == peaks[b]).map_or(-1.0, |place| place as f64))?;
    }
    Ok(())
}

pub fn split_argmax(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape = rig.case([9, 6000]);
        find_peaks(rig, shape)?;
    }
    // From many blocks for each row to more rows than blocks.
    [[1, 50_001], [5, 30_000], [50, 3000], [2500, 170]].into_iter().try_for_each(|shape| find_peaks(rig, shape))
}
