//! Makes a body's axes and views from the launch's words.

use super::{Block, Body, Interval, MAX_LENGTH, Remap, Segment, groups_in_tile};
use crate::{Axis, Group, Parameter, Span, View, Walk};
use core::marker::PhantomData;

/// The stretch of an axis that a block's indices count from, and stay within.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub(crate) base: u32,
    pub(crate) length: u32,
    /// Whether data put it there, so that its end need not be the tensors'.
    pub(crate) placed: bool,
    /// How far apart tiles are, if that is less than their size.
    pub(crate) step: u32,
}

impl Bounds {
    /// All of the tensors' length.
    #[inline(always)]
    pub fn dense<B: Body>(words: &[u64], axis: usize) -> Self {
        let step = if B::PLAN.balances(axis) { words[words.len() - B::PLAN.last_words()] as u32 } else { u32::MAX };
        Self { base: 0, length: words[axis] as u32, placed: false, step }
    }

    #[inline(always)]
    pub fn segment(segment: Segment) -> Self {
        Self { base: segment.start, length: segment.length, placed: true, step: u32::MAX }
    }

    /// As far as a table with room for so many pages reaches.
    #[inline(always)]
    pub fn paged(pages: u64, size: u32) -> Self {
        Self {
            base: 0,
            length: (pages as u32).saturating_mul(size).min(MAX_LENGTH as u32),
            placed: true,
            step: u32::MAX,
        }
    }

    /// Where the axis ends, given its `Length` parameter's value.
    #[inline(always)]
    fn end(self, live: Option<i32>) -> u32 {
        live.map_or(self.length, |live| live.max(0).cast_unsigned().min(self.length))
    }
}

/// Tile `number` of a grid axis, or tile 0 of a whole one. Each index stands for a group of `members`.
///
/// # Safety
/// It must be the block's own, since views and additions trust a span.
#[inline(always)]
pub unsafe fn span<A: Axis>(
    number: u32,
    bounds: Bounds,
    members: u64,
    live: Option<i32>,
    origin: Option<i32>,
) -> Span<A> {
    let members = (members as u32).max(1);
    let step = groups_in_tile(A::TILE, members).min(bounds.step);
    let end = bounds.end(live);
    let live = end.saturating_sub(number * step).min(step) * members;
    Span { end, origin: origin.unwrap_or(0), members, ..Span::new(number * step, live) }
}

#[inline(always)]
pub fn walk<A: Axis>(block: &Block, bounds: Bounds, live: Option<i32>) -> Walk<A> {
    Walk { end: bounds.end(live), block: block.handle(), axis: PhantomData }
}

#[inline(always)]
pub fn group<A: Axis>(rows: Span<A>) -> Group<A> {
    Group { members: rows.members, axis: PhantomData }
}

#[inline(always)]
pub fn is_live<A>(span: Span<A>) -> bool {
    span.live > 0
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
/// The intervals must lie within the tensor, and so must `outer` if the view is `present`. If the tensor is an output,
/// no other block may cover them. `remap` must suit the parameter's indexing.
#[inline(always)]
pub unsafe fn view<'block, P: Parameter, R, C, const N: usize>(
    block: &'block Block,
    words: &'block [u64],
    address: u64,
    outer: [(u32, u64); N],
    present: bool,
    [rows, columns]: [Interval; 2],
    remap: Remap,
) -> View<'block, P, R, C> {
    let index = |axis: usize| outer.get(axis).map_or(0, |&(index, _)| index);
    let base = rows.base as usize * rows.stride + columns.base as usize * columns.stride;
    let address = select::<P::Element, N>(address, outer).wrapping_add(base);
    let outer = [index(0), index(1), index(2)];
    View { address, rows, columns, outer, present, remap, words, block, axes: PhantomData }
}

/// Holds if a name that a signature spells means what `#[kernel]` took it for.
#[diagnostic::on_unimplemented(
    message = "this is spelt like `{Meant}`, but it is `{Self}`",
    label = "`#[kernel]` plans a parameter by its name",
    note = "import it under its own name"
)]
pub trait Is<Meant> {}

impl<T> Is<T> for T {}

pub const fn is<Spelt: Is<Meant>, Meant>() {}
