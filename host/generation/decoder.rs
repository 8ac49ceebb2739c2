//! Draws a sequence's tokens from the device a burst at a time, and keeps a GPU busy while the host handles them.

use std::collections::VecDeque;

use tile_runtime::Graph;

use super::Options;
use crate::error::Result;
use crate::model::Model;
use crate::network::Slots;

pub(crate) struct Decoder {
    slots: Box<dyn Slots>,
    /// Recorded behind the first prefill, which a GPU runs meanwhile.
    burst: Option<Graph>,
    /// Picks read from the device and not yet used.
    ready: VecDeque<i32>,
    in_flight: bool,
}

impl Decoder {
    /// Makes room for one sequence of up to `capacity` tokens.
    pub fn new(model: &Model, options: &Options, capacity: usize) -> Result<Self> {
        let mut slots = model.network.slots(1, capacity)?;
        slots.set_sampling(options.sampling)?;
        Ok(Self { slots, burst: None, ready: VecDeque::new(), in_flight: false })
    }

    /// Runs `prompt`, but for its first `cached` tokens, and waits for the first pick.
    pub(super) fn prefill(&mut self, model: &Model, prompt: &[u32], cached: usize, seed: u64) -> Result<()> {
        self.slots.prefill_slot(0, prompt, cached, seed)?;
        self.burst()?;
        (self.ready, self.in_flight) = (self.slots.latest_tokens()?.into(), false);
        model.finite_logits(&*self.slots, 0).map(drop)
    }

    /// The next of `wanted` picks. It stays the next until [`advance`](Self::advance), so a bad one fails every time.
    pub(super) fn peek(&mut self, model: &Model, wanted: usize) -> Result<i32> {
        if self.ready.is_empty() {
            self.launch()?;
            (self.ready, self.in_flight) = (self.slots.tokens()?.into(), false);
        }
        let goes_on = |&pick: &i32| u32::try_from(pick).is_ok_and(|token| !model.end_tokens.contains(&token));
        // A CPU replays on the caller's time, so running ahead would only delay the text.
        if model.device.is_gpu() && self.ready.len() < wanted && self.ready.iter().all(goes_on) {
            self.launch()?;
        }
        Ok(self.ready[0])
    }

    pub(super) fn advance(&mut self) {
        self.ready.pop_front();
    }

    fn launch(&mut self) -> Result<()> {
        if !self.in_flight {
            self.burst()?.replay()?;
            self.in_flight = true;
        }
        Ok(())
    }

    fn burst(&mut self) -> Result<&Graph> {
        let burst = match self.burst.take() {
            Some(burst) => burst,
            None => self.slots.capture_burst()?,
        };
        Ok(self.burst.insert(burst))
    }
}
