//! Draws a sequence's tokens from the device a burst at a time, and keeps a GPU busy while the host handles them.

use std::collections::VecDeque;

use tile_runtime::Graph;

use crate::error::{Error, Result};
use crate::model::Model;
use crate::network::Slots;

pub(super) struct Decoder {
    sequence: Box<dyn Slots>,
    burst: Graph,
    /// Tokens read from the device and not yet handed out.
    ready: VecDeque<i32>,
    /// How many more to hand out.
    budget: usize,
    end_tokens: Vec<u32>,
    /// A CPU replays on the caller's time, so running ahead would only delay the text.
    runs_ahead: bool,
    in_flight: bool,
}

impl Decoder {
    /// Runs `prompt` and waits for the first of up to `budget` tokens.
    pub fn start(model: &Model, prompt: &[u32], budget: usize) -> Result<Self> {
        let mut sequence = model.network.slots(1, prompt.len() + budget)?;
        sequence.prefill_slot(0, prompt, 0, 0)?;
        let burst = sequence.capture_burst()?;
        let ready = sequence.latest_tokens()?.into();
        let (end_tokens, runs_ahead) = (model.end_tokens.clone(), model.device.is_gpu());
        Ok(Self { sequence, burst, ready, budget, end_tokens, runs_ahead, in_flight: false })
    }

    /// The next token, until the budget is spent.
    pub fn next_token(&mut self) -> Result<Option<u32>> {
        if self.budget == 0 {
            return Ok(None);
        }
        if self.ready.is_empty() {
            self.launch()?;
            self.ready = self.sequence.tokens()?.into();
            self.in_flight = false;
        }
        if self.runs_ahead && self.needs_another_burst() {
            self.launch()?;
        }
        // A bad token stays in the queue, so that asking again gives the same error.
        let token = u32::try_from(self.ready[0]).map_err(|_| Error::NotFinite)?;
        self.ready.pop_front();
        self.budget -= 1;
        Ok(Some(token))
    }

    fn launch(&mut self) -> Result<()> {
        if !self.in_flight {
            self.burst.replay()?;
            self.in_flight = true;
        }
        Ok(())
    }

    fn needs_another_burst(&self) -> bool {
        let goes_on = |&token: &i32| u32::try_from(token).is_ok_and(|token| !self.end_tokens.contains(&token));
        self.ready.len() < self.budget && self.ready.iter().all(goes_on)
    }
}
