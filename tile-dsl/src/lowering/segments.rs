//! Numbers the work of a kernel with segments, from their counts alone.
//!
//! A segment starts where the one before it ends, and is cut short at the tensors' end, so no counts can make two
//! overlap. Its *items* are its tiles, each once for every block that shares its loop. A block takes items in rising
//! order, so it goes through the counts once, a warp's worth at a time.

use super::{Body, Grid, Part, Place, Segment, Segmentation, read_index, select, useful_parts};
use crate::target::warp;
use core::marker::PhantomData;

pub(crate) struct SegmentScheduler<'a, B> {
    words: &'a [u64],
    /// The tiles of a split loop that one block should get.
    share: u32,
    /// The first segment that may hold items still to come, and what lies before it.
    segment: u32,
    before: Totals,
    body: PhantomData<B>,
}

/// Sums over segments. They saturate.
#[derive(Clone, Copy, Default)]
struct Totals {
    tiled: u32,
    looped: u32,
    items: u32,
    slots: u32,
}

/// What one lane knows of its segment.
struct Entry {
    tiled: Segment,
    looped: Segment,
    tiles: u32,
    /// The tiles of the split loop.
    loop_tiles: u32,
}

impl<'a, B: Body> SegmentScheduler<'a, B> {
    const SEGMENTS: Segmentation = match B::SEGMENTS {
        Some(segments) => segments,
        None => Segmentation { number: 0, tiled: None, looped: None },
    };

    /// Split loops are spread over `slots` blocks. The whole warp must call this, and [`Self::find`].
    ///
    /// # Safety
    /// The words must have passed the launcher's checks.
    #[inline(always)]
    pub unsafe fn new(words: &'a [u64], slots: u32) -> Self {
        let start = Self { words, share: u32::MAX, segment: 0, before: Totals::default(), body: PhantomData };
        if const { B::PLAN.split.is_none() } {
            return start;
        }
        let (mut pass, mut work) = (Self { ..start }, 0_u32);
        while pass.segment < pass.segments() {
            let entry = pass.entry();
            work = work.saturating_add(warp::last(warp::prefix_sum(entry.tiles.saturating_mul(entry.loop_tiles))));
            pass.skip(&entry);
        }
        // A tile gets a block for each whole share of its loop, so the split ones need no more slots than there are.
        Self { share: if work == u32::MAX { work } else { work.div_ceil(slots.max(1)) }, ..start }
    }

    /// An item's place without its tiles, and its tile's number in its segment's grid. `item` must never fall.
    #[inline(always)]
    pub fn find(&mut self, item: u32) -> Option<(Place, u32)> {
        while self.segment < self.segments() {
            let entry = self.entry();
            let parts = match B::PLAN.split {
                Some(_) => useful_parts(entry.loop_tiles / self.share.max(1), entry.loop_tiles),
                None => 1,
            };
            let (items, slots) = (entry.tiles * parts, if parts > 1 { entry.tiles * parts } else { 0 });
            let items_end = self.before.items + warp::prefix_sum(items);
            let slots_end = if B::PLAN.split.is_some() { self.before.slots + warp::prefix_sum(slots) } else { 0 };
            if let Some(lane) = warp::first(item < items_end) {
                let read = |word| warp::read(word, lane);
                let segment = |Segment { start, length }| Segment { start: read(start), length: read(length) };
                let (mut place, mut tile) = (Place::default(), item - read(items_end - items));
                place.tiles[Self::SEGMENTS.number] = self.segment + lane;
                if Self::SEGMENTS.tiled.is_some() {
                    place.tiled = segment(entry.tiled);
                }
                if Self::SEGMENTS.looped.is_some() {
                    place.looped = segment(entry.looped);
                }
                if B::PLAN.split.is_some() {
                    let count = read(parts).max(1);
                    place.part =
                        Part { number: tile % count, count, slot: read(slots_end - slots) + tile / count * count };
                    tile /= count;
                }
                return Some((place, tile));
            }
            self.before.items = warp::last(items_end);
            if B::PLAN.split.is_some() {
                self.before.slots = warp::last(slots_end);
            }
            self.skip(&entry);
        }
        None
    }

    #[inline(always)]
    fn segments(&self) -> u32 {
        self.words[Self::SEGMENTS.number] as u32
    }

    /// Moves on past the segments of a warp's entries.
    #[inline(always)]
    fn skip(&mut self, entry: &Entry) {
        self.segment += warp::LANES;
        if Self::SEGMENTS.tiled.is_some() {
            self.before.tiled = warp::last(entry.tiled.start + entry.tiled.length);
        }
        if Self::SEGMENTS.looped.is_some() {
            self.before.looped = warp::last(entry.looped.start + entry.looped.length);
        }
    }

    #[inline(always)]
    fn entry(&self) -> Entry {
        let (words, number) = (self.words, self.segment + warp::lane());
        let exists = number < self.segments();
        // SAFETY: each of these tensors has an element for every segment, unless it is absent.
        let read = |word: usize| unsafe {
            read_index(select(words[word], [(number, words[word + 1])]), exists & (words[word] != 0))
        };
        let count = |cut: Option<(usize, usize)>| cut.map_or(0, |(_, word)| read(word).max(0).cast_unsigned());
        // Every read starts before the first sum waits for its own.
        let (tiled, looped) = (count(Self::SEGMENTS.tiled), count(Self::SEGMENTS.looped));
        let lengths = B::PLAN.split.and_then(|split| split.lengths).map(|word| (words[word] != 0, read(word)));
        let origins = B::PLAN.split.and_then(|split| split.origins).map(read);

        let tiled = self.segment_of(Self::SEGMENTS.tiled, self.before.tiled, tiled);
        let looped = self.segment_of(Self::SEGMENTS.looped, self.before.looped, looped);
        let tiles = if exists { Grid::<B>::new(words, tiled.length).tiles(B::GRID) } else { 0 };
        let Some(split) = B::PLAN.split else { return Entry { tiled, looped, tiles, loop_tiles: 0 } };
        let mut length = match Self::SEGMENTS.looped {
            Some((axis, _)) if axis == split.axis => looped.length,
            _ => words[split.axis] as u32,
        };
        if let Some((true, live)) = lengths {
            length = length.min(live.max(0).cast_unsigned());
        }
        if let Some(origin) = origins {
            length = length.min(tiled.length.saturating_add_signed(origin));
        }
        Entry { tiled, looped, tiles, loop_tiles: length.div_ceil(split.tile) }
    }

    /// This lane's segment of an axis, given where the warp's first one starts.
    #[inline(always)]
    fn segment_of(&self, cut: Option<(usize, usize)>, first: u32, count: u32) -> Segment {
        let Some((axis, _)) = cut else { return Segment::default() };
        let end = first.saturating_add(warp::prefix_sum(count)).min(self.words[axis] as u32);
        let start = warp::previous(end, first);
        Segment { start, length: end - start }
    }
}
