//! Refuses tiles that cannot fit where they live: in a GPU thread's registers, on a CPU thread's stack, or in a
//! table's blocks.

use super::Variant;
use crate::attribute::Schedule;
use crate::kernel::Kernel;
use crate::refuse;
use syn::Result;
use tile_plan::plan::CPU_STACK_BYTES;

/// Leaves room on the stack for 16 tiles of `f32`.
const MAX_CPU_ELEMENTS: u64 = (CPU_STACK_BYTES / 16 / size_of::<f32>()) as u64;

/// Judges each tile alone. Whether a body's tiles fit together is for ptxas to find.
pub fn check(kernel: &Kernel, schedule: &Schedule, variant: &Variant) -> Result<()> {
    check_blocks(kernel, variant)?;
    // No tile has two axes that lie the same way, which the DSL says at the line that would make one.
    let is_tile = |axes: &Vec<usize>| !matches!(axes[..], [a, b] if variant.side(kernel, a) == variant.side(kernel, b));
    for axes in tiles(kernel).into_iter().filter(is_tile) {
        let held: u64 = axes.iter().map(|&axis| u64::from(variant.slots(kernel, axis))).product();
        let sizes = axes.iter().map(|&axis| format!("{} = {}", kernel.axes[axis].name, variant.tiles[axis]));
        let sizes = sizes.collect::<Vec<_>>().join(", ");
        if !variant.is_for_gpu() {
            if held > MAX_CPU_ELEMENTS {
                refuse!(
                    schedule.clause,
                    "a tile of ({sizes}) has {held} elements, and the CPU takes {MAX_CPU_ELEMENTS}"
                );
            }
            continue;
        }
        let registers = variant.plan.pipeline.registers.map_or_else(|| variant.registers(), |(_, consumers)| consumers);
        if held > u64::from(registers) {
            refuse!(
                schedule.clause,
                "a tile of ({sizes}) needs {held} registers a thread, and a thread has {registers}"
            );
        }
    }
    Ok(())
}

/// `in_blocks` asserts this too, for a size that is no literal, but cannot name the line.
fn check_blocks(kernel: &Kernel, variant: &Variant) -> Result<()> {
    for (size, name) in &kernel.usage.blocks {
        if let Some((_, &tile)) = kernel.axes.iter().zip(&variant.tiles).find(|(axis, _)| axis.name == *name)
            && !size.base10_parse::<u32>()?.is_multiple_of(tile)
        {
            refuse!(size, "a block's size must be a multiple of both axes' tile sizes, and `{name}` has {tile}");
        }
    }
    Ok(())
}

/// The axes of the tiles that a body is seen to hold: what it stores, what it loads, and the products of two views.
fn tiles(kernel: &Kernel) -> Vec<Vec<usize>> {
    let loaded = &kernel.usage.loaded;
    let axes = |place: usize| kernel.tiled_axes_of(place);
    let moved = kernel
        .tensors()
        .filter(|&(place, tensor)| {
            // A looped output may be stored an index at a time.
            tensor.access.writes() && !kernel.is_looped(tensor) || loaded.contains(&kernel.parameters[place].name)
        })
        .map(|(place, _)| axes(place));
    let products = kernel.products.factors.iter().filter(|_| kernel.products.are_exact).filter_map(|factors| {
        let [left, right] = <[usize; 2]>::try_from(&factors[..]).ok()?.map(axes);
        Some(left.iter().chain(&right).copied().filter(|axis| left.contains(axis) != right.contains(axis)).collect())
    });
    moved.chain(products).collect()
}
