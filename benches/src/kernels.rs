//! One kernel as a subject, in the DSL or handwritten.

mod indices;
mod output;
mod paged;
mod problem;
mod reference;
mod set;

use anyhow::Result;
use tile_runtime::Device;

pub use self::output::Output;
pub use self::problem::Problem;
use self::set::{Set, Shared};
use crate::subject::{Side, Subject};
use crate::timing::{Method, Replay, replay_of};
use crate::work::KernelWork;

/// A problem on a device, in as many copies as the method rotates.
pub struct KernelBench {
    device: Device,
    method: Method,
    problem: Problem,
    sets: Vec<Set>,
}

impl KernelBench {
    pub fn new(device: &Device, work: KernelWork, method: Method) -> Result<Self> {
        let problem = Problem::random(work);
        let shared = Shared::new(device, &problem)?;
        let sets = (0..method.sets).map(|_| Set::new(device, &problem, shared.clone())).collect::<Result<_, _>>()?;
        Ok(Self { device: device.clone(), method, problem, sets })
    }
}

impl Subject for KernelBench {
    fn replay(&mut self, side: Side) -> Result<Replay> {
        let Self { device, method, problem, sets } = self;
        let launch = |turn: usize| (sets[turn % method.sets].launch)(device, side);
        let graph = device.capture(|| (0..method.launches).try_for_each(launch))?;
        sets[0].output.check(problem, || graph.replay())?;
        Ok(replay_of(graph))
    }
}
