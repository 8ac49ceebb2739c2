//! Causal attention: query `i` takes a softmax-weighted mean of values `0..=past + i`.

use test_rig::{Number, Placement, Placement::Framed};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::{Error, Result};

use crate::{
    rig::{Rig, describe, launch},
    scores::{HEAD_SIZES, Scores, attend, poison},
};

#[derive(Clone, Copy, Debug)]
struct Case<'a> {
    /// B, H, Q, S and D.
    sizes: [usize; 5],
    past: Option<&'a [i32]>,
    scores: Scores,
    /// Of `out`, `q`, `k` and `v`.
    placements: [Placement; 4],
}

impl<'a> Case<'a> {
    fn new(sizes: [usize; 5]) -> Self {
        Self { sizes, past: None, scores: Scores::Random, placements: [Framed; 4] }
    }

    fn after(self, past: &'a [i32]) -> Self {
        Self { past: Some(past), ..self }
    }

    /// The number of keys that a query sees.
    fn seen(&self, batch: usize, query: usize) -> usize {
        let past = self.past.map_or(0, |past| past[batch]);
        (query + 1).saturating_add_signed(past as isize).min(self.sizes[3])
    }

    fn run<T: Number + Float>(self, rig: &mut Rig) -> Result<()> {
        let case = describe!("attention {} {self:?}", T::TYPE);
        let [batch, heads, queries, capacity, head_size] = self.sizes;
        let (shape, cache) = ([batch, heads, queries, head_size], [batch, heads, capacity, head_size]);
        let [out_at, q_at, k_at, v_at] = self.placements;
        let (q, mut k, mut v) =
            (self.scores.queries(rig, &shape), self.scores.keys(rig, &cache), rig.normal(&cache, 0.0, 1.0));
        for values in [&mut k, &mut v] {
            poison(values, cache, |batch| self.seen(batch, queries.saturating_sub(1)));
        }
        let (q, k, v) = (rig.input::<T>(&shape, q_at, &q)?, rig.input(&cache, k_at, &k)?, rig.input(&cache, v_at, &v)?);
        let past = self.past.map(|past| rig.device.tensor(&[batch], past)).transpose()?;
        let (mut out, scale) = (rig.output::<T>(&shape, out_at)?, self.scores.scale(head_size));
        let launched = launch!(rig, attention, out.tensor, [q.tensor, k.tensor, v.tensor], past.as_ref(), scale);

        if rig.twins && !self.placements.iter().all(|placement| placement.is_aligned()) {
            assert!(matches!(launched, Err(Error::Misaligned { .. })), "{case}: got {launched:?}, wanted a refusal");
            return out.check_unchanged(&case);
        }
        launched?;
        // A prime under every tile's height, so that the sample reaches each place in a tile, and each tile.
        let every = if self.sizes.iter().product::<usize>() > 1 << 28 { 31 } else { 1 };
        out.check_sample(&case, every, &|row| {
            let (head, query) = (row / queries, row % queries);
            let keys = head * capacity..head * capacity + self.seen(head / heads, query);
            attend::<T>(q.row(row), &keys.map(|key| (k.row(key), v.row(key))).collect::<Vec<_>>(), scale)
        })
    }

    fn run_all_types(self, rig: &mut Rig) -> Result<()> {
        self.run::<f16>(rig)?;
        self.run::<bf16>(rig)
    }
}

pub fn attention_edges(rig: &mut Rig) -> Result<()> {
    for length in [0, 1, 2, 17, 63, 64, 65, 127, 128, 129, 191, 192, 193, 257, 389] {
        Case::new([1, 2, length, length, 64]).run_all_types(rig)?;
    }
    // No batch, no heads, no keys, fewer keys than queries, and more.
    let sizes = [[0, 2, 5, 5, 16], [2, 0, 5, 5, 16], [1, 2, 5, 0, 16], [2, 3, 131, 67, 16], [2, 3, 67, 300, 16]];
    sizes.into_iter().try_for_each(|sizes| Case::new(sizes).run_all_types(rig))
}

pub fn attention_head_sizes(rig: &mut Rig) -> Result<()> {
    HEAD_SIZES.into_iter().try_for_each(|head_size| Case::new([2, 2, 131, 131, head_size]).run_all_types(rig))
}

pub fn attention_on_a_cache(rig: &mut Rig) -> Result<()> {
    for head_size in [16, 64, 128] {
        for queries in [1, 5, 67, 130] {
            Case::new([6, 2, queries, 400, head_size]).after(&[0, 1, 63, 128, 251, 270]).run_all_types(rig)?;
        }
    }
    // Queries that run past the end of the cache.
    Case::new([2, 2, 20, 70, 64]).after(&[60, 200]).run_all_types(rig)
}

pub fn attention_masked_rows(rig: &mut Rig) -> Result<()> {
    Case::new([5, 2, 200, 200, 64]).after(&[-1, -64, -131, -200, -1000]).run_all_types(rig)
}

pub fn attention_negative_scores(rig: &mut Rig) -> Result<()> {
    Case { scores: Scores::VeryNegative, ..Case::new([2, 2, 131, 200, 16]).after(&[0, 37]) }.run_all_types(rig)
}

pub fn attention_views(rig: &mut Rig) -> Result<()> {
    let case = Case::new([2, 3, 37, 70, 24]).after(&[0, 30]);
    Placement::mixes().try_for_each(|placements| Case { placements, ..case }.run_all_types(rig))
}

pub fn attention_refuses_long_heads(rig: &mut Rig) -> Result<()> {
    let refusal = Case::new([1, 1, 2, 2, 129]).run::<f16>(rig);
    assert!(matches!(refusal, Err(Error::TileTooSmall { length: 129, largest: 128, .. })), "{refusal:?}");
    Ok(())
}

/// Grids in which each block takes several tiles.
pub fn attention_large_tiles(rig: &mut Rig) -> Result<()> {
    Case { placements: [Placement::Interleaved; 4], ..Case::new([8, 12, 1024, 1024, 64]) }.run::<f16>(rig)?;
    Case::new([1, 12, 1024, 1024, 64]).run::<bf16>(rig)?;
    Case::new([2, 16, 1031, 1031, 128]).run::<bf16>(rig)?;
    Case::new([40, 8, 131, 131, 32]).run::<f16>(rig)
}

pub fn attention_large_on_a_cache(rig: &mut Rig) -> Result<()> {
    let past = [0, 500, -300, 129, 1, -600, 383, 64];
    Case::new([8, 12, 521, 1024, 64]).after(&past).run::<bf16>(rig)?;
    Case::new([8, 5, 521, 1024, 128]).after(&past).run::<f16>(rig)
}

pub fn attention_in_groups(rig: &mut Rig) -> Result<()> {
    for [group, queries, head_size] in [[3, 67, 64], [2, 1, 16], [4, 130, 128]] {
        let (case, past, heads) = (describe!("attention of {queries} queries in groups of {group}"), [0, 41], 3);
        let (shape, cache) = ([group, past.len(), heads, queries, head_size], [past.len(), heads, 171, head_size]);
        let (q, k, v) =
            (rig.noise::<f16>(&shape, Framed, 1.0)?, rig.noise(&cache, Framed, 1.0)?, rig.noise(&cache, Framed, 1.0)?);
        let (mut out, origins) = (rig.output::<f16>(&shape, Framed)?, rig.device.tensor(&[past.len()], &past)?);
        let scale = Scores::Random.scale(head_size);
        gpu_kernels::attention(&rig.device, &mut out.tensor, &q.tensor, &k.tensor, &v.tensor, Some(&origins), scale)?;
        out.check(&case, |row| {
            let head = row / queries % (past.len() * heads);
            let keys = (head * cache[2]..).take(past[head / heads] as usize + row % queries + 1);
            attend::<f16>(q.row(row), &keys.map(|key| (k.row(key), v.row(key))).collect::<Vec<_>>(), scale)
        })?;
    }
    Ok(())
}
