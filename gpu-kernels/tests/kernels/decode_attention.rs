//! One new token of each sequence, over keys and values that lie in pages.

use gpu_kernels::{PAGE_SIZE, engine::decode_attention};
use test_rig::{Number, PageTable, Placement, Placement::Framed, exactly};
use tile_dsl::Float;
use tile_runtime::Result;

use crate::{
    layer_norm::EPSILON,
    rig::{Rig, describe},
    rms_norm,
    rotary::RotaryTables,
    scores::attend,
    step::integers,
};

const ROOM: usize = 10;

#[derive(Clone, Copy, Debug)]
struct Case<'a> {
    lengths: &'a [i32],
    /// H, G and D.
    sizes: [usize; 3],
    rotary: bool,
    normed: bool,
    /// Whether pages repeat and miss the pool.
    hostile: bool,
    /// Of `out`, the cache, and the new token.
    at: [Placement; 3],
}

impl Case<'_> {
    fn run<T: Number + Float>(self, rig: &mut Rig) -> Result<()> {
        let (case, Self { lengths, at, .. }) = (describe!("decode_attention {} {self:?}", T::TYPE), self);
        let ([heads, group, width], batch) = (self.sizes, lengths.len());
        let slots = (batch * ROOM + 1) * PAGE_SIZE;
        let mut table = PageTable::shuffled(&mut rig.random, [batch, ROOM], PAGE_SIZE, slots);
        if self.hostile {
            table.corrupt(&mut rig.random);
        }
        let live = |sequence: usize| (lengths[sequence].max(0) as usize).min(table.capacity());
        let mut cached = || {
            let mut values = rig.normal(&[heads, slots, width], 0.0, 1.0);
            table.poison(&mut values, width, live);
            rig.input::<T>(&[heads, slots, width], at[1], &values)
        };
        let (keys, values, shape) = (cached()?, cached()?, [batch, heads, group, width]);
        let (q, new) = (rig.noise::<T>(&shape, at[2], 1.0)?, [batch, heads, width]);
        let (k, v, rope) = (
            rig.noise(&new, at[2], 1.0)?,
            rig.noise(&new, at[2], 1.0)?,
            RotaryTables::new(rig, [batch, width], at[2])?,
        );
        let (mut out, scale) = (rig.output::<T>(&shape, at[0])?, 2.0 / (width as f32).sqrt());
        let gains = rig.noise::<f32>(&[2, width], at[2], 1.0)?;
        decode_attention(
            &rig.device,
            &mut out.tensor,
            &q.tensor,
            &k.tensor,
            &v.tensor,
            &keys.tensor,
            &values.tensor,
            &rig.device.tensor(&table.shape, &table.entries)?,
            &integers(rig, lengths)?,
            self.normed.then_some(&gains.tensor),
            EPSILON,
            self.rotary.then_some(&rope.0[0].tensor),
            self.rotary.then_some(&rope.0[1].tensor),
            scale,
        )?;

        let zeros = vec![0.0; width];
        out.check(&case, |row| {
            let (new, sequence) = (row / group, row / group / heads);
            let [query, key]: [Vec<f64>; 2] = [(q.row(row), 0), (k.row(new), 1)].map(|(head, kind)| {
                let head = if self.normed { rms_norm::reference(head, gains.row(kind)) } else { exactly(head) };
                let head = if self.rotary { rope.turn(&head, sequence) } else { head };
                head.iter().map(|bound| bound.value).collect()
            });
            let seen = (0..live(sequence)).map(|index| match table.slot(sequence, index) {
                Some(slot) => (keys.row(new % heads * slots + slot), values.row(new % heads * slots + slot)),
                None => (&zeros[..], &zeros[..]),
            });
            attend::<T>(&query, &Vec::from_iter(seen.chain([(&key[..], v.row(new))])), scale)
        })
    }
}

const PLAIN: Case =
    Case { lengths: &[0, 69, 300], sizes: [2, 3, 24], rotary: true, normed: false, hostile: false, at: [Framed; 3] };

pub fn edges<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let lengths = &[0, 1, 31, 32, 33, 63, 64, 65, 143, 144, 145, 287, 288, 289, 577, 640];
    for (sizes, rotary) in [([2, 1, 64], false), ([1, 3, 64], true), ([1, 2, 128], true), ([1, 2, 256], true)] {
        Case { lengths, sizes, rotary, ..PLAIN }.run::<T>(rig)?;
    }
    for normed in [false, true] {
        [2, 16, 30, 66, 80, 130]
            .into_iter()
            .try_for_each(|width| Case { sizes: [2, 2, width], normed, ..PLAIN }.run::<T>(rig))?;
    }
    Ok(())
}

pub fn hostile_tables<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let case = Case { lengths: &[-1, i32::MIN, 641, i32::MAX, 200, 500], hostile: true, ..PLAIN };
    [16, 72].into_iter().try_for_each(|width| Case { sizes: [1, 2, width], ..case }.run::<T>(rig))
}

pub fn views<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for width in [24, 72] {
        Placement::mixes().try_for_each(|at| {
            Case { lengths: &[0, 69], sizes: [1, 2, width], at, normed: width > 64, ..PLAIN }.run::<T>(rig)
        })?;
    }
    Ok(())
}
