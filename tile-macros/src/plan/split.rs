//! Plans a loop that several blocks may share.

use super::Variant;
use crate::attribute::Schedule;
use crate::kernel::Kernel;
use crate::refuse;
use crate::signature::Access;
use syn::Result;
use tile_plan::plan::{Coverage, MAX_VALUE_BYTES, Side, Split, slot_bytes};

/// The shared memory that [`plan`] takes.
pub fn shared_bytes(schedule: &Schedule) -> u32 {
    if schedule.hints.split.is_some() { 16 } else { 0 }
}

pub fn plan(kernel: &Kernel, schedule: &Schedule, variant: &mut Variant) -> Result<()> {
    let Some(name) = &schedule.hints.split else { return Ok(()) };
    let axis = kernel.axis_named(name)?;
    if kernel.axes[axis].coverage != Coverage::Looped || schedule.hints.cluster.is_some_and(|blocks| blocks > 1) {
        refuse!(name, "only a looped axis can be split, and not in a cluster");
    }
    // Every block of a tile runs the whole body, and which of them stores changes at the loop.
    let mut outputs = kernel.tensors().filter(|(_, tensor)| tensor.access.mutates());
    if let Some((place, _)) = outputs.find(|(_, tensor)| tensor.access != Access::Out || kernel.is_looped(tensor)) {
        refuse!(kernel.parameters[place].name, "with `split`, every result is an `Out` that has no looped axis");
    }

    let output = kernel.tiled(&kernel.frame);
    let size =
        |side| output.iter().find(|&&axis| kernel.axes[axis].side == Some(side)).map_or(1, |&axis| variant.tiles[axis]);
    let of_each_segment = |access| {
        let (place, tensor) = kernel.tensor_with(access)?;
        (tensor.axes == [kernel.segment_axis()?]).then(|| kernel.first_word(place))
    };
    let segmented = kernel.grid().into_iter().find(|&axis| kernel.axes[axis].segmented);
    variant.plan.split = Some(Split {
        axis,
        tile: variant.tiles[axis],
        occupancy: schedule.hints.occupancy.unwrap_or(1),
        slot_bytes: slot_bytes(size(Side::Rows), size(Side::Columns), MAX_VALUE_BYTES, MAX_VALUE_BYTES),
        lengths: of_each_segment(Access::Length(axis)),
        origins: segmented.filter(|_| kernel.axes[axis].cut).and_then(|rows| of_each_segment(Access::Origin(rows))),
        flag: variant.reserve(shared_bytes(schedule)),
    });
    Ok(())
}
