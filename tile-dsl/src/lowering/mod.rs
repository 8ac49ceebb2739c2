//! What the code that `#[kernel]` writes is built from. It changes with the macro, and is no interface for authors.
#![allow(missing_docs)]

mod plan;

use crate::{Axis, Parameter, Span, View, Walk};
use core::marker::PhantomData;

pub use crate::target::{Block, prefetch, read_index, run, stage};
#[cfg(target_arch = "nvptx64")]
pub use crate::target::{run_buffered, run_persistent};
pub use plan::{Across, Cache, Down, Order, Path, Pipeline, Plan, Ring, Role, Side};
pub use seq_macro::seq;

/// A block's tile number along each axis.
pub type Place = [u32; 8];

/// One variant's body, in one role.
pub trait Body {
    const PLAN: Plan;
    /// The grid's axes and their tile sizes, the fastest first.
    const GRID: &'static [(usize, u32)];

    /// Binds the arguments for the tile at `place`, and runs the author's code.
    ///
    /// # Safety
    /// The words must have passed the launcher's checks, and no other block may have this place.
    unsafe fn run(block: &Block, words: &[u64], place: Place);
}

/// Splits `number` into a tile along each of `axes`, the fastest first.
#[inline(always)]
pub(crate) fn unravel(mut number: u32, axes: &[(usize, u32)], words: &[u64], place: &mut Place) {
    if let [inner @ .., (outermost, _)] = axes {
        for &(axis, tile) in inner {
            let count = (words[axis] as u32).div_ceil(tile).max(1);
            (place[axis], number) = (number % count, number / count);
        }
        place[*outermost] = number;
    }
}

/// The stretch of one axis that a view covers.
#[derive(Clone, Copy)]
pub struct Reach {
    pub(crate) start: u32,
    /// `start + live` is at most `length`, unless `live` is 0.
    pub(crate) live: u32,
    /// The tensor's length.
    pub(crate) length: u32,
    pub(crate) stride: usize,
}

impl Reach {
    /// Along a dimension that the tensor lacks.
    pub const ONE: Self = Self { start: 0, live: 1, length: 1, stride: 0 };

    #[inline(always)]
    pub fn of_span<A>(span: Span<A>, length: u64, stride: u64) -> Self {
        Self { start: span.start, live: span.live, length: length as u32, stride: stride as usize }
    }

    /// Tile `number` of this stretch.
    #[inline(always)]
    pub(crate) fn tile<A: Axis>(self, number: u32) -> Self {
        let skipped = number * A::TILE;
        Self { start: self.start + skipped, live: (self.live - skipped).min(A::TILE), ..self }
    }

    #[inline(always)]
    pub fn of_walk<A>(walk: Walk<A>, length: u64, stride: u64) -> Self {
        Self { start: 0, live: walk.end, length: length as u32, stride: stride as usize }
    }
}

/// Where an axis of `length` ends, given its `Length` parameter's value.
#[inline(always)]
fn end(length: u64, live: Option<i32>) -> u32 {
    live.map_or(length as u32, |live| live.max(0).cast_unsigned().min(length as u32))
}

/// Tile `number` of a grid axis, or tile 0 of a whole one.
#[inline(always)]
pub fn span<A: Axis>(number: u32, length: u64, live: Option<i32>, origin: Option<i32>) -> Span<A> {
    let start = number * A::TILE;
    let live = end(length, live).saturating_sub(start).min(A::TILE);
    Span { start, live, origin: origin.unwrap_or(0), axis: PhantomData }
}

#[inline(always)]
pub fn walk<A: Axis>(length: u64, live: Option<i32>) -> Walk<A> {
    Walk { end: end(length, live), axis: PhantomData }
}

/// The same span, if it is a whole tile, in a form from which the compiler can tell.
#[inline(always)]
pub fn full<A: Axis>(span: Span<A>) -> Option<Span<A>> {
    (span.live == A::TILE).then_some(Span { live: A::TILE, ..span })
}

/// The address of a tensor at the given indices and strides.
#[inline(always)]
pub fn select<T, const N: usize>(address: u64, indices: [(u32, u64); N]) -> *mut T {
    let offset: u64 = indices.iter().map(|&(index, stride)| u64::from(index) * stride).sum();
    core::ptr::with_exposed_provenance_mut::<T>(address as usize).wrapping_add(offset as usize)
}

/// Binds a parameter. `outer` has the block's index and the tensor's stride along each untiled axis, innermost first.
///
/// # Safety
/// The reaches must lie within the tensor, and if it is an output, no other block may cover them.
#[inline(always)]
pub unsafe fn view<P: Parameter, R, C, const N: usize>(
    block: &Block,
    address: u64,
    outer: [(u32, u64); N],
    rows: Reach,
    columns: Reach,
) -> View<'_, P, R, C> {
    let index = |axis: usize| outer.get(axis).map_or(0, |&(index, _)| index);
    let indices = [index(0), index(1), index(2)];
    View { address: select(address, outer), rows, columns, outer: indices, block, axes: PhantomData }
}
