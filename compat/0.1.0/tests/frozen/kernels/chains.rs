//! Launches that depend on each other, issued directly or replayed, with overlap on or off.

use crate::test_rig::{Placement::Alone, index_of};
use gpu_kernels::{
    Epilogue::{Add, Gelu, Store},
    argmax, attention, cached_attention, embedding, gelu, layer_norm, linear, matvec, norm_matvec,
};
use tile_dsl::f16;
use tile_runtime::{Device, Result, Tensor};

use super::{
    layer::Layer,
    layer_norm::EPSILON,
    rig::{Rig, describe},
};

#[derive(Clone, Copy, Debug)]
struct Mode {
    graph: bool,
    overlap: bool,
}

/// The first is the plainest, and the others must match it.
const MODES: [Mode; 4] = [
    Mode { graph: false, overlap: false },
    Mode { graph: false, overlap: true },
    Mode { graph: true, overlap: false },
    Mode { graph: true, overlap: true },
];

impl Mode {
    fn repeat(self, device: &Device, times: usize, mut launches: impl FnMut() -> Result<()>) -> Result<()> {
        device.set_overlap(self.overlap);
        if !self.graph {
            return (0..times).try_for_each(|_| launches());
        }
        let graph = device.capture(launches)?;
        (0..times).try_for_each(|_| graph.replay())
    }
}

/// Runs `chain` in each mode, and wants the same finite bits from all.
fn check_repeats(name: &str, chain: impl Fn(Mode) -> Result<Tensor<f32>>) -> Result<()> {
    let mut first = None;
    for mode in MODES {
        let case = describe!("{name} {mode:?}");
        let result = chain(mode)?;
        let (got, shape) = (result.to_vec()?, result.shape());
        let wanted = first.get_or_insert_with(|| got.clone());
        assert!(got.iter().any(|&value| value != 0.0), "{case}: nothing was written");
        for (place, (got, wanted)) in got.iter().zip(wanted).enumerate() {
            let same = got.is_finite() && got.to_bits() == wanted.to_bits();
            assert!(same, "{case}: at {:?} of {shape:?}, got {got}, wanted {wanted}", index_of(place, shape));
        }
    }
    Ok(())
}

const BATCH: usize = 2;
const HEADS: usize = 3;
const HEAD_SIZE: usize = 16;
const WIDTH: usize = HEADS * HEAD_SIZE;

/// One layer of a transformer so small that many of its launches are in flight at once.
struct Weights {
    norm: Tensor<f32>,
    qkv: Tensor<f16>,
    up: Tensor<f16>,
    down: Tensor<f16>,
}

impl Weights {
    fn new(rig: &mut Rig) -> Result<Self> {
        Ok(Self {
            norm: rig.noise(&[WIDTH], Alone, 1.0)?.tensor,
            qkv: rig.noise(&[3 * WIDTH, WIDTH], Alone, 0.15)?.tensor,
            up: rig.noise(&[WIDTH, WIDTH], Alone, 0.15)?.tensor,
            down: rig.noise(&[WIDTH, WIDTH], Alone, 0.15)?.tensor,
        })
    }
}

/// Splits the last axis of a projection into queries, keys and values, each with an axis of heads.
fn split_heads(qkv: &Tensor<f16>) -> Result<[Tensor<f16>; 3]> {
    let last = qkv.shape().len() - 1;
    let part = |index| qkv.split(last, [3, WIDTH])?.select(last, index)?.split(last, [HEADS, HEAD_SIZE]);
    Ok([part(0)?, part(1)?, part(2)?])
}

/// The token, the position and the cache stay on the device, so a slip at any step reaches the last.
pub fn decode_repeats_bit_for_bit(rig: &mut Rig) -> Result<()> {
    rig.isolate()?;
    let (steps, vocabulary) = (if rig.device.is_gpu() { 1000 } else { 100 }, 131);
    let Weights { norm, qkv: project, up, down } = Weights::new(rig)?;
    let by_token = rig.noise::<f16>(&[vocabulary, WIDTH], Alone, 0.2)?.tensor;
    let by_position = rig.noise::<f16>(&[steps + 1, WIDTH], Alone, 1.0)?.tensor;
    let device = &rig.device;
    check_repeats("decode", |mode| {
        let (mut tokens, mut position) = (device.tensor(&[BATCH], &[5, 7])?, device.tensor(&[BATCH], &[0, 1])?);
        let cache = || device.zeros::<f16>(&[BATCH, HEADS, steps + 1, HEAD_SIZE]);
        let (mut keys, mut values, mut qkv) = (cache()?, cache()?, device.zeros(&[BATCH, 3 * WIDTH])?);
        let (mut x, mut hidden) = (device.zeros::<f32>(&[BATCH, WIDTH])?, device.zeros::<f16>(&[BATCH, WIDTH])?);
        let (mut logits, [q, k, v]) = (device.zeros::<f32>(&[BATCH, vocabulary])?, split_heads(&qkv)?);
        let (mut rows, ids) = (x.split(0, [BATCH, 1])?, tokens.split(0, [BATCH, 1])?);
        let mut heads = hidden.split(1, [HEADS, HEAD_SIZE])?;
        mode.repeat(device, steps, || {
            embedding(device, &mut rows, &ids, &by_token, Some(&by_position), &position)?;
            norm_matvec(device, &mut qkv, &x, &norm, Some(&norm), EPSILON, &project, None, None, Store)?;
            cached_attention(device, &mut heads, &mut keys, &mut values, &q, &k, &v, &position, 0.25)?;
            matvec(device, &mut x, &hidden, &down, None, Some(&norm), Add)?;
            norm_matvec(device, &mut hidden, &x, &norm, Some(&norm), EPSILON, &up, None, Some(&norm), Gelu)?;
            matvec(device, &mut x, &hidden, &down, None, None, Add)?;
            layer_norm(device, &mut hidden, &x, &norm, &norm, EPSILON)?;
            matvec(device, &mut logits, &hidden, &by_token, None, None, Store)?;
            argmax(device, &mut tokens, &logits, Some(&mut position), 1)
        })?;
        assert_eq!(position.to_vec()?, [steps as i32, steps as i32 + 1], "{mode:?}");
        Ok(logits)
    })
}

pub fn prefill_repeats_bit_for_bit(rig: &mut Rig) -> Result<()> {
    rig.isolate()?;
    let (layers, length) = if rig.device.is_gpu() { (100, 389) } else { (5, 67) };
    let Weights { norm, qkv: project, up, down } = Weights::new(rig)?;
    let start = rig.noise::<f32>(&[BATCH * length, WIDTH], Alone, 1.0)?.tensor.to_vec()?;
    let device = &rig.device;
    check_repeats("prefill", |mode| {
        let mut x = device.tensor(&[BATCH * length, WIDTH], &start)?;
        let (mut normed, mut hidden) = (device.zeros::<f16>(x.shape())?, device.zeros::<f16>(x.shape())?);
        let mut qkv = device.zeros::<f16>(&[BATCH * length, 3 * WIDTH])?;
        let by_head = |rows: &Tensor<f16>| rows.split(0, [BATCH, length])?.permute(&[0, 2, 1, 3]);
        let [q, k, v] = split_heads(&qkv)?;
        let (q, k, v) = (by_head(&q)?, by_head(&k)?, by_head(&v)?);
        let mut heads = by_head(&hidden.split(1, [HEADS, HEAD_SIZE])?)?;
        mode.repeat(device, layers, || {
            layer_norm(device, &mut normed, &x, &norm, &norm, EPSILON)?;
            linear(device, &mut qkv, &normed, &project, None, None, Store)?;
            attention(device, &mut heads, &q, &k, &v, None, 0.25)?;
            linear(device, &mut x, &hidden, &down, None, Some(&norm), Add)?;
            layer_norm(device, &mut normed, &x, &norm, &norm, EPSILON)?;
            linear(device, &mut hidden, &normed, &up, None, Some(&norm), Gelu)?;
            linear(device, &mut x, &hidden, &down, None, None, Add)
        })?;
        Ok(x)
    })
}

/// A product fetches its weights before earlier launches end. These start as NaN, so fetching too soon shows.
pub fn weights_written_by_an_earlier_launch(rig: &mut Rig) -> Result<()> {
    rig.isolate()?;
    let (n, k) = (if rig.device.is_gpu() { 1031 } else { 67 }, 768);
    let (x, source) = (rig.noise::<f16>(&[2, k], Alone, 1.0)?, rig.noise::<f16>(&[n, k], Alone, 0.1)?);
    let (device, mut scratch) = (&rig.device, rig.device.zeros::<f16>(&[2, k])?);
    for (mode, between) in MODES.into_iter().flat_map(|mode| [(mode, 0), (mode, 1), (mode, 3)]) {
        for tensor_cores in [false, true] {
            let case = describe!("weights written {between} launches before, {mode:?}, tensor cores {tensor_cores}");
            let mut w = device.tensor(&[n, k], &vec![f16::NAN; n * k])?;
            let mut y = rig.output::<f32>(&[2, n], Alone)?;
            mode.repeat(device, 1, || {
                gelu(device, &mut scratch, &x.tensor)?;
                gelu(device, &mut w, &source.tensor)?;
                (0..between).try_for_each(|_| gelu(device, &mut scratch, &x.tensor))?;
                if tensor_cores {
                    linear(device, &mut y.tensor, &x.tensor, &w, None, None, Store)
                } else {
                    matvec(device, &mut y.tensor, &x.tensor, &w, None, None, Store)
                }
            })?;
            assert!(w.to_vec()?.iter().all(|weight| weight.is_finite()), "{case}: the weights were not written");
            let layer = Layer::of(y, &w)?;
            layer.y.check(&case, |row| layer.reference(device, row, x.row(row), &[]))?;
        }
    }
    Ok(())
}
