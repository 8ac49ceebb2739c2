//! The CPU as a device. Everything on it has ended by the time its call returns.

mod available;
mod memory;
mod schedule;

use std::{
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tile_dsl::lowering::CPU_STACK_BYTES;

use crate::{
    Error, Result,
    backend::{Backend, Memory, Recording},
    launch::{Launch, Target},
};
use schedule::Schedule;

pub struct Cpu {
    name: String,
    pool: ThreadPool,
    /// Held by whoever touches tensors' memory. Views alias freely across threads, so borrows cannot keep order.
    turn: Mutex<()>,
}

impl Cpu {
    pub fn open() -> Result<Self> {
        let threads = ThreadPoolBuilder::new().stack_size(CPU_STACK_BYTES).thread_name(|i| format!("tile-{i}"));
        let pool = threads.build().map_err(|error| Error::Threads { reason: error.to_string() })?;
        Ok(Self { name: model_name().unwrap_or_else(|| "CPU".into()), pool, turn: Mutex::new(()) })
    }

    /// # Safety
    /// The tensors of the scheduled launches must be alive.
    unsafe fn run(&self, schedule: &Schedule) -> Duration {
        let _turn = self.turn.lock();
        let start = Instant::now();
        // SAFETY: the tensors are alive, and the turn keeps everyone else away from them.
        unsafe { schedule.run(&self.pool) };
        start.elapsed()
    }
}

fn model_name() -> Option<String> {
    let info = fs::read_to_string("/proc/cpuinfo").ok()?;
    let (_, name) = info.lines().find(|line| line.starts_with("model name"))?.split_once(':')?;
    Some(name.trim().into())
}

impl Backend for Cpu {
    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> Target {
        Target::Cpu
    }

    fn available_bytes(&self) -> Result<usize> {
        Ok(available::available_bytes())
    }

    fn allocate(self: Arc<Self>, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::Allocation::zeros(self, bytes)?))
    }

    fn borrow(self: Arc<Self>, address: u64) -> Box<dyn Memory> {
        Box::new(memory::Allocation::borrowed(self, address))
    }

    fn launch(&self, launch: &Launch) -> Result<()> {
        // SAFETY: `launch` holds its tensors.
        unsafe { self.run(&Schedule::new(std::slice::from_ref(launch))?) };
        Ok(())
    }

    fn record(self: Arc<Self>, launches: &[Launch]) -> Result<Box<dyn Recording>> {
        Ok(Box::new(Graph { schedule: Schedule::new(launches)?, cpu: self }))
    }

    fn synchronize(&self) -> Result<()> {
        drop(self.turn.lock());
        Ok(())
    }
}

struct Graph {
    cpu: Arc<Cpu>,
    schedule: Schedule,
}

impl Recording for Graph {
    unsafe fn replay(&self) -> Result<()> {
        // SAFETY: the caller keeps the tensors alive.
        unsafe { self.time() }.map(drop)
    }

    unsafe fn time(&self) -> Result<Duration> {
        // SAFETY: the caller keeps the tensors alive.
        Ok(unsafe { self.cpu.run(&self.schedule) })
    }
}
