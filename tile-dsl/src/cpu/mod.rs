//! The CPU lowering: one thread runs a block, and a tile is a plain array that the compiler vectorises.

mod elements;
pub(crate) mod math;
mod memory;
mod product;
mod reduce;
mod simd;

use crate::lowering::{Across, Body, Down, Place, unravel};
use crate::{Dim, Parameter, Tile, View};

pub(crate) use elements::{add_element, is_first_replica, pool, read_element};
pub(crate) use memory::{gather, load, store};
pub(crate) use product::{dot, dot_narrow, multiply_tile, multiply_views};
pub(crate) use reduce::{reduce_columns, reduce_rows, scan};

/// One thread holds a tile, however it lies.
pub trait Lie {}

impl Lie for Down {}
impl Lie for Across {}

/// A block keeps no state on the CPU.
pub struct Block;

impl Block {
    /// The launch before has always ended.
    pub fn await_inputs<B: Body>(&self) {}
}

/// Runs block `number` of the grid.
///
/// # Safety
/// The words must have passed the launcher's checks, and no other thread may run this block.
pub unsafe fn run<B: Body>(words: &[u64], number: u32) {
    let mut place = Place::default();
    unravel(number, B::GRID, words, &mut place);
    simd::vectorised(
        #[inline(always)]
        // SAFETY: the caller's promise.
        || unsafe { B::run(&Block, words, place) },
    );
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

/// Reads an `Origin` or a `Length`.
///
/// # Safety
/// `address` must be inside the tensor.
pub unsafe fn read_index(address: *mut i32) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { address.read() }
}

/// The caches need no help.
pub fn stage<P: Parameter, R, C>(_: &Block, _: &View<'_, P, R, C>) {}

/// The caches need no help.
pub fn prefetch<P: Parameter, R, C>(_: &Block, _: &View<'_, P, R, C>) {}
