//! A session as generation drives it: a slot at a time, and long prompts in chunks.

use tile_runtime::Graph;

use super::session::RELEASED;
use super::{Session, Transformer};
use crate::error::{Error, Result};
use crate::network::{Network, Slots};
use crate::weights::Weight;

/// The most tokens that one pass takes. It is enough to fill the tensor cores, and bounds the scratch.
const CHUNK: usize = 1024;

impl<T: Weight> Network for Transformer<T> {
    fn vocabulary(&self) -> usize {
        self.shape.vocabulary
    }

    fn context(&self) -> usize {
        self.shape.context
    }

    fn cache_bytes_per_token(&self) -> usize {
        self.layers.len() * 2 * self.shape.key_width() * size_of::<T>()
    }

    fn slots(&self, batch: usize, capacity: usize) -> Result<Box<dyn Slots>> {
        Ok(Box::new(Session::with_rows(self, batch, capacity.min(CHUNK), capacity)?))
    }
}

impl<T: Weight> Slots for Session<T> {
    fn prefill_slot(&mut self, slot: usize, tokens: &[u32], cached: usize, _seed: u64) -> Result<()> {
        self.check_fits(tokens.len())?;
        if cached >= tokens.len() {
            return Err(Error::Shape(format!("{cached} cached tokens leave none of {} to run", tokens.len())));
        }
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
        Ok(self.logits.to_vec()?)
    }
}

fn signed(tokens: &[u32]) -> Vec<i32> {
    tokens.iter().map(|token| token.cast_signed()).collect()
}
