//! A warp that works through a list together, a lane for each entry. All its lanes must make the same calls.

use super::ptx::{self, sync};

pub(crate) const LANES: u32 = 32;

#[inline(always)]
pub(crate) fn lane() -> u32 {
    ptx::thread() % LANES
}

#[inline(always)]
pub(crate) fn read(word: u32, lane: u32) -> u32 {
    sync::read_lane(word, lane)
}

#[inline(always)]
pub(crate) fn last(word: u32) -> u32 {
    read(word, LANES - 1)
}

/// The word of the lane before this one.
#[inline(always)]
pub(crate) fn previous(word: u32, before_first: u32) -> u32 {
    let previous = read(word, lane().wrapping_sub(1));
    if lane() == 0 { before_first } else { previous }
}

/// The sum of this lane's word and those before it. It saturates.
#[inline(always)]
pub(crate) fn prefix_sum(mut word: u32) -> u32 {
    for step in 0..LANES.ilog2() {
        let earlier = read(word, lane().wrapping_sub(1 << step));
        word = word.saturating_add(if lane() >= 1 << step { earlier } else { 0 });
    }
    word
}

/// The first lane in which something holds.
#[inline(always)]
pub(crate) fn first(holds: bool) -> Option<u32> {
    let first = sync::minimum(if holds { lane() } else { LANES });
    (first < LANES).then_some(first)
}
