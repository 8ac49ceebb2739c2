//! The copies that every other test relies on, and which the GPU does with code of its own.

use test_rig::{Number, Placement};
use tile_dsl::f16;
use tile_runtime::{Error, Result};

use crate::rig::{Rig, describe};

fn copy<T: Number>(rig: &mut Rig, shape: &[usize], placement: Placement) -> Result<()> {
    let case = describe!("copy {} {shape:?} {placement:?}", T::TYPE);
    let (source, mut destination) = (rig.noise::<T>(shape, placement, 40.0)?, rig.output::<T>(shape, placement)?);
    let values = source.tensor.to_vec()?;
    assert_eq!(Vec::from_iter(values.iter().copied().map(T::to_f64)), source.values, "{case}");
    destination.tensor.write(&values)?;
    destination.equals(|index| source.values[index])
}

pub fn copies_follow_any_view(rig: &mut Rig) -> Result<()> {
    for shape in [&[0][..], &[1], &[13], &[3, 0], &[5, 1], &[4, 16], &[3, 5, 7], &[2, 3, 2, 5, 9]] {
        for placement in Placement::ALL {
            copy::<f16>(rig, shape, placement)?;
            copy::<i8>(rig, shape, placement)?;
        }
    }
    Ok(())
}

pub fn huge_allocations_are_refused(rig: &mut Rig) -> Result<()> {
    let refusal = rig.device.zeros::<f32>(&[1 << 28, 1 << 28]);
    assert!(matches!(refusal, Err(Error::OutOfMemory { .. })), "{refusal:?}");
    assert_eq!(rig.device.zeros::<f32>(&[2, 3])?.to_vec()?, [0.0; 6]);
    Ok(())
}

/// There are more reads in flight than a GPU keeps staging blocks for, and some are never waited for.
pub fn later_reads_see_their_own_moment(rig: &mut Rig) -> Result<()> {
    let mut column = rig.device.zeros::<i32>(&[3, 9])?.select(1, 4)?;
    let reads = (0..50).map(|turn| column.write(&[turn, -turn, 7]).and_then(|()| column.to_vec_later()));
    for (turn, read) in (0..).zip(reads.collect::<Result<Vec<_>>>()?).filter(|(turn, _)| turn % 3 != 0) {
        assert_eq!(read.wait()?, [turn, -turn, 7]);
    }
    Ok(())
}
