//! Loops: an axis that a block walks, and its tiles.

use crate::{Axis, One, Position, Span, Tile, target};
use core::marker::PhantomData;

/// A looped axis.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "nvptx64"), derive(Debug))]
pub struct Walk<A> {
    pub(crate) end: u32,
    pub(crate) block: target::Handle,
    pub(crate) axis: PhantomData<A>,
}

impl<A: Axis> Walk<A> {
    /// The axis's tiles, in order, or with `rev` from the last.
    #[inline(always)]
    pub fn tiles(self) -> Tiles<A> {
        Tiles { start: 0, end: self.end, block: self.block, axis: PhantomData }
    }

    /// The axis's live indices, one at a time.
    #[inline(always)]
    pub fn indices(self) -> impl DoubleEndedIterator<Item = Position<A>> {
        (0..self.end.cast_signed()).map(|index| Position { index, axis: PhantomData })
    }

    /// The count of the axis's live indices.
    #[inline(always)]
    pub fn length(self) -> Tile<One, One> {
        Tile::full(self.end as f32)
    }

    /// Index 0.
    #[inline(always)]
    pub fn start(self) -> Position<A> {
        Position { index: 0, axis: PhantomData }
    }

    /// The index after the last live one: where to append, if the axis has a [`Length`](crate::Length).
    #[inline(always)]
    pub fn end(self) -> Position<A> {
        Position { index: self.end.cast_signed(), axis: PhantomData }
    }
}

/// The tiles of a looped axis.
#[derive(Clone)]
#[cfg_attr(not(target_arch = "nvptx64"), derive(Debug))]
pub struct Tiles<A> {
    pub(crate) start: u32,
    pub(crate) end: u32,
    #[cfg_attr(not(target_arch = "nvptx64"), allow(dead_code, reason = "only the GPU splits a loop"))]
    pub(crate) block: target::Handle,
    pub(crate) axis: PhantomData<A>,
}

impl<A: Axis> Tiles<A> {
    /// Skips the tiles that end before `first`. The one that holds it stays whole.
    #[inline(always)]
    pub fn from<Other>(self, first: Position<Other>) -> Self {
        const { assert!(A::CUT, "this loop starts late: name its axis in a `cut(..)` clause of the attribute") };
        Self { start: self.start.max(first.index.max(0).cast_unsigned() / A::TILE * A::TILE), ..self }
    }

    /// Ends the axis after `last`. What lies beyond is dead, and may hold anything.
    #[inline(always)]
    pub fn through<Other>(self, last: Position<Other>) -> Self {
        const { assert!(A::CUT, "this loop ends early: name its axis in a `cut(..)` clause of the attribute") };
        Self { end: self.end.min(last.index.saturating_add(1).max(0).cast_unsigned()), ..self }
    }
}

/// Tiles of a looped axis, which can also be taken from the end.
pub trait Sequence<A>: Iterator<Item = Span<A>> {
    /// The last tile, which alone can be ragged, and the others from there backwards.
    fn split_last(self) -> Option<(Span<A>, impl Iterator<Item = Span<A>>)>;
}

impl<A: Axis> Sequence<A> for Tiles<A> {
    #[inline(always)]
    fn split_last(self) -> Option<(Span<A>, impl Iterator<Item = Span<A>>)> {
        let earlier = self.end.checked_sub(self.start + 1)? / A::TILE;
        let start = move |number| self.start + number * A::TILE;
        let span = move |number, live| Span::new(start(number), live);
        Some((span(earlier, self.end - start(earlier)), (0..earlier).rev().map(move |number| span(number, A::TILE))))
    }
}

impl<A: Axis> Iterator for Tiles<A> {
    type Item = Span<A>;

    #[inline(always)]
    fn next(&mut self) -> Option<Span<A>> {
        let start = self.start;
        if start >= self.end {
            return None;
        }
        self.start += A::TILE;
        Some(Span::new(start, (self.end - start).min(A::TILE)))
    }
}

impl<A: Axis> DoubleEndedIterator for Tiles<A> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Span<A>> {
        let start = self.start + self.end.checked_sub(self.start + 1)? / A::TILE * A::TILE;
        Some(Span::new(start, core::mem::replace(&mut self.end, start) - start))
    }
}
