//! Picks the kernels for a projection. One short row is bound by latency, and all else goes to the tensor cores.

use std::ops::Range;

use gpu_kernels::engine::{Gating, gated, norm_gated};
use gpu_kernels::{Epilogue, MATVEC_MAX, NORM_MATVEC_MAX, matvec, norm_matvec};
use tile_dsl::Element;
use tile_runtime::{Result, Tensor};

use super::band::{Band, Matrix, Workspace, halves, halves_of_scales, with_tensor};
use super::norm::Norm;
use super::{Activations, Half};
use crate::checkpoint::weights::Weight;

/// A linear layer over activations of `T`.
#[derive(Clone)]
pub(super) struct Projection<T: Half> {
    /// One below another. There are several only where a checkpoint quantises the parts in different ways.
    pub bands: Vec<Band<T>>,
}

impl<T: Half> Projection<T> {
    pub fn new(bands: Vec<Band<T>>, bias: Option<Tensor<f32>>) -> Result<Self> {
        let own = |outputs| bias.as_ref().map(|bias| bias.slice(0, outputs)).transpose();
        let unbiased = Self { bands };
        let bands = unbiased.places().map(|(band, outputs)| Ok(Band { bias: own(outputs)?, ..band.clone() }));
        Ok(Self { bands: bands.collect::<Result<_>>()? })
    }

    /// Each band, with its outputs.
    fn places(&self) -> impl Iterator<Item = (&Band<T>, Range<usize>)> {
        self.bands.iter().scan(0, |end, band| {
            *end += band.outputs();
            Some((band, *end - band.outputs()..*end))
        })
    }

    pub fn bytes(&self) -> usize {
        self.bands.iter().map(|band| band.outputs() * band.row_bytes).sum()
    }

    /// The projection that computes only these outputs.
    pub fn outputs(&self, range: Range<usize>) -> Result<Self> {
        let within = self.places().filter(|(_, own)| own.start < range.end && range.start < own.end);
        let bands = within
            .map(|(band, own)| band.slice(range.start.saturating_sub(own.start)..range.end.min(own.end) - own.start));
        Ok(Self { bands: bands.collect::<Result<_>>()? })
    }

    /// The band, if there is just one and `x` is one row that is no longer than a kernel for such takes.
    fn for_one_row<E: Element>(&self, x: &Tensor<E>, longest: usize) -> Option<&Band<T>> {
        matches!((x.shape(), self.bands.len()), (&[1, inputs], 1) if inputs <= longest).then(|| &self.bands[0])
    }

    /// Projects `x` into the residual stream or the logits.
    pub fn apply(&self, on: &Workspace<T>, y: &mut Tensor<f32>, x: &Tensor<T>, epilogue: Epilogue) -> Result<()> {
        if let Some(Band { matrix, scales, bias, .. }) = self.for_one_row(x, MATVEC_MAX) {
            let (scales, bias) = (scales.as_ref(), bias.as_ref());
            with_tensor!(matrix, |w| return matvec(&on.device, y, x, w, scales, bias, epilogue), |_| {});
        }
        self.linear(on, y, x, epilogue)
    }

    /// Normalises the residual stream `x` and projects it. `normed` is scratch, for when these take two kernels.
    pub fn apply_normed(
        &self,
        on @ Workspace { device, .. }: &Workspace<T>,
        y: &mut Tensor<T>,
        x: &Tensor<f32>,
        norm: &Norm,
        normed: &mut Tensor<T>,
        epilogue: Epilogue,
    ) -> Result<()> {
        if let Some(Band { matrix, scales, bias, .. }) = self.for_one_row(x, NORM_MATVEC_MAX) {
            let (gain, shift, epsilon, scales, bias) =
                (&norm.gain, norm.bias.as_ref(), norm.epsilon, scales.as_ref(), bias.as_ref());
            with_tensor!(
                matrix,
                |w| return norm_matvec(device, y, x, gain, shift, epsilon, w, scales, bias, epilogue),
                |_| {}
            );
        }
        norm.apply(device, normed, x)?;
        self.linear(on, y, normed, epilogue)
    }

    /// Takes the residual stream to `a.hidden`, through an RMSNorm, this projection and its gates.
    pub fn apply_gated(&self, a: &mut Activations<T>, norm: &Norm, gating: Gating) -> Result<()> {
        let device = &a.workspace.device;
        if let Some(Band { matrix, scales, bias: None, .. }) = self.for_one_row(&a.x, NORM_MATVEC_MAX) {
            let [gate_scales, up_scales] = halves_of_scales(scales.as_ref())?;
            let (y, gate_scales, up_scales) = (&mut a.hidden, gate_scales.as_ref(), up_scales.as_ref());
            with_tensor!(
                matrix,
                |w| {
                    let (gate, up) = halves(w, 0)?;
                    return norm_gated(
                        device,
                        y,
                        &a.x,
                        &norm.gain,
                        norm.epsilon,
                        &gate,
                        gate_scales,
                        &up,
                        up_scales,
                        gating,
                    );
                },
                |_| {}
            );
        }
        if let [band] = &self.bands[..]
            && device.is_hopper()
            && band.fuses_gates(&a.normed)
        {
            norm.apply(device, &mut a.normed, &a.x)?;
            return band.linear_gated(device, &mut a.hidden, &a.normed, gating);
        }
        self.apply_normed(&a.workspace, &mut a.gated, &a.x, norm, &mut a.normed, Epilogue::Store)?;
        let (gate, up) = halves(&a.gated, 1)?;
        gated(device, &mut a.hidden, &gate, &up, gating)
    }

    /// Projects any number of rows.
    pub fn linear<Y: Weight>(
        &self,
        on: &Workspace<T>,
        y: &mut Tensor<Y>,
        x: &Tensor<T>,
        epilogue: Epilogue,
    ) -> Result<()> {
        match &self.bands[..] {
            [band] => band.linear(on, y, x, epilogue),
            _ => self.places().try_for_each(|(band, outputs)| band.linear(on, &mut y.slice(1, outputs)?, x, epilogue)),
        }
    }
}
