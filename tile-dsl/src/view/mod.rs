//! Views: a block's part of a tensor in memory.

mod access;
mod atomic;
mod extent;
mod gather;
mod interval;
mod locate;
mod packed;
mod parameter;
mod product;
mod scatter;
mod shift;

use crate::lowering::Block;
use crate::mma::Times;
use crate::refusal::{require, require_two_sides};
use crate::{Axis, Dim, Down, Element, Float, One, Reducible, Tile, Value, target};
use access::{Readable, Writable};
use core::marker::PhantomData;

pub use access::{Atomic, In, InOut, Input, Length, Origin, Out, Pages, Pick, Scatter, Segments, Weights};
pub(crate) use extent::Extent;
pub use interval::{Interval, Remap};
pub(crate) use locate::{First, Second};
pub(crate) use packed::is_packed_along;
pub use parameter::Parameter;
pub(crate) use shift::Line;
pub use shift::Shifted;

/// What parameter `P`'s tiles hold.
pub(crate) type ValueOf<P> = <<P as Parameter>::Element as Element>::Value;

/// A block's part of tensor parameter `P`, with rows along `R` and columns along `C`.
///
/// A view of an input is `Copy`. Storing uses up a view of an output.
pub struct View<'block, P: Parameter, R, C> {
    /// Row 0 and column 0 of the tensor or its segment, at the block's indices along the untiled axes.
    pub(crate) address: *mut P::Element,
    pub(crate) rows: Interval,
    pub(crate) columns: Interval,
    /// The block's indices along the untiled axes, innermost first.
    pub(crate) outer: [u32; 3],
    /// False if a picked index is out of range. The view then reads as zeros.
    pub(crate) present: bool,
    pub(crate) remap: Remap,
    /// The launch's.
    pub(crate) words: &'block [u64],
    pub(crate) block: &'block Block,
    pub(crate) axes: PhantomData<(R, C)>,
}

impl<P: Parameter<Access: Input>, R, C> Copy for View<'_, P, R, C> {}

impl<P: Parameter<Access: Input>, R, C> Clone for View<'_, P, R, C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'block, P: Parameter, R, C> View<'block, P, R, C> {
    /// Swaps rows and columns.
    #[inline(always)]
    pub fn t(self) -> View<'block, P, C, R> {
        self.with(self.columns, self.rows)
    }

    #[inline(always)]
    pub(crate) fn with<R2, C2>(&self, rows: Interval, columns: Interval) -> View<'block, P, R2, C2> {
        let Self { address, outer, present, remap, words, block, .. } = *self;
        View { address, rows, columns, outer, present, remap, words, block, axes: PhantomData }
    }
}

impl<P: Parameter, R: Dim, C: Dim> View<'_, P, R, C> {
    /// Reads the tile, widening all but `i32` to `f32`.
    #[inline(always)]
    pub fn load(&self) -> Tile<R, C, ValueOf<P>>
    where
        P::Access: Readable,
    {
        const { assert_loadable::<P, R, C>() };
        const { require_two_sides::<R, C>() };
        target::load(self)
    }

    /// Rounds the tile to the element type, and writes its live part.
    #[inline(always)]
    pub fn store(self, tile: Tile<R, C, ValueOf<P>>)
    where
        P::Access: Writable,
    {
        target::store(&self, tile, Write::Replace);
    }

    /// Rounds the tile to the element type, and adds it to what the tensor holds. On the GPU the memory system does the
    /// sum, so the block does not wait for the old values.
    #[inline(always)]
    pub fn accumulate(self, tile: Tile<R, C>)
    where
        P: Parameter<Element: Float, Access: Writable>,
    {
        target::store(&self, tile, Write::Add);
    }
}

impl<P: Parameter<Access: Input>, R: Axis, C: Dim> View<'_, P, R, C> {
    /// Loads the matrix, and has `reduce` make one value of each row.
    ///
    /// The result lies as `R` does. So this serves where `R` and `C` are both columns in the kernel's tiles, as a
    /// product's right side has them, and [`load`](Self::load) cannot.
    #[inline(always)]
    pub fn reduce_rows<E: Value>(
        self,
        reduce: impl FnOnce(Tile<Down<R>, C, ValueOf<P>>) -> Tile<Down<R>, One, E>,
    ) -> Tile<R, One, E> {
        const { assert_loadable::<P, R, C>() };
        const { require_two_sides::<Down<R>, C>() };
        target::lay_back(reduce(self.with::<Down<R>, C>(self.rows, self.columns).load()))
    }
}

impl<P: Parameter<Element: Float, Access: Input>, R: Axis, C: Reducible> View<'_, P, R, C> {
    /// The product of this matrix and a vector, in `f32`. It needs no tensor cores, and no registers for the matrix.
    #[inline(always)]
    pub fn dot(self, vector: Tile<One, C>) -> Tile<R, One> {
        const { assert_loadable::<P, One, C>() };
        target::dot(&self, vector)
    }

    /// [`dot`](Self::dot) for a matrix that stands for `T`, which is `f16` or `bf16`. If it holds 8 bits, it is widened
    /// only to `T`, and the vector is rounded to `T`. On the GPU that is faster, for `Weights` with no looped axis.
    #[inline(always)]
    pub fn dot_as<T: Times<P::Element>>(self, vector: Tile<One, C>) -> Tile<R, One> {
        const {
            assert_loadable::<P, One, C>();
            assert!(size_of::<T>() == 2, "`dot_as` rounds to `f16` or `bf16`: for `f32`, use `dot`");
        }
        if const { size_of::<P::Element>() == 1 } {
            target::dot_narrow::<T, P, R, C>(&self, vector)
        } else {
            target::dot(&self, vector)
        }
    }
}

/// A view with these axes can be read into a tile.
pub(crate) const fn assert_loadable<P: Parameter, R: Dim, C: Dim>() {
    require(!P::SPARSE, &["`", P::NAME, "` is sparse, so it can only be multiplied by another view, with `matmul`"]);
    let has_rows = P::PACKED.is_none() || is_packed_along::<P, R>() || is_packed_along::<P, C>();
    require(has_rows, &["`", P::NAME, "` is packed, so this must take a tile of its last axis"]);
}

pub(crate) const fn assert_dense<P: Parameter>() {
    let remedy = "` is packed, so it can only be loaded, gathered by rows, dotted, or multiplied by another view";
    require(P::PACKED.is_none(), &["`", P::NAME, remedy]);
    assert_loadable::<P, One, One>();
}

/// What a store does with the old values.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Write {
    Replace,
    Add,
}
