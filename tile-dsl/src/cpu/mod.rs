//! The CPU lowering: one thread runs a block, and a tile is a plain array that the compiler vectorises.

mod elements;
pub(crate) mod math;
mod memory;
mod operand;
mod packed;
mod product;
mod reduce;
mod rules;
mod simd;
pub(crate) mod warp;

use crate::lowering::{AlongColumns, AlongRows, Body, CPU_SEGMENTED_BLOCKS, Grid, Place, SegmentScheduler};
use crate::{Axis, Dim, Down, One, Parameter, Tile, View};

pub(crate) use elements::{add_element, is_first_replica, pool, read_element, write_element};
pub(crate) use memory::{gather, load, load_moved, scatter, store};
pub(crate) use product::{
    add_tile_by_view, add_view_by_tile, add_views, dot, dot_narrow, multiply_tile, multiply_views,
};
pub(crate) use reduce::{reduce_columns, reduce_groups, reduce_rows, scan};
pub(crate) use rules::*;

/// One thread holds a tile, however it lies.
pub trait Orientation {}

impl Orientation for AlongRows {}
impl Orientation for AlongColumns {}

/// A block keeps no state on the CPU.
pub struct Block;

/// How a loop finds its block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle;

impl Block {
    pub(crate) fn handle(&self) -> Handle {
        Handle
    }

    /// No loop is split.
    pub fn begin<B: Body>(&self, _: &[u64], _: Place) {}

    /// The launch before has always ended.
    pub fn await_inputs<B: Body>(&self) {}
}

/// Runs block `number` of the launch: one tile, or with segments, every so many.
///
/// # Safety
/// The words must have passed the launcher's checks, and no other thread may run this block.
pub unsafe fn run<B: Body>(words: &[u64], number: u32) {
    let run_tile = |mut place: Place, tile| {
        Grid::<B>::new(words, place.tiled.length).unravel(tile, B::GRID, &mut place);
        simd::vectorised(
            #[inline(always)]
            // SAFETY: the caller's promise; blocks take different tiles.
            || unsafe { B::run(&Block, words, place) },
        );
    };
    if const { B::SEGMENTS.is_none() } {
        return run_tile(Place::default(), number);
    }
    // SAFETY: the caller's promise.
    let (mut scheduler, mut item) = (unsafe { SegmentScheduler::<B>::new(words, 0) }, number);
    while let Some((place, tile)) = scheduler.find(item) {
        run_tile(place, tile);
        item += CPU_SEGMENTED_BLOCKS;
    }
}

/// Which index of the tile a slot holds.
#[inline(always)]
pub(crate) fn offset<A: Dim>(slot: usize) -> u32 {
    if A::SLOTS == 1 { 0 } else { slot as u32 }
}

/// The other element of a slot's pair of columns.
#[inline(always)]
pub(crate) fn partner<R: Dim, C: Dim>(tile: &Tile<R, C>, row: usize, column: usize) -> f32 {
    tile.slot(row, column ^ 1)
}

/// A vector is the same array whichever way it lies.
#[inline(always)]
pub(crate) fn lay_back<A: Axis, E: Copy>(vector: Tile<Down<A>, One, E>) -> Tile<A, One, E> {
    Tile::from_slots(|row, _| vector.slot(row, 0))
}

/// Reads an element of a tensor that places or bounds an axis. Gives zero unless `wanted`.
///
/// # Safety
/// If `wanted`, `address` must be inside the tensor.
#[inline(always)]
pub unsafe fn read_index(address: *mut i32, wanted: bool) -> i32 {
    // SAFETY: the caller's promise.
    if wanted { unsafe { address.read() } } else { 0 }
}

/// The caches need no help.
pub fn stage<P: Parameter, R, C>(_: &Block, _: &View<'_, P, R, C>) {}

/// The caches need no help.
pub fn prefetch<P: Parameter, R, C>(_: &Block, _: &View<'_, P, R, C>) {}
