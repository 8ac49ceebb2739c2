//! Plans a kernel with products for Hopper: the accumulator's layout, the copy pipeline, and the registers of each
//! role.

use super::{MAX_SHARED_BYTES, Variant, scratch, split};
use crate::attribute::Schedule;
use crate::kernel::Kernel;
use crate::refuse;
use crate::signature::{Access, Tensor};
use syn::{Ident, Result};
use tile_plan::plan::{BARRIER_PAIR_BYTES, BOX_WIDTH, MAX_RESIDENTS, QUEUE_BYTES, STORE_BOX_BYTES, STORE_ROWS};
use tile_plan::plan::{Coverage, Indexing, Layout, Lowering, Order, Path, Pipeline};

const MAX_STAGES: u32 = 8;
const BARRIER_BYTES: u32 = 256;

/// What becomes a `tile_dsl::launch::TensorMap`.
pub struct Map {
    pub parameter: usize,
    pub axes: Vec<usize>,
    pub rows: u32,
    pub grouped: bool,
    pub trimmed: bool,
}

pub fn plan(kernel: &Kernel, schedule: &Schedule, variant: &mut Variant) -> Result<()> {
    let [rows, columns] = variant.plane(kernel);
    let (height, cluster) = (variant.tiles[rows], schedule.hints.cluster.unwrap_or(1));
    let (row_warps, column_warps) = schedule.hints.warps.unwrap_or((if height > 192 { 8 } else { height / 16 }, 1));
    if column_warps != 1 || ![4, 8, 12, 16].contains(&row_warps) || ![16 * row_warps, 32 * row_warps].contains(&height)
    {
        let name = &kernel.axes[rows].name;
        let reason = if variant.flipped && schedule.hints.rows.is_none() {
            ", because its side of the product is narrow, sparse or packed"
        } else {
            ""
        };
        refuse!(
            schedule.clause,
            "a product's rows go to one to four warpgroups of 4 warps, with 64 or 128 rows each: \
             they lie along `{name}`{reason}"
        );
    }
    let uneven = kernel.axes.iter().any(|axis| axis.coverage == Coverage::Looped && axis.cut);
    if ![1, 2, 4].contains(&cluster) || cluster > 1 && uneven {
        refuse!(schedule.clause, "a cluster has 2 or 4 blocks, whose loops must all have the same length");
    }
    if cluster > 1 && kernel.group().is_some() {
        refuse!(schedule.clause, "a kernel with groups has no cluster");
    }
    (variant.plan.lowering, variant.plan.layout) = (Lowering::Wgmma, Layout::accumulator((row_warps, column_warps)));
    let order = match kernel.axes[columns].coverage {
        Coverage::Grid => Order::Banded,
        _ if uneven => Order::Folded,
        _ => Order::Plain,
    };
    let registers = registers(row_warps / 4, schedule.hints.occupancy.unwrap_or(1), schedule.hints.registers);
    let balanced =
        schedule.hints.balance.as_ref().map(|name| balanced_axis(kernel, variant, name, cluster)).transpose()?;
    variant.plan.pipeline = Pipeline { cluster, order, balanced, registers, ..Pipeline::NONE };
    variant.check_totals(kernel, 64)?;
    for (place, tensor) in kernel.tensors() {
        route(kernel, variant, place, tensor)?;
        let is_sparse = variant.is_sparse(place);
        // A loop that is cut may follow a table, which the producer must not read early.
        if let Path::Streamed { early, .. } = &mut variant.paths[place] {
            let is_named = schedule.hints.prefetch.contains(&kernel.parameters[place].name);
            let is_plain = cluster == 1 && !uneven && schedule.hints.hold.is_empty();
            *early = is_named && tensor.access == Access::Weights && !is_sparse && is_plain;
            variant.plan.pipeline.preloads |= *early;
        }
    }
    allot_shared_memory(kernel, schedule, variant)
}

fn balanced_axis(kernel: &Kernel, variant: &Variant, name: &Ident, cluster: u32) -> Result<usize> {
    let axis = kernel.axis_named(name)?;
    let is_plain = kernel.axes[axis].coverage == Coverage::Grid && !kernel.axes[axis].is_placed();
    if !is_plain || !variant.plane(kernel).contains(&axis) || cluster > 1 {
        refuse!(name, "only an axis of the grid can be balanced, with no segments, groups or cluster");
    }
    for (place, tensor) in kernel.tensors().filter(|(_, tensor)| tensor.axes.contains(&axis)) {
        if variant.is_sparse(place) || tensor.axes.last() == Some(&axis) && variant.size(place) == 1 {
            refuse!(name, "`{}` cannot start at every eighth index of this axis", kernel.parameters[place].name);
        }
    }
    Ok(axis)
}

/// The producer's warpgroup gives up most of its registers, if the consumers can use them.
fn registers(consumers: u32, occupancy: u32, cap: Option<u32>) -> Option<(u32, u32)> {
    let most = cap.unwrap_or(232).min(240) / 8 * 8;
    let at_launch = 512 / ((consumers + 1) * occupancy) / 8 * 8;
    let left = |producer: u32| ((at_launch * (consumers + 1)).saturating_sub(producer) / consumers / 8 * 8).min(most);
    let producer = [40, 32, 24].into_iter().find(|&producer| left(producer) == left(24))?;
    (left(producer) > at_launch).then(|| (producer, left(producer)))
}

/// Picks a parameter's path, and gives it a tensor map if the copy engine moves it.
fn route(kernel: &Kernel, variant: &mut Variant, place: usize, tensor: &Tensor) -> Result<()> {
    variant.vectors[place] = variant.vector_axis(kernel, place, tensor);
    let (tiled, size, map) = (variant.boxed_axes(kernel, place), variant.size(place), variant.plan.pipeline.maps);
    let ([rows, columns], cluster, indexing) =
        (variant.plane(kernel), variant.plan.pipeline.cluster, kernel.indexing(tensor));
    let fills_boxes = |axis: usize| (variant.tiles[axis] * size).is_multiple_of(BOX_WIDTH);
    let boxed = tiled.len() == 2 && variant.vectors[place].is_some_and(fills_boxes);
    let is_result =
        boxed && if variant.flipped { tiled == [columns, rows] && fills_boxes(tiled[0]) } else { tiled[0] == rows };
    let mut trimmed = false;
    let box_rows = if kernel.products.takes(place) && variant.is_packed(place) {
        variant.paths[place] = Path::Fetched;
        return variant.check_operand(kernel, place, 8);
    } else if kernel.products.takes(place) {
        let height = tiled.first().map_or(0, |&axis| variant.tiles[axis]);
        let held = variant.hints.hold.contains(&kernel.parameters[place].name);
        let streamed = kernel.is_looped(tensor) && !held;
        let multicast = cluster > 1 && streamed && !tiled.contains(&rows);
        let share = if multicast { cluster } else { 1 };
        if let Indexing::Paged { size } = indexing
            && (size < 8 || !size.max(height).is_multiple_of(size.min(height)))
        {
            refuse!(
                kernel.parameters[place].name,
                "a product's pages have at least 8 rows, and divide its tile or are divided by it: \
                 these have {size}, and the tile {height}"
            );
        }
        variant.check_operand(kernel, place, 8 * share)?;
        let outer = &kernel.axes[tiled[0]];
        if height > 256 {
            refuse!(kernel.parameters[place].name, "the copy engine takes up to 256 of `{}`, not {height}", outer.name);
        }
        // `add_product` may sum along any axis, and what a box leaves out could be NaN.
        trimmed =
            outer.coverage == Coverage::Grid && !outer.is_placed() && !multicast && kernel.products.totals.is_empty();
        variant.paths[place] = if streamed {
            Path::Streamed { map, multicast, trimmed, early: false }
        } else {
            variant.plan.pipeline.residents += 1;
            Path::Resident { map, offset: 0, slot: variant.plan.pipeline.residents - 1, trimmed, held }
        };
        indexing.box_rows(height) / share
    } else if boxed && kernel.products.totals.contains(&place)
        || is_result
            && size > 1
            && tensor.access == Access::Out
            && !kernel.is_looped(tensor)
            && !kernel.lacks_members(tensor)
    {
        variant.paths[place] = Path::TmaStore { map };
        STORE_ROWS
    } else {
        return Ok(());
    };
    let members = kernel.group().filter(|_| indexing == Indexing::Grouped).map(|(_, members)| members);
    let axes = [tiled[1]].into_iter().chain(members).chain([tiled[0]]).chain(kernel.untiled(&tensor.axes)).collect();
    variant.maps.push(Map { parameter: place, axes, rows: box_rows, grouped: members.is_some(), trimmed });
    variant.plan.pipeline.maps += 1;
    Ok(())
}

/// Whether a stage should hold all three views of a `dual_matmul`. Without that room, it is two products.
fn joins_dual(kernel: &Kernel, schedule: &Schedule, variant: &Variant, views: &[usize]) -> bool {
    let is_one_box = |&place: &usize| {
        let is_summed = |axis: usize| kernel.axes[axis].coverage == Coverage::Looped;
        variant.vectors[place]
            .is_some_and(|axis| is_summed(axis) && variant.tiles[axis] * variant.size(place) == BOX_WIDTH)
    };
    !variant.flipped && schedule.hints.split.is_none() && views.iter().all(is_one_box)
}

/// The pipeline gets as many stages as fit beside two outgoing boxes a warp, and up to two more boxes take what is
/// left. If fewer than two stages would, the operands that stay for a whole tile give up their second buffers.
fn allot_shared_memory(kernel: &Kernel, schedule: &Schedule, variant: &mut Variant) -> Result<()> {
    let mut pipeline = variant.plan.pipeline;
    let streamed = |&&place: &&usize| matches!(variant.paths[place], Path::Streamed { .. });
    let stage =
        |factors: &Vec<usize>| factors.iter().filter(streamed).map(|&place| variant.tile_bytes(kernel, place)).sum();
    let duals = Vec::from_iter(kernel.duals().filter(|views| joins_dual(kernel, schedule, variant, views)));
    pipeline.stage_bytes = kernel.products.factors.iter().chain(&duals).map(stage).max().unwrap_or(0);
    if pipeline.residents as usize > MAX_RESIDENTS {
        refuse!(schedule.clause, "at most {MAX_RESIDENTS} of the products' views may be held, or have no looped axis");
    }
    let has_epilogue = variant.paths.iter().any(|path| matches!(path, Path::TmaStore { .. }));
    let boxes = if has_epilogue { variant.plan.layout.row_warps * STORE_BOX_BYTES } else { 0 };
    let queue = if kernel.segment_axis().is_some() { QUEUE_BYTES } else { 0 };

    // The driver keeps 1 KiB of a multiprocessor's shared memory for each block.
    let budget = ((MAX_SHARED_BYTES + 1024) / schedule.hints.occupancy.unwrap_or(1)).saturating_sub(1024);
    let others = BARRIER_BYTES + queue + split::shared_bytes(schedule) + 2 * variant.buffer_bytes(kernel);
    let spare = budget.saturating_sub(scratch::least_bytes(kernel, variant));
    let mut residents = Vec::new();
    for (place, path) in variant.paths.iter().enumerate() {
        if let Path::Resident { slot, held, .. } = *path {
            residents.push((place, 2 * variant.tile_bytes(kernel, place), (!held).then_some(slot)));
        }
    }
    let least = schedule.hints.stages.unwrap_or(2).clamp(2, MAX_STAGES) * pipeline.stage_bytes + others + boxes;
    if least + residents.iter().map(|(_, bytes, _)| bytes).sum::<u32>() > budget {
        for (_, bytes, slot) in &mut residents {
            (*bytes, pipeline.single) =
                slot.map_or((*bytes, pipeline.single), |slot| (*bytes / 2, pipeline.single | 1 << slot));
        }
    }
    let fixed = residents.iter().map(|(_, bytes, _)| bytes).sum::<u32>() + others;
    let fitting = spare.saturating_sub(fixed + 2 * boxes).checked_div(pipeline.stage_bytes).unwrap_or(0);
    let most = MAX_STAGES.min(BARRIER_BYTES / BARRIER_PAIR_BYTES - 2 * pipeline.residents);
    pipeline.stages = schedule.hints.stages.unwrap_or(fitting).clamp(2, most);
    let needed = pipeline.stages * pipeline.stage_bytes + fixed + boxes;
    if needed > budget {
        refuse!(schedule.clause, "these tiles need {needed} bytes of shared memory, and a block has {budget}");
    }
    // A block that shares its tile has no next one whose products its stores could overlap.
    let depths = if schedule.hints.split.is_some() { &[2, 1][..] } else { &[4, 2, 1] };
    pipeline.epilogue_stages = depths.iter().copied().find(|depth| needed + (depth - 1) * boxes <= spare).unwrap_or(1);

    variant.reserve(pipeline.stages * pipeline.stage_bytes);
    for (place, bytes, _) in residents {
        let reserved = variant.reserve(bytes);
        if let Path::Resident { offset, .. } = &mut variant.paths[place] {
            *offset = reserved;
        }
    }
    variant.reserve_buffers(kernel, 2);
    pipeline.epilogue = variant.reserve(pipeline.epilogue_stages * boxes);
    pipeline.barriers = variant.reserve(BARRIER_BYTES);
    pipeline.queue = variant.reserve(queue);
    variant.plan.pipeline = pipeline;
    split::plan(kernel, schedule, variant)?;
    scratch::reserve(kernel, variant, budget);
    Ok(())
}
