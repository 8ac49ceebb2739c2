//! Runs a sequence of grids on a thread pool.
//!
//! A small grid takes less time than waking a thread does. So the pool is entered once for the whole sequence: its
//! blocks are numbered end to end, threads claim them from one counter, and they spin between grids. They wait for
//! blocks to finish, never for each other to arrive, so a thread that wakes late holds nobody up.

use std::{
    any::Any,
    hint,
    ops::Range,
    panic,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{self, Sender},
    },
    thread,
};

use parking_lot::Mutex;
use rayon::ThreadPool;
use tile_dsl::{launch::Code, lowering::CPU_SEGMENTED_BLOCKS};

use crate::{Error, Result, launch::Launch};

/// How long a waiting thread keeps its core to itself, in case the one that it waits for has none.
const SPINS_BEFORE_YIELDING: u32 = 200;

struct Grid {
    code: unsafe fn(&[u64], u32),
    words: Vec<u64>,
    /// Its blocks' numbers within the sequence.
    blocks: Range<u64>,
}

pub struct Schedule(Arc<[Grid]>);

impl Schedule {
    pub fn new(launches: &[Launch]) -> Result<Self> {
        let mut end = 0;
        let grids = launches.iter().map(|launch| {
            let Code::Cpu(code) = launch.variant.code else {
                return Err(Error::NoCode { kernel: launch.call.kernel.name });
            };
            let start = end;
            end +=
                u64::from(launch.tiles.min(if launch.call.has_segments() { CPU_SEGMENTED_BLOCKS } else { u32::MAX }));
            Ok(Grid { code, words: launch.words().into_vec(), blocks: start..end })
        });
        grids.collect::<Result<_>>().map(Self)
    }

    /// Returns once every block has ended. A kernel's panic resumes here.
    ///
    /// # Safety
    /// The launches' tensors must be alive, and nothing else may touch them meanwhile.
    pub unsafe fn run(&self, pool: &ThreadPool) {
        let Some(last) = self.0.last() else { return };
        let (done, ended) = mpsc::channel();
        let run = Arc::new(Run {
            grids: self.0.clone(),
            blocks: last.blocks.end,
            threads: pool.current_num_threads() as u64,
            claimed: AtomicU64::new(0),
            finished: AtomicU64::new(0),
            panic: Mutex::new(None),
            done,
        });
        // Unlike `install`, a channel does not let a caller in another pool steal work while it holds the device.
        let shared = run.clone();
        if run.blocks == self.0.len() as u64 {
            pool.spawn(move || shared.work());
        } else {
            pool.spawn_broadcast(move |_| shared.work());
        }
        ended.recv().expect("`run` holds the sender");
        if let Some(payload) = run.panic.lock().take() {
            panic::resume_unwind(payload);
        }
    }
}

/// The progress of one pass over a schedule.
struct Run {
    grids: Arc<[Grid]>,
    blocks: u64,
    threads: u64,
    claimed: AtomicU64,
    finished: AtomicU64,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    done: Sender<()>,
}

impl Run {
    fn work(&self) {
        for grid in self.grids.iter() {
            self.wait_for(grid.blocks.start);
            while let Some(blocks) = self.claim(grid.blocks.end) {
                self.execute(grid, blocks);
            }
        }
    }

    fn wait_for(&self, finished: u64) {
        let mut spins = 0;
        while self.finished.load(Ordering::Acquire) < finished {
            if spins < SPINS_BEFORE_YIELDING {
                spins += 1;
                hint::spin_loop();
            } else {
                thread::yield_now();
            }
        }
    }

    /// Long runs first, so that each thread streams through memory; short ones last, so that all end together.
    fn claim(&self, end: u64) -> Option<Range<u64>> {
        let share_end = |start: u64| start + (end - start).div_ceil(2 * self.threads);
        let advance = |start| (start < end).then(|| share_end(start));
        let start = self.claimed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
        Some(start..share_end(start))
    }

    fn execute(&self, grid: &Grid, blocks: Range<u64>) {
        let outcome = panic::catch_unwind(|| {
            for block in blocks.clone() {
                // SAFETY: the launch was checked, the grids before have ended, this block is claimed once, and
                // `Schedule::run` does not return until it is counted as finished.
                unsafe { (grid.code)(&grid.words, (block - grid.blocks.start) as u32) };
            }
        });
        if let Err(payload) = outcome {
            self.panic.lock().get_or_insert(payload);
        }
        let count = blocks.end - blocks.start;
        if self.finished.fetch_add(count, Ordering::AcqRel) + count == self.blocks {
            self.done.send(()).expect("`Schedule::run` waits for this");
        }
    }
}
