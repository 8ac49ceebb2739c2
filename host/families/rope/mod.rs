//! Rotary positions: how fast each pair of a head's columns turns with the position.

mod keys;

use std::f32::consts::TAU;

pub(super) use keys::RopeKeys;

/// One way of turning heads.
#[derive(Clone)]
pub(crate) struct Rope {
    /// Each pair's angle for one position, in radians. A head's columns after these pairs do not turn.
    pub frequencies: Vec<f32>,
    /// What the cosines and the sines are multiplied by.
    pub magnitude: f32,
    /// How the frequencies change in a long sequence, if they do.
    pub stretched: Option<Stretched>,
    /// The longest sequence that its scaling is meant for, or 0 if it names none.
    pub context: usize,
}

/// Past the original length, a pair's frequency is `frequency * (1 + growth * (length / original - 1)) ^ power`.
#[derive(Clone)]
pub(crate) struct Stretched {
    pub stretch: Stretch,
    pub growth: f32,
    /// Each pair's frequency and power.
    pub pairs: Vec<(f32, f32)>,
}

/// How a model's frequencies depend on a length: that of the whole prompt, and then that up to each new token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    /// Up to this length they are the same.
    pub original: usize,
    /// Whether each longer length has its own. Otherwise they all share one set.
    pub is_gradual: bool,
    /// Whether a sequence that passes the original length is run again from its start, as if it were all prompt.
    pub restarts: bool,
}

impl Stretch {
    /// The same number for lengths that have the same frequencies.
    pub(crate) fn class(self, length: usize) -> usize {
        length.clamp(self.original, if self.is_gradual { usize::MAX } else { self.original + 1 })
    }
}

impl Rope {
    /// The periods of so many `columns` are the powers of `theta`.
    pub fn new(theta: f32, columns: usize) -> Self {
        let frequencies = (0..columns).step_by(2).map(|column| theta.powf(column as f32 / columns as f32).recip());
        Self { frequencies: frequencies.collect(), magnitude: 1.0, stretched: None, context: 0 }
    }

    /// Slows each pair by up to `factor`. `kept` gives, from its number and its turns in `original` positions, how much
    /// of its own frequency it keeps: from 0 to 1.
    fn slowed(mut self, factor: f32, original: usize, kept: impl Fn(f32, f32) -> f32) -> Self {
        for (pair, frequency) in self.frequencies.iter_mut().enumerate() {
            let kept = kept(pair as f32, original as f32 * *frequency / TAU).clamp(0.0, 1.0);
            *frequency = (1.0 - kept) * *frequency / factor + kept * *frequency;
        }
        self
    }
}
