//! The copies that every other test relies on, and which the GPU does with code of its own.

use half::f16;
use tile_runtime::{Error, Result};

use crate::{
    array::Placement,
    bound::{Bound, Number},
    rig::{Rig, describe},
};

pub fn copies_follow_any_view(rig: &mut Rig) -> Result<()> {
    for shape in [&[0][..], &[1], &[13], &[3, 0], &[5, 1], &[4, 16], &[3, 5, 7], &[2, 3, 2, 5, 9]] {
        for placement in Placement::ALL {
            let case = describe!("copy {shape:?} {placement:?}");
            let source = rig.noise::<f16>(shape, placement, 1.0)?;
            let mut destination = rig.output::<f16>(shape, placement)?;
            let values = source.tensor.to_vec()?;
            assert_eq!(
                values.iter().map(|&value| Number::to_f64(value)).collect::<Vec<_>>(),
                source.values(),
                "{case}"
            );
            destination.tensor.write(&values)?;
            destination.check(&case, |row| source.row(row).iter().copied().map(Bound::exact).collect())?;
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
