//! The threads that work through a list together, a lane for each entry. On the CPU there is one.

pub(crate) const LANES: u32 = 1;

#[inline(always)]
pub(crate) fn lane() -> u32 {
    0
}

#[inline(always)]
pub(crate) fn read(word: u32, _lane: u32) -> u32 {
    word
}

#[inline(always)]
pub(crate) fn last(word: u32) -> u32 {
    word
}

#[inline(always)]
pub(crate) fn previous(_word: u32, before_first: u32) -> u32 {
    before_first
}

#[inline(always)]
pub(crate) fn prefix_sum(word: u32) -> u32 {
    word
}

#[inline(always)]
pub(crate) fn first(holds: bool) -> Option<u32> {
    holds.then_some(0)
}
