//! The counts that cut an axis into segments, and what they mean.

use std::ops::Range;

use rand::{Rng, rngs::StdRng, seq::IndexedRandom};

/// Counts for an axis of `length`. They fill it, fall short or pass its end, and some are zero, negative or huge.
pub fn hostile_counts(random: &mut StdRng, segments: usize, length: usize) -> Vec<i32> {
    let total = [length, length, length * 2 / 3, length * 3 / 2][random.random_range(0..4)];
    let mut counts = vec![0; segments];
    let filled = Vec::from_iter((0..segments).filter(|&segment| segment + 1 == segments || random.random_bool(0.7)));
    let mut ends = Vec::from_iter((1..filled.len()).map(|_| random.random_range(0..=total)).chain([0, total]));
    ends.sort_unstable();
    for (&segment, ends) in filled.iter().zip(ends.windows(2)) {
        counts[segment] = (ends[1] - ends[0]) as i32;
    }
    for count in counts.iter_mut().filter(|count| **count == 0) {
        *count = *[0, 0, -1, -70, i32::MIN].choose(random).unwrap_or(&0);
    }
    if random.random_bool(0.25) {
        // Three of these wrap a sum of 32 bits round to a small number.
        counts.iter_mut().skip(segments * 3 / 4).take(3).for_each(|count| *count = i32::MAX);
    }
    counts
}

/// The part of an axis of `length` that each count gets.
pub fn segments(counts: &[i32], length: usize) -> Vec<Range<usize>> {
    let mut end = 0;
    let next = |&count: &i32| {
        let start = end;
        end = length.min(start + count.max(0) as usize);
        start..end
    };
    counts.iter().map(next).collect()
}

/// The number of the segment that holds `index`, if any.
pub fn segment_of(segments: &[Range<usize>], index: usize) -> Option<usize> {
    segments.iter().position(|segment| segment.contains(&index))
}
