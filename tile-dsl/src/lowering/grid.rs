//! The tiles of a launch, and which of them a block has.

use super::{Body, Bounds, MAX_AXES, groups_in_tile};
use core::marker::PhantomData;

/// The work of one run of a body.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// The tile's number along each axis. Along an axis of segments, it counts from the segment's start.
    pub tiles: [u32; MAX_AXES],
    /// The segment on the grid axis and on the looped axis, where the kernel has them.
    pub tiled: Segment,
    pub looped: Segment,
    pub part: Part,
}

/// A stretch of an axis, which lies within the tensors.
#[derive(Clone, Copy, Default)]
pub struct Segment {
    pub start: u32,
    pub length: u32,
}

/// One of the `count` blocks that share a tile's loop. They have the workspace's slots from `slot` on.
#[derive(Clone, Copy)]
pub struct Part {
    pub number: u32,
    pub count: u32,
    pub slot: u32,
}

impl Default for Part {
    #[inline(always)]
    fn default() -> Self {
        Self { number: 0, count: 1, slot: 0 }
    }
}

/// A dense box of tiles: all of a launch's, or those of one segment.
pub(crate) struct Grid<'a, B> {
    words: &'a [u64],
    /// The length of the axis that segments cut up.
    segment_length: u32,
    body: PhantomData<B>,
}

impl<'a, B: Body> Grid<'a, B> {
    #[inline(always)]
    pub fn new(words: &'a [u64], segment_length: u32) -> Self {
        Self { words, segment_length, body: PhantomData }
    }

    /// Whether this is the grid axis that segments cut up.
    #[inline(always)]
    pub fn is_segmented(axis: usize) -> bool {
        matches!(B::SEGMENTS, Some(segments) if matches!(segments.tiled, Some((tiled, _)) if tiled == axis))
    }

    /// The tiles along one of [`Body::GRID`].
    #[inline(always)]
    pub fn count(&self, &(axis, tile): &(usize, u32)) -> u32 {
        let length = if Self::is_segmented(axis) { self.segment_length } else { self.words[axis] as u32 };
        match B::GROUP {
            Some((grouped, members)) if grouped == axis => {
                length.div_ceil(groups_in_tile(tile, self.words[members] as u32).max(1))
            }
            _ if B::PLAN.balances(axis) => length.div_ceil(Bounds::dense::<B>(self.words, axis).step.max(1)),
            _ => length.div_ceil(tile),
        }
    }

    /// The tiles along `axes`. A cluster takes several along the last of the accumulator's axes, and counts as one.
    #[inline(always)]
    pub fn tiles(&self, axes: &[(usize, u32)]) -> u32 {
        let mut tiles = 1;
        for each in axes {
            tiles *= self.count(each).div_ceil(if each.0 == Self::rows() { B::PLAN.pipeline.cluster } else { 1 });
        }
        tiles
    }

    /// The axis along a persistent kernel's accumulator's rows.
    #[inline(always)]
    pub fn rows() -> usize {
        B::GRID.get(usize::from(B::PLAN.pipeline.order == super::Order::Banded)).map_or(usize::MAX, |&(axis, _)| axis)
    }

    /// Splits `number` into a tile along each of `axes`, the fastest first.
    #[inline(always)]
    pub fn unravel(&self, mut number: u32, axes: &[(usize, u32)], place: &mut Place) {
        if let [inner @ .., (outermost, _)] = axes {
            for each in inner {
                let count = self.count(each).max(1);
                (place.tiles[each.0], number) = (number % count, number / count);
            }
            place.tiles[*outermost] = number;
        }
    }
}
