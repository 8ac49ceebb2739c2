//! The method of timing. The peers receive the same [`Method`] and follow it.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use tile_runtime::{Device, Graph};

use crate::cost::Cost;
use crate::work::{Pass, Work};

/// Does some work that has been checked, [`Method::launches`] times, and says how long that took.
pub type Replay = Box<dyn FnMut() -> Result<Duration>>;

pub fn replay_of(graph: Graph) -> Replay {
    Box::new(move || Ok(graph.time()?))
}

/// Launch the work `launches` times in one graph, replay it once to warm up, pause, then time `replays` replays.
#[derive(Clone, Copy, Serialize)]
pub struct Method {
    /// Copies of the inputs and the output, which the launches take in turn.
    pub sets: usize,
    pub launches: usize,
    /// The decode steps that an engine takes in a replay. Their time is scaled to that of so many `launches`.
    pub steps: usize,
    pub replays: usize,
    /// Lets the chip cool, so that no side pays in clock speed for the side before it.
    pub pause_ms: u64,
    /// Whether a case and its baseline take turns, replay by replay, so that other programs slow both alike. On a GPU
    /// they do not: twice the replays without a pause would reach the power limit.
    #[serde(skip)]
    alternates: bool,
}

/// Three times Hopper's largest L2 cache.
const ROTATED_BYTES: usize = 180 << 20;
/// For work that is judged by its bandwidth alone. Even a cache that chose what to keep could serve only 6% of this.
const STREAMED_BYTES: usize = 1 << 30;
/// A graph does about this much of one or the other. That takes a few milliseconds: long beside the cost of starting
/// it, and too short for the chip to reach its power limit, where the clock wanders.
const GRAPH: Cost = Cost { bytes: 4 << 30, operations: 3 << 40 };

/// Enough that neither end of the run shows in the rate, and few enough that the context stays near the case's.
const DECODE_STEPS: usize = 64;

impl Method {
    /// The method for `work` and for its baseline.
    pub fn new(device: &Device, work: &Work) -> Self {
        let (pause_ms, baseline) = (100, work.baseline().map(|(_, baseline)| baseline));
        if !device.is_gpu() {
            let decodes = matches!(work, Work::Model(model) if model.kind == Pass::Decode);
            let (launches, replays) = (if decodes { 8 } else { 1 }, if baseline.is_some() { 21 } else { 5 });
            return Self { sets: 1, launches, steps: launches, replays, pause_ms, alternates: true };
        }
        let (sets, launches) = match work {
            Work::Model(model) => (1, if model.kind == Pass::Prefill { 2 } else { 8 }),
            Work::Requests(_) | Work::FirstToken(_) => (1, 1),
            Work::Kernel(kernel) => {
                let Cost { bytes, operations } = baseline.unwrap_or(*work).cost();
                let launches = (GRAPH.bytes / bytes).min(GRAPH.operations / operations).clamp(1, 100);
                let rotated = if kernel.streams() { STREAMED_BYTES } else { ROTATED_BYTES };
                let sets = rotated.div_ceil(kernel.cost().bytes);
                (sets, launches.next_multiple_of(sets))
            }
        };
        let replays = match work {
            Work::Requests(requests) if requests.new_tokens > DECODE_STEPS => 1,
            Work::Requests(_) | Work::Model(_) if work.cost().bytes > GRAPH.bytes => 3,
            _ => 9,
        };
        Self { sets, launches, steps: DECODE_STEPS, replays, pause_ms, alternates: false }
    }

    pub fn time(&self, replay: Replay) -> Result<Timing> {
        self.time_in_turns([replay]).map(|[timing]| timing)
    }

    /// Times a case and its baseline.
    pub fn compare(&self, case: Replay, baseline: Replay) -> Result<[Timing; 2]> {
        if self.alternates {
            self.time_in_turns([case, baseline])
        } else {
            Ok([self.time(case)?, self.time(baseline)?])
        }
    }

    fn time_in_turns<const SIDES: usize>(&self, mut sides: [Replay; SIDES]) -> Result<[Timing; SIDES]> {
        sides.iter_mut().try_for_each(|replay| replay().map(drop))?;
        std::thread::sleep(Duration::from_millis(self.pause_ms));
        let mut micros = [const { Vec::new() }; SIDES];
        for _ in 0..self.replays {
            for (replay, micros) in sides.iter_mut().zip(&mut micros) {
                micros.push(replay()?.as_secs_f64() * 1e6 / self.launches as f64);
            }
        }
        Ok(micros.map(Timing::of))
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

/// A peer or a variant, and how it fared.
pub struct Entry {
    pub name: String,
    pub timing: Result<Timing>,
    /// The distinct experts that a layer used in a step, on average.
    pub experts: Option<f64>,
}
