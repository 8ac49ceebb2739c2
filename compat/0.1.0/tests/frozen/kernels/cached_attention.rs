//! One new query attends to a cache and to its own key and value, which then join the cache.

use crate::test_rig::{Number, Placement, Placement::Framed, exactly};
use rand::Rng;
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use super::{
    rig::{Rig, describe},
    scores::{HEAD_SIZES, Scores, attend, poison},
};

#[derive(Clone, Copy, Debug)]
struct Case<'a> {
    /// One for each batch row.
    lengths: &'a [usize],
    /// H, S and D.
    sizes: [usize; 3],
    scores: Scores,
    /// Of `out`, the caches, and the new vectors and lengths.
    placements: [Placement; 3],
}

impl<'a> Case<'a> {
    fn new(lengths: &'a [usize], sizes: [usize; 3]) -> Self {
        Self { lengths, sizes, scores: Scores::Random, placements: [Framed; 3] }
    }

    fn run<T: Number + Float>(self, rig: &mut Rig) -> Result<()> {
        let case = describe!("cached_attention {} {self:?}", T::TYPE);
        let Self { lengths, sizes: [heads, capacity, head_size], scores, placements: [out_at, cache_at, new_at] } =
            self;
        let (shape, cache) = ([lengths.len(), heads, head_size], [lengths.len(), heads, capacity, head_size]);
        let (mut keys, mut values) = (scores.keys(rig, &cache), rig.normal(&cache, 0.0, 1.0));
        poison(&mut keys, cache, |batch| lengths[batch]);
        poison(&mut values, cache, |batch| lengths[batch]);
        let (mut keys, mut values) = (rig.state::<T>(&cache, cache_at, &keys)?, rig.state(&cache, cache_at, &values)?);
        let (q, k) = (scores.queries(rig, &shape), scores.keys(rig, &shape));
        let (q, k, v) =
            (rig.input(&shape, new_at, &q)?, rig.input(&shape, new_at, &k)?, rig.noise(&shape, new_at, 1.0)?);
        let length = rig.input::<i32>(&shape[..1], new_at, &lengths.iter().map(|&n| n as f64).collect::<Vec<_>>())?;
        let (mut out, scale) = (rig.output::<T>(&shape, out_at)?, scores.scale(head_size));
        gpu_kernels::cached_attention(
            &rig.device,
            &mut out.tensor,
            &mut keys.tensor,
            &mut values.tensor,
            &q.tensor,
            &k.tensor,
            &v.tensor,
            &length.tensor,
            scale,
        )?;

        out.check(&case, |head| {
            let cached = head * capacity..head * capacity + lengths[head / heads].min(capacity);
            let seen = cached.map(|key| (keys.row(key), values.row(key))).chain([(k.row(head), v.row(head))]);
            attend::<T>(q.row(head), &seen.collect::<Vec<_>>(), scale)
        })?;
        for (name, cache, new) in [("keys", &keys, &k), ("values", &values, &v)] {
            cache.check(&format!("{case}, {name}"), |row| {
                let (head, index) = (row / capacity, row % capacity);
                let wanted = if index == lengths[head / heads] { new.row(head) } else { cache.row(row) };
                exactly(wanted)
            })?;
        }
        Ok(())
    }

    fn run_all_types(self, rig: &mut Rig) -> Result<()> {
        self.run::<f16>(rig)?;
        self.run::<bf16>(rig)
    }
}

pub fn cached_attention_edges(rig: &mut Rig) -> Result<()> {
    let lengths = [0, 1, 2, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 511, 513, 1023];
    Case::new(&lengths, [2, 1024, 64]).run_all_types(rig)?;
    Case::new(&[257], [12, 300, 64]).run_all_types(rig)?;
    Case::new(&[], [2, 8, 64]).run_all_types(rig)?;
    Case::new(&[3], [0, 8, 64]).run_all_types(rig)
}

pub fn cached_attention_head_sizes(rig: &mut Rig) -> Result<()> {
    HEAD_SIZES.into_iter().try_for_each(|head_size| Case::new(&[0, 5, 263], [3, 270, head_size]).run_all_types(rig))
}

pub fn cached_attention_full_cache(rig: &mut Rig) -> Result<()> {
    for capacity in [1, 37, 256] {
        Case::new(&[capacity - 1, capacity, capacity + 1, 1 << 30], [2, capacity, 64]).run_all_types(rig)?;
    }
    Case::new(&[0, 1], [2, 0, 64]).run_all_types(rig)
}

pub fn cached_attention_negative_scores(rig: &mut Rig) -> Result<()> {
    Case { scores: Scores::VeryNegative, ..Case::new(&[0, 5, 263], [3, 270, 16]) }.run_all_types(rig)
}

pub fn cached_attention_views(rig: &mut Rig) -> Result<()> {
    let case = Case::new(&[0, 69, 33], [3, 70, 24]);
    Placement::mixes().try_for_each(|placements| Case { placements, ..case }.run_all_types(rig))?;
    Case { placements: [Placement::Shifted; 3], ..Case::new(&[67], [2, 70, 128]) }.run_all_types(rig)
}

pub fn cached_attention_large_batch(rig: &mut Rig) -> Result<()> {
    let lengths: Vec<_> = (0..64).map(|_| rig.random.random_range(0..140)).collect();
    Case { placements: [Placement::Alone; 3], ..Case::new(&lengths, [12, 140, 64]) }.run_all_types(rig)
}
