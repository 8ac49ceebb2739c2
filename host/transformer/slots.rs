//! A session as generation drives it: a slot at a time, and long prompts in chunks.

use gpu_kernels::cross_entropy;
use tile_runtime::Graph;

use super::session::RELEASED;
use super::{Session, Transformer};
use crate::dtype::Half;
use crate::error::{Error, Result};
use crate::network::{Network, Slots, SparseRule};
use crate::sampling::Sampling;

/// The most tokens that one pass takes. It is enough to fill the tensor cores, and bounds the scratch.
pub(super) const CHUNK: usize = 1024;
/// The most tokens whose logits are held at once while scoring.
const SCORED_ROWS: usize = 256;

impl<T: Half> Network for Transformer<T> {
    fn vocabulary(&self) -> usize {
        self.shape.vocabulary
    }

    fn context(&self) -> usize {
        self.shape.context
    }

    fn cache_bytes_per_token(&self) -> usize {
        self.layers.len() * 2 * self.shape.key_width() * size_of::<T>()
    }

    fn pack_sparse(&mut self, rule: SparseRule, spare_bytes: usize) -> Result<()> {
        self.pack_layers(rule, spare_bytes)
    }

    fn slots(&self, batch: usize, capacity: usize) -> Result<Box<dyn Slots>> {
        Ok(Box::new(Session::with_rows(self, batch, capacity.min(CHUNK), capacity)?))
    }
}

impl<T: Half> Slots for Session<T> {
    fn set_sampling(&mut self, sampling: Sampling) -> Result<()> {
        self.sampler.configure(sampling)
    }

    fn prefill_slot(&mut self, slot: usize, tokens: &[u32], cached: usize, seed: u64) -> Result<()> {
        self.check_fits(tokens.len())?;
        if cached >= tokens.len() {
            return Err(Error::Shape(format!("{cached} cached tokens leave none of {} to run", tokens.len())));
        }
        self.sampler.reset(slot, tokens, seed)?;
        let (tokens, rows) = (signed(tokens), self.prompt_rows());
        for start in (cached..tokens.len()).step_by(rows) {
            let end = tokens.len().min(start + rows);
            self.write_prompt(slot..slot + 1, start, &tokens[start..end])?;
            if end < tokens.len() { self.fill_caches().map(drop)? } else { self.prefill()? }
        }
        Ok(())
    }

    fn release(&mut self, slot: usize) -> Result<()> {
        Ok(self.position.slice(0, slot..slot + 1)?.write(&[RELEASED])?)
    }

    fn burst_steps(&self) -> usize {
        self.picks.shape()[0] / self.batch()
    }

    fn capture_burst(&mut self) -> Result<Graph> {
        self.model.device.clone().capture(|| self.burst())
    }

    fn tokens(&self) -> Result<Vec<i32>> {
        Ok(self.picks.to_vec()?)
    }

    fn latest_tokens(&self) -> Result<Vec<i32>> {
        Ok(self.picked(self.burst_steps() - 1)?.to_vec()?)
    }

    fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.sampler.logits()?.to_vec()?)
    }

    fn score(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        let (tokens, count) = (signed(tokens), tokens.len().saturating_sub(1));
        if count == 0 {
            return Ok(Vec::new());
        }
        self.check_fits(count)?;
        let (device, rows) = (self.model.device.clone(), self.prompt_rows().min(SCORED_ROWS).min(count));
        let (targets, losses) = (device.tensor(&[count], &tokens[1..])?, device.zeros(&[count])?);
        let scratch = device.zeros::<f32>(&[rows, self.model.shape.vocabulary])?;
        for start in (0..count).step_by(rows) {
            let span = start..count.min(start + rows);
            let mut logits = scratch.slice(0, 0..span.len())?;
            self.write_prompt(0..1, start, &tokens[span.clone()])?;
            self.forward(&mut logits)?;
            cross_entropy(&device, &mut losses.slice(0, span.clone())?, &logits, &targets.slice(0, span)?)?;
        }
        self.release(0)?;
        Ok(losses.to_vec()?)
    }
}

fn signed(tokens: &[u32]) -> Vec<i32> {
    tokens.iter().map(|token| token.cast_signed()).collect()
}
