//! The method of timing. The peers receive the same [`Method`] and follow it.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tile_runtime::Device;

use crate::case::{Cost, Pass, Work};

/// Launch the work `launches` times in one graph, replay it once to warm up, pause, then time `replays` replays.
#[derive(Clone, Copy, Serialize)]
pub struct Method {
    /// Copies of the inputs and the output, which the launches take in turn.
    pub sets: usize,
    pub launches: usize,
    pub replays: usize,
    /// Lets the chip cool, so that no side pays in clock speed for the side before it.
    pub pause_ms: u64,
}

/// Three times Hopper's largest L2 cache.
const ROTATED_BYTES: usize = 180 << 20;
/// A graph does about this much of one or the other. That takes a few milliseconds: long beside the cost of starting
/// it, and too short for the chip to reach its power limit, where the clock wanders.
const GRAPH: Cost = Cost { bytes: 4 << 30, flops: 3 << 40 };

impl Method {
    pub fn new(device: &Device, work: &Work) -> Self {
        let pause_ms = 100;
        if !device.is_gpu() {
            let decodes = matches!(work, Work::Model(model) if model.kind == Pass::Decode);
            return Self { sets: 1, launches: if decodes { 8 } else { 1 }, replays: 5, pause_ms };
        }
        let (sets, launches) = match work {
            Work::Model(model) => (1, if model.kind == Pass::Prefill { 2 } else { 8 }),
            Work::FirstToken(_) => (1, 1),
            Work::Kernel(kernel) => {
                let Cost { bytes, flops } = kernel.cost();
                let launches = (GRAPH.bytes / bytes).min(GRAPH.flops / flops.max(1)).clamp(1, 100);
                let sets = ROTATED_BYTES.div_ceil(bytes);
                (sets, launches.next_multiple_of(sets))
            }
        };
        Self { sets, launches, replays: 9, pause_ms }
    }

    /// Times `replay`, which returns how long its `self.launches` launches took.
    pub fn time(&self, mut replay: impl FnMut() -> Result<Duration>) -> Result<Timing> {
        replay()?;
        std::thread::sleep(Duration::from_millis(self.pause_ms));
        let micros = (0..self.replays).map(|_| Ok(replay()?.as_secs_f64() * 1e6 / self.launches as f64));
        Ok(Timing::of(micros.collect::<Result<_>>()?))
    }
}

/// The time of one launch.
#[derive(Clone, Copy)]
pub struct Timing {
    pub median_us: f64,
    /// Half the interquartile range, as a share of the median.
    pub spread: f64,
}

impl Timing {
    /// Summarises one or more times.
    pub fn of(mut micros: Vec<f64>) -> Self {
        micros.sort_by(f64::total_cmp);
        let quartile = |index: usize| micros[(micros.len() - 1) * index / 4];
        Self { median_us: quartile(2), spread: (quartile(3) - quartile(1)) / 2.0 / quartile(2) }
    }
}
