//! Causal attention over sequences that lie end to end, whose keys and values lie in pages.

use gpu_kernels::{PAGE_SIZE, engine::windowed_attention, paged_attention};
use rand::Rng;
use test_rig::{Array, Number, PageTable, Placement, Placement::Framed, exactly, hostile_counts, segment_of, segments};
use tile_dsl::Float;
use tile_runtime::{Error, Result};

use crate::{
    rig::{Rig, describe},
    scores::{HEAD_SIZES, Scores, attend},
};

/// Prompts, later chunks of them, steps and an empty sequence: each one's queries, and the tokens before them.
const MIXED: [(i32, i32); 8] = [(67, 0), (1, 63), (1, 64), (0, 100), (19, 120), (1, 0), (1, 255), (5, 190)];

#[derive(Clone, Copy, Debug)]
struct Case<'a> {
    /// Each one's count of queries, and its past.
    sequences: &'a [(i32, i32)],
    /// H, G and D.
    sizes: [usize; 3],
    /// The length of Q.
    queries: usize,
    /// The pages in a row of the table.
    room: usize,
    /// Whether pages repeat and miss the pool, which then ends within one.
    hostile: bool,
    /// If it has one, the kernel is `windowed_attention`.
    window: Option<i32>,
    scores: Scores,
    /// Of `out`, `q`, `k` and `v`.
    placements: [Placement; 4],
}

impl<'a> Case<'a> {
    /// With a few queries that belong to no sequence.
    fn new(sequences: &'a [(i32, i32)], sizes: [usize; 3], room: usize) -> Self {
        let queries = sequences.iter().map(|&(count, _)| count.max(0) as usize).sum::<usize>() + 3;
        let (hostile, window, scores, placements) = (false, None, Scores::Random, [Framed; 4]);
        Self { sequences, sizes, queries, room, hostile, window, scores, placements }
    }

    /// The number of keys that a sequence's query sees.
    fn seen(&self, sequence: usize, query: usize) -> usize {
        (query + 1).saturating_add_signed(self.sequences[sequence].1 as isize).min(self.room * PAGE_SIZE)
    }

    /// The first of those that is in its window.
    fn first_seen(&self, sequence: usize, query: usize) -> usize {
        let end = query as i64 + 1 + i64::from(self.sequences[sequence].1);
        self.window.map_or(0, |window| (end - i64::from(window.max(0))).max(0) as usize)
    }

    fn run<T: Number + Float>(self, rig: &mut Rig) -> Result<()> {
        self.repeat::<T>(rig, 0)
    }

    /// Checks one launch, and wants the same bits from so many more, of which every other one is replayed.
    fn repeat<T: Number + Float>(self, rig: &mut Rig, repeats: usize) -> Result<()> {
        let case = describe!("paged_attention {} {self:?}", T::TYPE);
        let Self { sizes: [heads, group, head_size], queries, room, scores, .. } = self;
        let (counts, past): (Vec<_>, Vec<_>) = self.sequences.iter().copied().unzip();
        let (batch, segments) = (counts.len(), segments(&counts, queries));
        let slots = (batch * room + 2) * PAGE_SIZE - if self.hostile { 27 } else { 0 };
        let mut table = PageTable::shuffled(&mut rig.random, [batch, room], PAGE_SIZE, slots);
        if self.hostile {
            table.corrupt(&mut rig.random);
        }

        let (shape, pool) = ([heads, queries, group, head_size], [heads, slots, head_size]);
        let (mut q, mut k, mut v) = (scores.queries(rig, &shape), scores.keys(rig, &pool), rig.normal(&pool, 0.0, 1.0));
        let live =
            |sequence: usize| segments[sequence].len().checked_sub(1).map_or(0, |last| self.seen(sequence, last));
        table.poison(&mut k, head_size, live);
        table.poison(&mut v, head_size, live);
        // Whole pages before the window are not read.
        for sequence in (0..batch).filter(|_| !self.hostile) {
            let unread = (self.first_seen(sequence, 0) / PAGE_SIZE).min(room) * PAGE_SIZE;
            for slot in (0..unread).filter_map(|index| table.slot(sequence, index)) {
                (0..heads).for_each(|head| v[(head * slots + slot) * head_size..][..head_size].fill(f64::NAN));
            }
        }
        let used = segments.last().map_or(0, |last| last.end) * group * head_size;
        q.chunks_mut((queries * group * head_size).max(1)).for_each(|head| head[used..].fill(f64::NAN));
        let [out_at, q_at, k_at, v_at] = self.placements;
        let (q, k, v) = (rig.input::<T>(&shape, q_at, &q)?, rig.input(&pool, k_at, &k)?, rig.input(&pool, v_at, &v)?);
        let (device, scale) = (&rig.device, scores.scale(head_size));
        let (counts, past) = (device.tensor(&[batch], &counts)?, device.tensor(&[batch], &past)?);
        let pages = device.tensor(&table.shape, &table.entries)?;
        let output = || rig.state::<T>(&shape, out_at, &vec![-T::MARKER; q.values.len()]);
        let launch = |out: &mut Array<T>| {
            let (out, q, k, v) = (&mut out.tensor, &q.tensor, &k.tensor, &v.tensor);
            match self.window {
                None => paged_attention(device, out, q, k, v, &counts, &pages, &past, scale),
                Some(window) => windowed_attention(device, out, q, k, v, &counts, &pages, &past, window, scale),
            }
        };
        let mut out = output()?;
        launch(&mut out)?;
        let zeros = vec![0.0; head_size];
        out.check(&case, |row| {
            let (head, query) = (row / (queries * group), row / group % queries);
            let Some(sequence) = segment_of(&segments, query) else { return exactly(out.row(row)) };
            let cached = |index| match table.slot(sequence, index) {
                Some(slot) => (k.row(head * slots + slot), v.row(head * slots + slot)),
                None => (&zeros[..], &zeros[..]),
            };
            let own = query - segments[sequence].start;
            let seen = self.first_seen(sequence, own)..self.seen(sequence, own);
            attend::<T>(q.row(row), &Vec::from_iter(seen.map(cached)), scale)
        })?;

        let first = Array::snapshot(&out.tensor)?;
        for repeat in 0..repeats {
            let mut again = output()?;
            if repeat % 2 == 0 {
                launch(&mut again)?
            } else {
                device.capture(|| launch(&mut again))?.replay()?
            }
            again.check(&format!("{case}, repeat {repeat}"), |row| exactly(first.row(row)))?;
        }
        Ok(())
    }
}

pub fn mixed_batches<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for head_size in [64, 128] {
        [1, 3, 4, 7].into_iter().try_for_each(|group| Case::new(&MIXED, [2, group, head_size], 4).run::<T>(rig))?;
    }
    Ok(())
}

pub fn edges<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for length in [1, 21, 22, 63, 64, 65, 127, 128, 129, 257] {
        Case::new(&[(length, 0), (1, length - 1)], [1, 3, 16], 5).run::<T>(rig)?;
    }
    for group in [0, 2, 8, 32, 33, 64] {
        Case::new(&[(3, 70), (1, 5)], [2, group, 24], 2).run::<T>(rig)?;
    }
    // No sequences, no heads, no queries, and no room for keys.
    Case::new(&[], [2, 3, 16], 2).run::<T>(rig)?;
    Case::new(&MIXED, [0, 3, 16], 4).run::<T>(rig)?;
    Case { queries: 0, ..Case::new(&MIXED, [2, 3, 16], 4) }.run::<T>(rig)?;
    Case::new(&MIXED, [2, 3, 16], 0).run::<T>(rig)
}

pub fn head_sizes<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    HEAD_SIZES
        .into_iter()
        .try_for_each(|head_size| Case::new(&[(23, 50), (1, 140)], [2, 3, head_size], 3).run::<T>(rig))
}

/// Queries before the first key, and past the last that the table has room for, up to the highest position.
pub fn extreme_pasts<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let sequences =
        [(70, -1), (70, -66), (3, -1000), (3, i32::MIN), (20, 120), (3, 1 << 30), (1, i32::MAX), (3, i32::MAX - 2)];
    [[1, 1, 16], [2, 3, 16], [1, 4, 72]].into_iter().try_for_each(|sizes| Case::new(&sequences, sizes, 2).run::<T>(rig))
}

/// A GPU reads counts 32 at a time.
pub fn hostile_tables<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for (batch, room) in [(1, 9), (2, 12), (5, 7), (9, 5), (32, 2), (33, 3), (65, 2), (70, 1)] {
        for head_size in [16, 72] {
            let (queries, group) = (rig.random.random_range(1..150), [1, 3, 4, 7][rig.random.random_range(0..4)]);
            let counts = hostile_counts(&mut rig.random, batch, queries).into_iter();
            let pasts = -20..(room * PAGE_SIZE) as i32;
            let sequences = Vec::from_iter(counts.map(|count| (count, rig.random.random_range(pasts.clone()))));
            Case { queries, hostile: true, ..Case::new(&sequences, [1, group, head_size], room) }.run::<T>(rig)?;
        }
    }
    Ok(())
}

/// A GPU shares each long context among blocks. The last case's first queries see nothing of the later shares.
pub fn long_contexts<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for head_size in [16, 72] {
        Case::new(&[(1, 8200)], [1, 4, head_size], 130).run::<T>(rig)?;
        let uneven = Case::new(&[(1, 2047), (1, 3), (0, 900), (2, 1300)], [1, 7, head_size], 33);
        uneven.run::<T>(rig)?;
        Case { hostile: true, ..uneven }.run::<T>(rig)?;
        Case::new(&[(600, -30)], [1, 1, head_size], 10).run::<T>(rig)?;
    }
    Ok(())
}

/// Windows that end within a tile, at its edge and beyond the context, over prompts, steps and shared contexts.
pub fn windows<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for (turn, window) in [1, 2, 31, 64, 65, 129, 200, i32::MAX, 0, -5].into_iter().enumerate() {
        for head_size in [16, 72, 256] {
            let (sizes, window) = ([1, [1, 3, 4][turn % 3], head_size], Some(window));
            Case { window, ..Case::new(&MIXED, sizes, 4) }.run::<T>(rig)?;
            Case { window, hostile: turn % 2 == 1, ..Case::new(&[(270, 41), (70, -66)], sizes, 5) }.run::<T>(rig)?;
        }
    }
    for head_size in [64, 128, 136] {
        let long = Case::new(&[(1, 4100), (2, 1300), (1, 3)], [2, 2, head_size], 65);
        [700, 4000].into_iter().try_for_each(|window| Case { window: Some(window), ..long }.run::<T>(rig))?;
    }
    Ok(())
}

pub fn negative_scores<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    Case { scores: Scores::VeryNegative, ..Case::new(&[(67, 37), (1, 1500)], [1, 3, 16], 24) }.run::<T>(rig)
}

pub fn views<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let case = Case::new(&[(23, 0), (1, 70)], [2, 3, 24], 2);
    Placement::mixes().try_for_each(|placements| Case { placements, ..case }.run::<T>(rig))
}

pub fn refuses_long_heads_and_groups<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for sizes in [[1, 1, 129], [1, 129, 16]] {
        let refusal = Case::new(&[(2, 0)], sizes, 1).run::<T>(rig);
        assert!(matches!(refusal, Err(Error::TileTooSmall { length: 129, .. })), "{refusal:?}");
    }
    Ok(())
}

pub fn repeats_bit_for_bit<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for head_size in [64, 128] {
        Case::new(&[(1, 3000), (2, 700)], [1, 4, head_size], 47).repeat::<T>(rig, 6)?;
        Case::new(&MIXED, [1, 3, head_size], 4).repeat::<T>(rig, 2)?;
    }
    Ok(())
}

/// A step at a model's size, and grids in which each block takes several tiles.
pub fn large_batches<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let steps = Vec::from_iter((0..100).map(|_| (1, rig.random.random_range(0..192))));
    for head_size in [64, 128] {
        Case::new(&[(1, 32_767)], [2, 4, head_size], 512).run::<T>(rig)?;
        Case::new(&steps, [4, 7, head_size], 3).run::<T>(rig)?;
        Case::new(&[(150, 0), (1, 180), (131, 60), (170, 0)], [8, 7, head_size], 3).run::<T>(rig)?;
    }
    Ok(())
}
