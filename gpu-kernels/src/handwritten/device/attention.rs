//! Causal flash attention, by persistent blocks that each take 128 queries of heads up to `2 R` wide.
//!
//! Warpgroup 0 copies; 1 and 2 each take 64 queries. As in FlashAttention-3, a warpgroup runs one step's softmax while
//! the step before multiplies its values, and the two take turns at the tensor cores.

use core::f32::consts::LOG2_E;

use super::geometry::attention::KEYS;
use super::geometry::pipeline::{BOX_COLUMNS, ROWS, SHARED_BYTES};
use super::pipeline::{Pipeline, Slot};
use super::staging::{self, Staging};
use super::wgmma::{self, Operand};
use super::{View, ptx, roles};

#[repr(C)]
pub struct Words {
    lengths: [u64; 5],
    out: View<4>,
    q: View<4>,
    k: View<4>,
    v: View<4>,
    past: View<1>,
    scale: u64,
}

// Shared memory: the queries' pipeline, the pipeline of keys and values, the output's boxes, and the pipelines'
// barriers.
const QUERY_BYTES: u32 = 32 * 1024;
const STAGING: u32 = 192 * 1024;
const BARRIERS: u32 = STAGING + staging::BYTES;
const _: () = assert!(BARRIERS + 16 * 12 <= SHARED_BYTES && ROWS == KEYS);

const BOX_BYTES: u32 = KEYS * 128;
/// The first of two named barriers, at which each warpgroup awaits its turn.
const TURN: u32 = 3;

struct Pipelines {
    queries: Pipeline,
    /// Holds tiles in the order of their use: keys 0, keys 1, values 0, keys 2, values 1, and so on.
    pairs: Pipeline,
}

struct Tile {
    batch: u32,
    head: u32,
    query: u32,
    past: i32,
    /// Keys from here on are seen by no query, and may hold NaN.
    end: u32,
    /// At least one, so that queries which see no key need no path of their own.
    steps: u32,
}

#[inline(always)]
pub unsafe fn run<const R: usize>(maps: [u64; 4], words: &Words) {
    let (shared, bytes) = (ptx::shared(), R as u32 / 32 * BOX_BYTES);
    let pipelines = Pipelines {
        queries: Pipeline::new(shared, shared + BARRIERS, QUERY_BYTES / bytes, bytes),
        pairs: Pipeline::new(shared + QUERY_BYTES, shared + BARRIERS + 32, (STAGING - QUERY_BYTES) / bytes, bytes),
    };
    roles::split(
        maps,
        pipelines,
        #[inline(always)]
        |pipelines| copy::<R>(pipelines, maps, words),
        #[inline(always)]
        |pipelines, group| compute::<R>(pipelines, group, maps[0], words),
    );
}

/// Visits this block's tiles. If there are more tiles than blocks, a block takes a head's longest with its shortest,
/// and so on inwards: every such pair is the same work, and the blocks at work share a few heads' keys in L2.
#[inline(always)]
unsafe fn for_each_tile(words: &Words, mut visit: impl FnMut(Tile)) {
    let [batches, heads, queries, _, keys] = words.lengths.map(|length| length as u32);
    let tiles = queries.div_ceil(ROWS);
    let paired = batches * heads * tiles > ptx::blocks();
    let units = if paired { tiles.div_ceil(2) } else { tiles };
    let (mut unit, mut second) = (ptx::block(), false);
    while unit < batches * heads * units {
        let (batch, head, short) = (unit / units / heads, unit / units % heads, unit % units);
        let long = tiles - 1 - short;
        let query = ROWS * if second { short } else { long };
        let past = ptx::load_32(words.past.at::<i32>([batch]), words.past.address != 0) as i32;
        let seen_before = |query: u32| past.saturating_add(query as i32).min(keys as i32).max(0) as u32;
        let steps = seen_before(queries.min(query + ROWS)).div_ceil(KEYS).max(1);
        visit(Tile { batch, head, query, past, end: seen_before(queries), steps });

        second = paired && !second && short < long;
        unit += if second { 0 } else { ptx::blocks() };
    }
}

#[inline(always)]
unsafe fn copy<const R: usize>(mut pipelines: Pipelines, [_, q, k, v]: [u64; 4], words: &Words) {
    for_each_tile(
        words,
        #[inline(always)]
        |tile| {
            let fetch = |Slot { buffer, full }, map, row| {
                for part in 0..R as u32 / 32 {
                    ptx::copy_in(
                        buffer + part * BOX_BYTES,
                        map,
                        &[part * BOX_COLUMNS, row, tile.head, tile.batch],
                        full,
                    );
                }
            };
            fetch(pipelines.pairs.reserve(), k, 0);
            fetch(pipelines.queries.reserve(), q, tile.query);
            for step in 1..=tile.steps {
                if step < tile.steps {
                    fetch(pipelines.pairs.reserve(), k, KEYS * step);
                }
                fetch(pipelines.pairs.reserve(), v, KEYS * (step - 1));
            }
        },
    );
}

#[inline(always)]
unsafe fn compute<const R: usize>(
    Pipelines { mut queries, mut pairs }: Pipelines,
    group: u32,
    out: u64,
    words: &Words,
) {
    let (thread, shape) = (ptx::thread() % 128, [words.lengths[2] as u32, words.lengths[3] as u32]);
    let mut staging = Staging::new(ptx::shared() + STAGING, group, out, words.out, shape);
    let mut scores = [0.0; 64];
    if group == 1 {
        ptx::barrier_arrive(TURN, 256);
    }
    for_each_tile(
        words,
        #[inline(always)]
        |tile| {
            let first_query = tile.query + 64 * group;
            let mut softmax = Softmax::new(&tile, first_query, f32::from_bits(words.scale as u32));
            let mut sums = [0.0; R];

            let (own, keys) = (queries.acquire(), pairs.acquire());
            let q = Operand::new(own.buffer + BOX_BYTES / 2 * group, 0);
            score::<R>(&mut scores, q, keys);
            wgmma::wait::<0>();
            wgmma::pin(&mut scores);
            pairs.release(keys, true);
            softmax.push(&mut scores, 0);
            let mut weights = pack(&scores);

            let mut next = pairs.acquire();
            for step in 1..tile.steps {
                let keys = next;
                ptx::barrier_sync(TURN + group, 256);
                score::<R>(&mut scores, q, keys);
                let values = pairs.acquire();
                weigh(&mut sums, &weights, values);
                ptx::barrier_arrive(TURN + 1 - group, 256);

                wgmma::wait::<1>();
                wgmma::pin(&mut scores);
                pairs.release(keys, true);
                let decay = softmax.push(&mut scores, KEYS * step);
                wgmma::pin(&mut scores);

                // Within one basic block, ptxas would lift the wait above the softmax. This loop ends the block.
                next = pairs.acquire();
                wgmma::wait::<0>();
                wgmma::pin(&mut sums);
                pairs.release(values, true);
                sums = core::array::from_fn(|index| sums[index] * decay[index / 2 % 2]);
                weights = pack(&scores);
            }
            queries.release(own, true);

            // A weight of zero does not cancel a NaN, so values past the end are cleared.
            let (values, live) = (next, tile.end - KEYS * (tile.steps - 1));
            if live < KEYS {
                for offset in (128 * live + 4 * thread..BOX_BYTES).step_by(512) {
                    (0..R as u32 / 32)
                        .for_each(|part| ptx::store_shared_32(values.buffer + part * BOX_BYTES + offset, 0, true));
                }
                ptx::fence_async_proxy();
                staging::group_sync(group);
            }
            weigh(&mut sums, &weights, values);
            let scale = softmax.finish();
            wgmma::wait::<0>();
            wgmma::pin(&mut sums);
            pairs.release(values, true);

            for part in 0..R / 32 {
                let values = core::array::from_fn(|index| sums[32 * part + index] * scale[index / 2 % 2]);
                staging.store([tile.batch, tile.head, first_query, BOX_COLUMNS * part as u32], values);
            }
        },
    );
    staging.finish();
}

/// Starts `scores = q keys^T`.
#[inline(always)]
unsafe fn score<const R: usize>(scores: &mut [f32; 64], q: Operand, keys: Slot) {
    wgmma::fence();
    for part in 0..R as u32 / 8 {
        let offset = part / 4 * BOX_BYTES + part % 4 * 32;
        wgmma::multiply(scores, q.offset(offset), Operand::new(keys.buffer, 0).offset(offset), part > 0);
    }
    wgmma::commit();
}

/// Starts `sums += weights values`.
#[inline(always)]
unsafe fn weigh<const R: usize>(sums: &mut [f32; R], weights: &[[u32; 4]; 8], values: Slot) {
    wgmma::pin(sums);
    wgmma::fence();
    for part in 0..8 {
        let values = Operand::new(values.buffer, BOX_BYTES).offset(16 * 128 * part as u32);
        wgmma::multiply_registers(sums, weights[part], values);
    }
    wgmma::commit();
}

#[inline(always)]
unsafe fn pack(scores: &[f32; 64]) -> [[u32; 4]; 8] {
    let pair = |index: usize| ptx::pack(scores[2 * index], scores[2 * index + 1]);
    core::array::from_fn(|part| core::array::from_fn(|index| pair(4 * part + index)))
}

/// The running softmax of a thread's two rows, in base 2. Four lanes share each row.
struct Softmax {
    scale: f32,
    /// The keys that every query of the warpgroup sees.
    seen_by_all: u32,
    /// The keys that each row sees.
    seen: [u32; 2],
    peak: [f32; 2],
    /// This lane's share.
    total: [f32; 2],
}

impl Softmax {
    #[inline(always)]
    unsafe fn new(tile: &Tile, first_query: u32, scale: f32) -> Self {
        let seen =
            |row: u32| tile.past.saturating_add((first_query + row + 1) as i32).min(tile.end as i32).max(0) as u32;
        let row = ptx::thread() % 128 / 32 * 16 + ptx::thread() % 32 / 4;
        let (seen_by_all, seen) = (seen(0), [seen(row), seen(row + 8)]);
        Self { scale: scale * LOG2_E, seen_by_all, seen, peak: [f32::NEG_INFINITY; 2], total: [0.0; 2] }
    }

    /// Turns the scores of the keys from `first_key` into weights, and returns each row's factor for its earlier sums.
    #[inline(always)]
    unsafe fn push(&mut self, scores: &mut [f32; 64], first_key: u32) -> [f32; 2] {
        if first_key + KEYS > self.seen_by_all {
            let limit = self.seen.map(|seen| seen as i32 - (first_key + 2 * (ptx::thread() % 4)) as i32);
            for (index, score) in scores.iter_mut().enumerate() {
                let seen = ((8 * (index / 4) + index % 2) as i32) < limit[index / 2 % 2];
                *score = if seen { *score } else { f32::NEG_INFINITY };
            }
        }
        let mut decay = [0.0; 2];
        for row in 0..2 {
            let indices = (0..32).map(|index| index / 2 * 4 + 2 * row + index % 2);
            let largest = indices.clone().fold(f32::NEG_INFINITY, |largest, index| largest.max(scores[index]));
            let peak = self.peak[row].max(ptx::across_lanes::<4>(largest, f32::max) * self.scale);
            let shift = if peak == f32::NEG_INFINITY { 0.0 } else { peak };
            decay[row] = ptx::exp2(self.peak[row] - shift);
            (self.peak[row], self.total[row]) = (peak, self.total[row] * decay[row]);
            for index in indices {
                scores[index] = ptx::exp2(core::f32::math::mul_add(scores[index], self.scale, -shift));
                self.total[row] += scores[index];
            }
        }
        decay
    }

    /// Each row's factor for its final sums.
    #[inline(always)]
    unsafe fn finish(self) -> [f32; 2] {
        let totals = [0, 1].map(|row| ptx::across_lanes::<4>(self.total[row], |a, b| a + b));
        totals.map(|total| if total == 0.0 { 0.0 } else { ptx::recip(total) })
    }
}
