//! `cache[b, length[b]] = row[b]`, and nothing else changes.

use crate::test_rig::{Number, Placement, Placement::Framed, exactly};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use super::rig::{Rig, describe};

const CAPACITY: usize = 5;
/// The first and the last place, and two past the end.
const LENGTHS: [f64; 5] = [0.0, 2.0, 4.0, 5.0, 1e9];

fn run<T: Number + Float>(
    rig: &mut Rig,
    columns: usize,
    placements @ [cache_at, row_at, length_at]: [Placement; 3],
) -> Result<()> {
    let (case, batch) = (describe!("append {} of {columns} columns {placements:?}", T::TYPE), LENGTHS.len());
    let shape = [batch, CAPACITY, columns];
    let before = rig.normal(&shape, 0.0, 1.0);
    let mut cache = rig.state::<T>(&shape, cache_at, &before)?;
    let (row, length) =
        (rig.noise::<T>(&[batch, columns], row_at, 1.0)?, rig.input::<i32>(&[batch], length_at, &LENGTHS)?);
    gpu_kernels::append(&rig.device, &mut cache.tensor, &row.tensor, &length.tensor)?;
    cache.check(&case, |index| {
        let (sequence, place) = (index / CAPACITY, index % CAPACITY);
        let values = if place as f64 == LENGTHS[sequence] { row.row(sequence) } else { cache.row(index) };
        exactly(values)
    })
}

pub fn append_edges(rig: &mut Rig) -> Result<()> {
    for columns in [0, 1, 17, 1023, 1024, 1025, 3200] {
        run::<f16>(rig, columns, [Framed; 3])?;
        run::<bf16>(rig, columns, [Framed; 3])?;
    }
    Ok(())
}

pub fn append_views(rig: &mut Rig) -> Result<()> {
    Placement::mixes().into_iter().try_for_each(|placements| run::<f16>(rig, 131, placements))
}
