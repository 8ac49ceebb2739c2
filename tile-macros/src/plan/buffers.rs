//! Plans a kernel with products for sm_80: the warps' shares of the accumulator, and a ring of buffers for each
//! operand.

use super::{Layout, Path, SM_80_SHARED_BYTES, Variant, tensor_cores};
use crate::attribute::{Hints, Schedule, Size};
use crate::element::Element;
use crate::kernel::{Coverage, Kernel, Side};
use crate::refuse;
use crate::signature::Tensor;
use crate::usage::Usage;
use syn::{Ident, Result};

/// The rings that a block keeps track of.
const MAX_OPERANDS: usize = 8;
const MAX_STAGES: u32 = 4;

/// Mirrors `tile_dsl::lowering::Ring`.
#[derive(Clone, Copy, PartialEq)]
pub struct Ring {
    pub slot: u32,
    pub offset: u32,
    pub stages: u32,
    pub along: Option<usize>,
    pub backwards: bool,
}

pub fn plan(kernel: &Kernel, schedule: &Schedule, variant: &mut Variant) -> Result<()> {
    if schedule.hints.cluster.is_some() || !schedule.hints.prefetch.is_empty() {
        refuse!(schedule.clause, "sm_80 has neither `cluster` nor `prefetch`");
    }
    variant.layout = layout(kernel, schedule, variant)?;
    for (place, tensor) in kernel.tensors() {
        variant.vectors[place] = tensor_cores::vector_axis(kernel, variant, place, tensor);
    }
    let operands: Vec<_> = kernel.tensors().filter(|&(place, _)| kernel.is_operand(place)).collect();
    for &(place, tensor) in &operands {
        let tiles: Vec<u32> = kernel.tiled(tensor).iter().map(|&axis| variant.tiles[axis]).collect();
        let width = 128 / variant.size(place).min(2);
        let boxed = matches!(tiles[..], [rows, columns] if rows.is_multiple_of(16) && columns.is_multiple_of(width));
        if !boxed || variant.size(place) > 2 || variant.vectors[place].is_none() {
            refuse!(
                kernel.parameters[place].name,
                "on sm_80 a product's view has 8 or 16 bits, in tiles of a multiple of 16 rows \
                 by a multiple of {width} columns"
            );
        }
    }
    if let Some(&(place, _)) = operands.get(MAX_OPERANDS) {
        refuse!(kernel.parameters[place].name, "a kernel's products take at most {MAX_OPERANDS} tensors");
    }
    allot_shared_memory(kernel, schedule, variant, &operands)
}

fn layout(kernel: &Kernel, schedule: &Schedule, variant: &Variant) -> Result<Layout> {
    let height = variant.tiles[variant.plane(kernel)[0]];
    let (row_warps, column_warps) = schedule.hints.warps.unwrap_or((height / if height > 128 { 32 } else { 16 }, 1));
    if !row_warps.is_multiple_of(2) || !(1..=4).any(|bands| 16 * bands * row_warps == height) {
        refuse!(schedule.clause, "on sm_80 a product's rows go to an even number of warps, with 16, 32, 48 or 64 each");
    }
    let width = if column_warps == 1 { 16 } else { 64 };
    let divides =
        |axis: usize| variant.side(kernel, axis) != Some(Side::Columns) || variant.tiles[axis].is_multiple_of(width);
    // Two warps interleave the columns of every tile, and one warp only has to cover those of its products.
    let bound = kernel.tensors().filter(|&(place, _)| column_warps > 1 || kernel.is_operand(place));
    if column_warps > 2 || !bound.flat_map(|(_, tensor)| &tensor.axes).copied().all(divides) {
        refuse!(schedule.clause, "on sm_80 a product's columns are a multiple of 16 in one warp, or of 64 in two");
    }
    if column_warps > 1 && kernel.products.iter().any(|factors| factors.len() < 2) {
        refuse!(schedule.clause, "a product of a tile needs each row in one warp: `warps = (rows, 1)`");
    }
    Ok(Layout { run: 2, column_lanes: 4, column_warps, row_warps })
}

/// An operand along a looped axis gets as many stages as fit, and any other gets one.
fn allot_shared_memory(
    kernel: &Kernel,
    schedule: &Schedule,
    variant: &mut Variant,
    operands: &[(usize, &Tensor)],
) -> Result<()> {
    let is_looped = |axis: &usize| kernel.axes[*axis].coverage == Coverage::Looped;
    let along = |tensor: &Tensor| kernel.tiled(tensor).into_iter().rfind(is_looped);
    let (tiles, elements) = (variant.tiles.clone(), variant.elements.clone());
    let bytes = |place: usize, tensor: &Tensor, stages: u32| {
        let each = along(tensor).map_or(1, |_| stages) * elements[place].map_or(0, Element::size);
        kernel.tiled(tensor).iter().fold(u64::from(each), |bytes, &axis| bytes * u64::from(tiles[axis]))
    };
    let needed = |stages| operands.iter().map(|&(place, tensor)| bytes(place, tensor, stages)).sum::<u64>();
    let fitting = (1..=MAX_STAGES).rfind(|&stages| needed(stages) <= SM_80_SHARED_BYTES.into());
    let stages = schedule.hints.stages.or(fitting).unwrap_or(1).min(MAX_STAGES);
    if needed(stages) > SM_80_SHARED_BYTES.into() {
        refuse!(
            schedule.clause,
            "these tiles need {} bytes of shared memory, and on sm_80 a block has {SM_80_SHARED_BYTES}; \
             give smaller ones in an `sm_80(..)` clause",
            needed(stages)
        );
    }
    let chained = Usage::of(&kernel.function.block).chained;
    for (slot, &(place, tensor)) in (0..).zip(operands) {
        let (offset, along) = (variant.reserve(bytes(place, tensor, stages) as u32), along(tensor));
        let (stages, backwards) = (along.map_or(1, |_| stages), chained.contains(&kernel.parameters[place].name));
        variant.paths[place] = Path::Buffered(Ring { slot, offset, stages, along, backwards });
    }
    Ok(())
}

/// For a kernel that gives no schedule for sm_80: the first of `schedules` for each size of the whole axes, cut down to
/// tiles that leave a thread registers to spare.
pub fn default_schedules(kernel: &Kernel, schedules: &[&Schedule], elements: &[Option<Element>]) -> Vec<Schedule> {
    let narrowest = kernel.products.iter().flatten().filter_map(|&place| elements[place]).map(Element::size).min();
    let shrink = |size: &Size| {
        let axis = kernel.axes.iter().find(|axis| axis.name == size.axis);
        let most = match axis.map(|axis| (axis.coverage, axis.side)) {
            Some((Coverage::Looped, _)) if narrowest == Some(1) => 128,
            Some((Coverage::Looped, _) | (Coverage::Grid, Some(Side::Rows))) => 64,
            Some((Coverage::Grid, _)) => 128,
            _ => u32::MAX,
        };
        Size { tile: size.tile.min(most).next_multiple_of(16), ..size.clone() }
    };
    let whole = |schedule: &Schedule| -> Vec<u32> {
        schedule.sizes.iter().filter(|size| size.whole).map(|size| size.tile).collect()
    };
    let mut defaults: Vec<Schedule> = Vec::new();
    for &schedule in schedules {
        let (clause, sizes) =
            (Ident::new("sm_80", schedule.clause.span()), schedule.sizes.iter().map(shrink).collect());
        let default = Schedule { clause, sizes, hints: Hints::default(), ..schedule.clone() };
        if !defaults.iter().any(|other| whole(other) == whole(&default)) {
            defaults.push(default);
        }
    }
    defaults
}
