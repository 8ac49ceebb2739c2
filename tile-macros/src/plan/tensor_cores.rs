//! Plans a kernel with products for Hopper: the accumulator's layout, the copy pipeline, and the registers of each
//! role.

use super::{Layout, MAX_SHARED_BYTES, Path, Variant};
use crate::attribute::Schedule;
use crate::kernel::{Coverage, Kernel, Side};
use crate::refuse;
use crate::signature::{Access, Tensor};
use syn::Result;

const MAX_STAGES: u32 = 8;
/// A warp's outgoing box: 16 rows of 128 bytes.
const OUTBOX_BYTES: u32 = 2048;
const BARRIER_BYTES: u32 = 256;

/// Mirrors `tile_dsl::lowering::Pipeline`, and adds what the launcher needs.
pub struct Pipeline {
    pub stages: u32,
    pub stage_bytes: u32,
    pub residents: u32,
    pub outbox: u32,
    pub outbox_depth: u32,
    pub barriers: u32,
    pub maps: Vec<Map>,
    pub cluster: u32,
    pub order: Order,
    pub registers: Option<(u32, u32)>,
    /// The axes along an accumulator's rows and its columns.
    pub rows: usize,
    pub columns: usize,
}

/// Mirrors `tile_dsl::launch::TensorMap`.
pub struct Map {
    pub parameter: usize,
    pub axes: Vec<usize>,
    pub rows: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Order {
    Plain,
    Banded,
    Folded,
}

pub fn plan(kernel: &Kernel, schedule: &Schedule, variant: &mut Variant) -> Result<()> {
    let [rows, columns] = variant.plane(kernel);
    let (height, cluster) = (variant.tiles[rows], schedule.hints.cluster.unwrap_or(1));
    let (row_warps, column_warps) = schedule.hints.warps.unwrap_or((if height > 192 { 8 } else { height / 16 }, 1));
    if column_warps != 1 || ![4, 8, 12, 16].contains(&row_warps) || ![16 * row_warps, 32 * row_warps].contains(&height)
    {
        let name = &kernel.axes[rows].name;
        let reason = if variant.flipped { ", because its side of the product is narrow or sparse" } else { "" };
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
    variant.layout = Layout { run: 2, column_lanes: 4, column_warps, row_warps };
    let order = match kernel.axes[columns].coverage {
        Coverage::Grid => Order::Banded,
        _ if uneven => Order::Folded,
        _ => Order::Plain,
    };
    let registers = registers(row_warps / 4, schedule.hints.occupancy.unwrap_or(1), schedule.hints.registers);
    let mut pipeline = Pipeline {
        stages: 0,
        stage_bytes: 0,
        residents: 0,
        outbox: 0,
        outbox_depth: 0,
        barriers: 0,
        maps: Vec::new(),
        cluster,
        order,
        registers,
        rows,
        columns,
    };
    for (place, tensor) in kernel.tensors() {
        route(kernel, variant, &mut pipeline, place, tensor)?;
    }
    allot_shared_memory(kernel, schedule, variant, &mut pipeline)?;
    variant.pipeline = Some(pipeline);
    Ok(())
}

/// The copying warpgroup gives up most of its registers, if the others can use them.
fn registers(computing_groups: u32, occupancy: u32, cap: Option<u32>) -> Option<(u32, u32)> {
    let most = cap.unwrap_or(232).min(232) / 8 * 8;
    let at_launch = 512 / ((computing_groups + 1) * occupancy) / 8 * 8;
    let left = |copying: u32| {
        ((at_launch * (computing_groups + 1)).saturating_sub(copying) / computing_groups / 8 * 8).min(most)
    };
    let copying = [40, 32, 24].into_iter().find(|&copying| left(copying) == left(24))?;
    (left(copying) > at_launch).then(|| (copying, left(copying)))
}

/// The axis along which a parameter moves in 16-byte units, if any.
pub fn vector_axis(kernel: &Kernel, variant: &Variant, place: usize, tensor: &Tensor) -> Option<usize> {
    let across = |&axis: &usize| {
        kernel.is_operand(place)
            || kernel.axes[axis].side == Some(Side::Columns) && variant.tiles[axis].is_multiple_of(8)
    };
    tensor.axes.last().copied().filter(|axis| kernel.tiled(tensor).contains(axis)).filter(across)
}

/// Picks a parameter's path, and gives it a tensor map if the copy engine moves it.
fn route(kernel: &Kernel, variant: &mut Variant, pipeline: &mut Pipeline, place: usize, tensor: &Tensor) -> Result<()> {
    let (tiled, size, map) = (kernel.tiled(tensor), variant.size(place), pipeline.maps.len() as u32);
    variant.vectors[place] = vector_axis(kernel, variant, place, tensor);
    let boxed =
        tiled.len() == 2 && variant.vectors[place].is_some_and(|axis| (variant.tiles[axis] * size).is_multiple_of(128));
    let fills_boxes = |tiled: &[usize]| match variant.flipped {
        false => tiled[0] == pipeline.rows,
        true => tiled == [pipeline.columns, pipeline.rows] && (variant.tiles[tiled[0]] * size).is_multiple_of(128),
    };
    let rows = if kernel.is_operand(place) {
        let height = tiled.first().map_or(0, |&axis| variant.tiles[axis]);
        let multicast = pipeline.cluster > 1 && kernel.is_looped(tensor) && !tiled.contains(&pipeline.rows);
        let share = if multicast { pipeline.cluster } else { 1 };
        if !boxed || size > 2 || !height.is_multiple_of(8 * share) || height > 256 {
            let sizes = tiled.iter().map(|&axis| format!("{} = {}", kernel.axes[axis].name, variant.tiles[axis]));
            refuse!(
                kernel.parameters[place].name,
                "a product's view has 8 or 16 bits. This one's tile is ({}), and needs a multiple of {} columns, \
                 and up to 256 rows in multiples of {}",
                sizes.collect::<Vec<_>>().join(", "),
                128 / size.min(2),
                8 * share
            );
        }
        variant.paths[place] = if kernel.is_looped(tensor) {
            Path::Streamed { map, multicast }
        } else {
            pipeline.residents += 1;
            Path::Resident { map, offset: 0, slot: pipeline.residents - 1 }
        };
        height / share
    } else if boxed && size > 1 && tensor.access == Access::Out && !kernel.is_looped(tensor) && fills_boxes(&tiled) {
        variant.paths[place] = Path::Posted { map };
        16
    } else {
        return Ok(());
    };
    pipeline.maps.push(Map {
        parameter: place,
        axes: tiled.into_iter().rev().chain(kernel.untiled(tensor)).collect(),
        rows,
    });
    Ok(())
}

/// The ring gets as many stages as fit beside two outgoing boxes a warp, and up to two more boxes take what is left.
fn allot_shared_memory(
    kernel: &Kernel,
    schedule: &Schedule,
    variant: &mut Variant,
    pipeline: &mut Pipeline,
) -> Result<()> {
    let tile_bytes = |(place, tensor)| {
        variant.size(place) * kernel.tiled(tensor).iter().map(|&axis| variant.tiles[axis]).product::<u32>()
    };
    let bytes = |place: usize| kernel.tensors().find(|&(other, _)| other == place).map_or(0, tile_bytes);
    let streamed = |&&place: &&usize| matches!(variant.paths[place], Path::Streamed { .. });
    let stage = |factors: &Vec<usize>| factors.iter().filter(streamed).map(|&place| bytes(place)).sum();
    pipeline.stage_bytes = kernel.products.iter().map(stage).max().unwrap_or(0);
    let is_resident = |&place: &usize| matches!(variant.paths[place], Path::Resident { .. });
    let residents: Vec<(usize, u32)> =
        (0..variant.paths.len()).filter(is_resident).map(|place| (place, 2 * bytes(place))).collect();
    let posts = variant.paths.iter().any(|path| matches!(path, Path::Posted { .. }));
    let boxes = if posts { variant.layout.row_warps * OUTBOX_BYTES } else { 0 };

    // The driver keeps 1 KiB of a multiprocessor's shared memory for each block.
    let budget = ((MAX_SHARED_BYTES + 1024) / schedule.hints.occupancy.unwrap_or(1)).saturating_sub(1024);
    let fixed = residents.iter().map(|(_, bytes)| bytes).sum::<u32>() + BARRIER_BYTES;
    let fitting = budget.saturating_sub(fixed + 2 * boxes) / pipeline.stage_bytes.max(1);
    pipeline.stages = schedule.hints.stages.unwrap_or(fitting).clamp(2, MAX_STAGES);
    let needed = pipeline.stages * pipeline.stage_bytes + fixed + boxes;
    if needed > budget || 16 * (MAX_STAGES + 2 * pipeline.residents) > BARRIER_BYTES {
        refuse!(schedule.clause, "these tiles need {needed} bytes of shared memory, and a block has {budget}");
    }
    pipeline.outbox_depth = [4, 2, 1].into_iter().find(|depth| needed + (depth - 1) * boxes <= budget).unwrap_or(1);

    variant.reserve(pipeline.stages * pipeline.stage_bytes);
    for (place, bytes) in residents {
        let reserved = variant.reserve(bytes);
        if let Path::Resident { offset, .. } = &mut variant.paths[place] {
            *offset = reserved;
        }
    }
    pipeline.outbox = variant.reserve(pipeline.outbox_depth * boxes);
    pipeline.barriers = variant.reserve(BARRIER_BYTES);
    Ok(())
}
