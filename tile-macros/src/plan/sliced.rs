//! Plans a product of few rows in which each warp holds the whole tile, and takes a slice of the loop.

use super::{SM_80_SHARED_BYTES, Variant, scratch};
use crate::attribute::Schedule;
use crate::kernel::Kernel;
use crate::refuse;
use syn::Result;
use tile_plan::ElementType;
use tile_plan::plan::{Indexing, Layout, Lowering, Path, Region, slice_bytes};

pub fn plan(kernel: &Kernel, schedule: &Schedule, variant: &mut Variant, slices: u32) -> Result<()> {
    let hints = &schedule.hints;
    let is_alone = hints.warps.is_none() && hints.stages.is_none() && hints.cluster.is_none() && hints.hold.is_empty();
    if slices > 32 || !is_alone || hints.split.is_some() || hints.balance.is_some() {
        refuse!(
            schedule.clause,
            "there are up to 32 `slices`, and then no `warps`, `stages`, `cluster`, `hold`, `split` or `balance`"
        );
    }
    if !kernel.products.totals.is_empty() || kernel.products.factors.iter().any(|factors| factors.len() != 2) {
        refuse!(schedule.clause, "with `slices`, every product is of two views, and makes a tile");
    }
    (variant.plan.lowering, variant.plan.layout) = (Lowering::Sliced, Layout { slices, ..Layout::accumulator((1, 1)) });

    let (plane @ [rows, columns], mut depth) = (variant.plane(kernel), 0);
    for (place, tensor) in kernel.tensors() {
        variant.vectors[place] = variant.vector_axis(kernel, place, tensor);
        if !kernel.products.takes(place) {
            continue;
        }
        let (is_left, summed) = (tensor.axes.contains(&rows), tensor.axes[tensor.axes.len() - 1]);
        variant.check_operand(kernel, place, if is_left { 16 } else { 8 })?;
        let suits = |it: ElementType| if is_left { it.is_packed() } else { it.size() == 2 && !it.is_sparse() };
        let is_plain = kernel.indexing(tensor) == Indexing::Linear && variant.elements[place].is_some_and(suits);
        if !is_plain || plane.contains(&summed) {
            refuse!(
                kernel.parameters[place].name,
                "with `slices`, one side is packed and the other holds 16 bits, with the summed axis last and no pages or groups"
            );
        }
        (variant.paths[place], depth) = (Path::Fetched, depth.max(variant.tiles[summed]));
    }
    let [rows, columns] = [rows, columns].map(|axis| variant.tiles[axis]);
    let bytes = slice_bytes(rows, columns, depth).saturating_mul(slices).saturating_add(4 * rows * columns);
    if bytes > SM_80_SHARED_BYTES {
        refuse!(
            schedule.clause,
            "these slices need {bytes} bytes of shared memory, and a block has {SM_80_SHARED_BYTES}"
        );
    }
    variant.plan.buffer = Region { offset: variant.reserve(bytes), bytes };
    scratch::reserve(kernel, variant, SM_80_SHARED_BYTES);
    Ok(())
}
