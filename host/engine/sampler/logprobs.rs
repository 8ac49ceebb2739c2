//! How likely tokens were to the model itself, before any option changed its logits.

use gpu_kernels::engine::top_losses;
use gpu_kernels::{GROUP_WIDTH, cross_entropy};
use tile_runtime::{Device, Pending, Result, Tensor};

use super::scores::Adjustments;
use super::{Logits, Scores};

/// The most alternatives that come with a token.
pub const MOST_TOP: usize = 20;

/// A token's natural log-probability, before any penalty, bias, constraint, temperature or cut.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Logprob {
    /// The token's id.
    pub token: u32,
    /// Its log-probability.
    pub logprob: f32,
    /// The likeliest tokens in its place, each with its log-probability, the likeliest first.
    pub top: Vec<(u32, f32)>,
}

/// Negative log-probabilities on the device: a token's, and a row of the likeliest tokens'.
pub struct Losses {
    device: Device,
    losses: Tensor<f32>,
    top_losses: Tensor<f32>,
    top_tokens: Tensor<i32>,
}

/// The same on their way to the host.
pub struct PendingLosses {
    losses: Pending<f32>,
    top: Option<(Pending<i32>, Pending<f32>)>,
}

/// The same once they have come.
pub struct ReadLosses {
    losses: Vec<f32>,
    top: Vec<(i32, f32)>,
}

impl Losses {
    pub fn new(device: &Device, count: usize) -> Result<Self> {
        let (top_losses, top_tokens) = (device.zeros(&[count, MOST_TOP])?, device.zeros(&[count, MOST_TOP])?);
        Ok(Self { device: device.clone(), losses: device.zeros(&[count])?, top_losses, top_tokens })
    }

    /// Launches the loss of each row's target, for the places from `first` on. Given `scores` to work in, it also lists
    /// the likeliest tokens.
    pub fn measure(&self, first: usize, logits: &Logits, targets: &Tensor<i32>, scores: Option<&Scores>) -> Result<()> {
        let (places, live) = (first..first + logits.capacity(), &logits.live()?);
        let losses = &mut self.losses.slice(0, places.clone())?;
        cross_entropy(&self.device, losses, live, targets)?;
        let Some(scores) = scores else { return Ok(()) };
        scores.adjust(logits, Adjustments::default())?;
        let (best, tokens) = scores.shortlist(places.len(), MOST_TOP.min(logits.padded_width() / GROUP_WIDTH))?;
        let (listed, top) = (&mut self.top_losses.slice(0, places.clone())?, &mut self.top_tokens.slice(0, places)?);
        top_losses(&self.device, listed, top, &best, &tokens, live, targets, losses, MOST_TOP as i32)
    }

    pub fn read(&self, count: usize, with_top: bool) -> Result<PendingLosses> {
        let top = || -> Result<_> {
            let tokens = self.top_tokens.slice(0, 0..count)?.to_vec_later()?;
            Ok((tokens, self.top_losses.slice(0, 0..count)?.to_vec_later()?))
        };
        Ok(PendingLosses {
            losses: self.losses.slice(0, 0..count)?.to_vec_later()?,
            top: with_top.then(top).transpose()?,
        })
    }
}

impl PendingLosses {
    pub fn wait(self) -> Result<ReadLosses> {
        let top = match self.top {
            Some((tokens, losses)) => tokens.wait()?.into_iter().zip(losses.wait()?).collect(),
            None => Vec::new(),
        };
        Ok(ReadLosses { losses: self.losses.wait()?, top })
    }
}

impl ReadLosses {
    /// The log-probability of the `token` at a `place`, with up to `top` alternatives.
    pub fn logprob(&self, place: usize, token: i32, top: usize) -> Logprob {
        let listed = self.top.iter().skip(place * MOST_TOP).take(top.min(MOST_TOP));
        let top = listed.map_while(|&(token, loss)| Some((token.try_into().ok()?, negated(loss)))).collect();
        Logprob { token: token.cast_unsigned(), logprob: negated(self.losses[place]), top }
    }
}

/// Rounding can put a certain token's loss just under 0. NaN stays NaN.
fn negated(loss: f32) -> f32 {
    if loss <= 0.0 && loss.is_finite() { 0.0 } else { -loss }
}
