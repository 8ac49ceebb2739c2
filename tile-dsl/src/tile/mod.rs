//! Tiles: values in registers, and what can be done to them one element at a time.

mod arithmetic;
mod compare;
mod mask;
mod number;
mod print;
mod reduce;

use crate::refusal::{require, require_two_sides};
use crate::{Axis, Dim, Join, target};
use core::mem::MaybeUninit;

pub(crate) use number::{Number, Operand};
pub use reduce::Value;

/// Refuses a function over elements through which a tile's values could reach a variable.
#[inline(always)]
pub(crate) fn check_inert<F>(_: &F) {
    const { target::assert_inert::<F>() };
}

/// A matrix in a block's registers, with rows along `R` and columns along `C`.
///
/// Arithmetic broadcasts along [`One`](crate::One), and takes a number on either side. Elements past an axis's live end
/// hold anything; stores, reductions and products ignore them. A tile never becomes a Rust number or `bool`, so all of
/// a block's threads take the same branches.
#[derive(Clone, Copy)]
#[cfg_attr(target_arch = "nvptx64", repr(transparent))]
// Moving a tile is a `memcpy`, which on AMD's cores is many times slower between addresses that are aligned
// differently.
#[cfg_attr(not(target_arch = "nvptx64"), repr(C, align(64)))]
#[must_use]
pub struct Tile<R: Dim, C: Dim, E: Copy = f32>(R::Array<C::Array<E>>);

impl<R: Dim, C: Dim> Tile<R, C> {
    /// A tile of zeros.
    #[inline(always)]
    pub fn zero() -> Self {
        const { require_two_sides::<R, C>() };
        Self::full(0.0)
    }
}

impl<R: Dim, C: Axis> Tile<R, C> {
    /// Swaps each even column with the one after it. The tile's width must be even.
    #[inline(always)]
    pub fn swap_pairs(self) -> Self {
        const {
            require(
                C::TILE.is_multiple_of(2),
                &["columns pair up only in a tile of even width: give `", C::NAME, "` one"],
            );
            target::assert_columns::<C>();
        }
        Self::from_slots(
            #[inline(always)]
            |row, column| target::partner(&self, row, column),
        )
    }
}

impl<R: Dim, C: Dim, E: Copy> Tile<R, C, E> {
    /// A tile with `value` everywhere.
    #[inline(always)]
    pub fn full(value: E) -> Self {
        const { target::assert_inert::<E>() };
        const { require_two_sides::<R, C>() };
        Self::from_slots(|_, _| value)
    }

    /// Applies `f` to each element, dead ones too.
    #[inline(always)]
    pub fn map<F: Copy>(self, f: impl Fn(E) -> F + Sync) -> Tile<R, C, F> {
        check_inert(&f);
        Tile::from_slots(
            #[inline(always)]
            |row, column| f(self.slot(row, column)),
        )
    }

    /// Applies `f` to each pair of elements, broadcasting.
    #[inline(always)]
    pub fn zip<R2: Dim, C2: Dim, F: Copy, G: Copy>(
        self,
        other: Tile<R2, C2, F>,
        f: impl Fn(E, F) -> G + Sync,
    ) -> Tile<R::Joined, C::Joined, G>
    where
        R: Join<R2>,
        C: Join<C2>,
    {
        const { require_two_sides::<R::Joined, C::Joined>() };
        check_inert(&f);
        Tile::from_slots(
            #[inline(always)]
            |row, column| f(self.slot(row, column), other.slot(row, column)),
        )
    }

    /// Applies `f` to each three elements, broadcasting. `second` and `third` are tiles or numbers.
    #[inline(always)]
    pub fn zip3<A: Operand<R, C>, B: Operand<A::Rows, A::Columns>, F: Copy>(
        self,
        second: A,
        third: B,
        f: impl Fn(E, A::Element, B::Element) -> F + Sync,
    ) -> Tile<B::Rows, B::Columns, F> {
        const { require_two_sides::<B::Rows, B::Columns>() };
        check_inert(&f);
        Tile::from_slots(
            #[inline(always)]
            |row, column| f(self.slot(row, column), second.element(row, column), third.element(row, column)),
        )
    }

    /// Repeats the tile along the axes that it lacks.
    #[inline(always)]
    pub fn broadcast<R2: Join<R, Joined = R2>, C2: Join<C, Joined = C2>>(self) -> Tile<R2, C2, E> {
        const { require_two_sides::<R2, C2>() };
        Tile::from_slots(|row, column| self.slot(row, column))
    }

    /// Swaps rows and columns. On the GPU this moves nothing.
    #[inline(always)]
    pub fn t(self) -> Tile<C, R, E> {
        Tile::from_slots(|row, column| self.slot(column, row))
    }

    #[inline(always)]
    pub(crate) fn from_slots(mut f: impl FnMut(usize, usize) -> E) -> Self {
        const { require_two_sides::<R, C>() };
        let mut tile = MaybeUninit::<Self>::uninit();
        let mut row = 0;
        while row < R::SLOTS {
            let mut column = 0;
            while column < C::SLOTS {
                // SAFETY: a tile is `R::SLOTS` arrays of `C::SLOTS` elements.
                unsafe { tile.as_mut_ptr().cast::<E>().add(row * C::SLOTS + column).write(f(row, column)) };
                column += 1;
            }
            row += 1;
        }
        // SAFETY: every slot has been written.
        unsafe { tile.assume_init() }
    }

    /// This thread's element in the given slots. A dimension with one slot ignores its index, and so broadcasts.
    #[inline(always)]
    pub(crate) fn slot(&self, row: usize, column: usize) -> E {
        let (row, column) = (if R::SLOTS == 1 { 0 } else { row }, if C::SLOTS == 1 { 0 } else { column });
        self.slots()[row * C::SLOTS + column]
    }

    #[inline(always)]
    pub(crate) fn slots(&self) -> &[E] {
        // SAFETY: a tile is `R::SLOTS` arrays of `C::SLOTS` elements.
        unsafe { core::slice::from_raw_parts((&raw const self.0).cast(), R::SLOTS * C::SLOTS) }
    }

    #[inline(always)]
    pub(crate) fn slots_mut(&mut self) -> &mut [E] {
        // SAFETY: a tile is `R::SLOTS` arrays of `C::SLOTS` elements.
        unsafe { core::slice::from_raw_parts_mut((&raw mut self.0).cast(), R::SLOTS * C::SLOTS) }
    }
}
