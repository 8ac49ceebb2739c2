//! From the top layer's outputs to the losses of the tokens that follow, with few rows of logits at a time.

use gpu_kernels::cross_entropy;
use tile_runtime::{Pending, Result, Tensor};

use crate::model::{Activations, Half, Transformer};

/// The most tokens whose logits are held at once.
const ROWS: usize = 256;

pub(super) struct Scorer {
    logits: Tensor<f32>,
    targets: Tensor<i32>,
    losses: Tensor<f32>,
}

impl Scorer {
    /// Room for up to so many `tokens` at a time.
    pub fn new<T: Half>(Transformer { device, shape, .. }: &Transformer<T>, tokens: usize) -> Result<Self> {
        let logits = device.zeros(&[ROWS.min(tokens), shape.vocabulary])?;
        Ok(Self { logits, targets: device.zeros(&[tokens])?, losses: device.zeros(&[tokens])? })
    }

    /// Launches the losses of `targets`, each of which follows a row of `a`.
    pub fn score<T: Half>(&self, model: &Transformer<T>, a: &Activations<T>, targets: &[i32]) -> Result<Pending<f32>> {
        self.targets.slice(0, 0..targets.len())?.write(targets)?;
        for start in (0..targets.len()).step_by(ROWS) {
            let rows = start..targets.len().min(start + ROWS);
            let (logits, losses) =
                (&mut self.logits.slice(0, 0..rows.len())?, &mut self.losses.slice(0, rows.clone())?);
            model.logits_as(logits, &mut a.rows(rows.clone())?)?;
            cross_entropy(&model.device, losses, logits, &self.targets.slice(0, rows)?)?;
        }
        self.losses.slice(0, 0..targets.len())?.to_vec_later()
    }
}
