//! Estimates how long a call takes in a variant for Hopper's tensor cores.

use tile_dsl::{
    launch::{Access, Coverage, GpuCode, Persistent, TensorMap, Variant},
    lowering::{BALANCE_GRAIN, trimmed_rows},
};

use super::{Call, Target, tile_length};
use crate::code;

/// The products that a multiprocessor sums in the time that it takes to fetch one operand. A tile with fewer than this
/// for each of its rows and columns waits for memory.
const PRODUCTS_PER_FETCH: u64 = 80;
/// Those that it sums in the time that each index of a loop takes at least, since one instruction waits for the last.
const PRODUCTS_PER_INDEX: u64 = 5120;
/// Those that it sums in the time that a copy takes to come from memory.
const PRODUCTS_PER_ROUND_TRIP: u64 = 3_600_000;
/// Those that it sums in the time that its share of the memory's bandwidth brings a byte.
const PRODUCTS_PER_BYTE: u64 = 107;
/// Those that it sums in the time that blocks take to merge a split loop, and for each element that they merge.
const PRODUCTS_PER_MERGE: u64 = 12 << 20;
const PRODUCTS_PER_MERGED_ELEMENT: u64 = 900;

#[derive(Clone, Copy, Default)]
pub struct Estimate {
    /// In products for each index of the loop. It is zero for other variants.
    pub time: u64,
    /// How far apart the tiles are along a balanced axis.
    pub step: u32,
}

/// The estimate at the best step. A tile keeps at least half its length, and so half its pipeline's bytes in flight.
pub fn best(call: &Call, variant: &Variant, target: Target) -> Estimate {
    let (Some(code), Some(blocks), Target::Gpu { multiprocessors, .. }) =
        (code::gpu(variant), code::persistent(variant), target)
    else {
        return Estimate::default();
    };
    let tile = blocks.balanced.map_or(0, |axis| variant.tiles[axis]);
    let steps = (tile / 2..=tile).rev().step_by(BALANCE_GRAIN as usize);
    let estimates = steps.map(|step| Estimate { time: time(call, variant, code, blocks, step, multiprocessors), step });
    estimates.min_by_key(|estimate| estimate.time).unwrap_or_default()
}

/// The longest of three times: the blocks' work, their loops' latency, and reading each operand once. The others hide
/// only part of the work. A loop of one step overlaps nothing, so it loses a tie.
fn time(call: &Call, variant: &Variant, code: &GpuCode, blocks: &Persistent, step: u32, multiprocessors: u32) -> u64 {
    let fetched = |axis: usize| match blocks.maps.iter().any(|map| map.trimmed && map.axes[1] == axis) {
        true => trimmed_rows(variant.tiles[axis], call.lengths[axis] as u32, tile_length(variant, axis, step)),
        false => variant.tiles[axis],
    };
    let sides = right_sides(call, blocks);
    let products = u64::from(variant.tiles[blocks.rows] * variant.tiles[blocks.columns] * sides);
    let fetches = u64::from(fetched(blocks.rows) + fetched(blocks.columns) * sides);

    let tiles = call.likely_tiles(variant, step);
    let parts = u64::from(call.parts(code, tiles, multiprocessors));
    let waves = tiles.saturating_mul(parts).div_ceil(multiprocessors.into());
    let one_step = call.axes(Coverage::Looped).any(|axis| call.lengths[axis] <= variant.tiles[axis] as usize);
    let merge = PRODUCTS_PER_MERGE + PRODUCTS_PER_MERGED_ELEMENT * products * parts;
    let merge = code.split.filter(|_| parts > 1).map_or(0, |split| merge / call.lengths[split.axis] as u64);
    let work = waves.saturating_mul(products.max(PRODUCTS_PER_FETCH * fetches) / parts + u64::from(one_step));
    let waiting = waves.div_ceil(blocks.occupancy.into()).saturating_mul(round_trips(call, variant, blocks) / parts);
    let latency = waves.saturating_mul(PRODUCTS_PER_INDEX / parts).max(waiting);
    let reading = PRODUCTS_PER_BYTE * bytes_for_each_index(call, variant, blocks) / u64::from(multiprocessors);
    // Beside a stream of operands at the memory's pace, even products that only multiply padding cost power and time.
    let powered = if reading > work { waves * products / parts / 8 } else { 0 };
    work.max(latency).max(reading).saturating_add(work / 2).saturating_add(merge + powered)
}

/// The operands that each bring a tile's columns, of which a dual product has two.
fn right_sides(call: &Call, blocks: &Persistent) -> u32 {
    let is_right = |map: &&TensorMap| {
        call.kernel.parameters[map.parameter].access != Access::Write && map.axes[..2].contains(&blocks.columns)
    };
    let is_matrix = call.kernel.axes[blocks.columns].coverage == Coverage::Grid;
    if is_matrix { blocks.maps.iter().filter(is_right).count().max(1) as u32 } else { 1 }
}

/// What each index of a loop waits for memory. All stages but one are in flight, and the first ones start together.
fn round_trips(call: &Call, variant: &Variant, blocks: &Persistent) -> u64 {
    let wait = |axis: usize| {
        let (length, in_flight) = (call.lengths[axis] as u64, u64::from((blocks.stages - 1) * variant.tiles[axis]));
        PRODUCTS_PER_ROUND_TRIP * length.saturating_sub(in_flight) / (in_flight * length.max(1))
    };
    call.axes(Coverage::Looped).map(wait).max().unwrap_or(0)
}

/// What one matrix of each input holds for each index of the loop.
fn bytes_for_each_index(call: &Call, variant: &Variant, blocks: &Persistent) -> u64 {
    let bytes = |map: &TensorMap| {
        let kept = map.axes[..2].iter().find(|axis| [blocks.rows, blocks.columns].contains(axis))?;
        let is_input = call.kernel.parameters[map.parameter].access != Access::Write;
        is_input.then_some((call.lengths[*kept] * variant.elements[map.parameter]?.size()) as u64)
    };
    blocks.maps.iter().filter_map(bytes).sum()
}
