//! Chooses an instruction set at run time.

use std::sync::LazyLock;

use super::lanes::Lanes;
use super::portable::Portable;
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};

/// Work that is compiled once for each instruction set. `run` must be `#[inline(always)]` to get its instructions.
pub(super) trait Job {
    unsafe fn run<L: Lanes>(self);
}

/// An instruction set. Only [`Level::available`] makes one, so this processor has it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Level(Set);

#[derive(Clone, Copy, Debug)]
enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Level {
    /// The levels that this processor has, the best first.
    pub fn available() -> impl Iterator<Item = Self> {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            (Set::Avx512, avx512::is_available()),
            #[cfg(target_arch = "x86_64")]
            (Set::Avx2, avx2::is_available()),
            (Set::Portable, true),
        ];
        sets.into_iter().filter_map(|(set, available)| available.then_some(Self(set)))
    }

    #[inline]
    pub fn best() -> Self {
        static BEST: LazyLock<Level> = LazyLock::new(|| Level::available().next().unwrap_or(Level(Set::Portable)));
        *BEST
    }

    /// Relies on whatever `job` does.
    #[inline]
    pub unsafe fn run(self, job: impl Job) {
        unsafe {
            match self.0 {
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 => avx512::run(job),
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => avx2::run(job),
                Set::Portable => run_portable(job),
            }
        }
    }
}

/// Out of line like the others, so that the caller's stack frame does not hold a copy of the job's that it never uses.
#[inline(never)]
unsafe fn run_portable(job: impl Job) {
    unsafe { job.run::<Portable>() }
}

/// Calls `body` with the best instruction set enabled, so that the compiler vectorises an `#[inline(always)]` closure
/// for it.
#[inline]
pub fn vectorised(body: impl FnOnce()) {
    struct Call<F>(F);

    impl<F: FnOnce()> Job for Call<F> {
        #[inline(always)]
        unsafe fn run<L: Lanes>(self) {
            (self.0)();
        }
    }

    // A debug build vectorises nothing, so a copy for each instruction set would only cost build time.
    if cfg!(debug_assertions) {
        return body();
    }
    // SAFETY: the job is safe code.
    unsafe { Level::best().run(Call(body)) }
}
