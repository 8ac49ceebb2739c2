//! Barriers and shuffles, which every thread that they name must reach, and the order of launches.

use super::predicated;
use core::arch::asm;

unsafe extern "C" {
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.count"]
    pub safe fn barrier(id: u32, threads: u32);
    /// Counts towards a [`barrier`] without waiting at it.
    #[link_name = "llvm.nvvm.barrier.cta.arrive.aligned.count"]
    pub safe fn pass(id: u32, threads: u32);
    #[link_name = "llvm.nvvm.bar.warp.sync"]
    safe fn barrier_lanes(lanes: u32);
    #[link_name = "llvm.nvvm.barrier.cluster.arrive.relaxed"]
    safe fn cluster_arrive();
    #[link_name = "llvm.nvvm.barrier.cluster.wait"]
    safe fn cluster_wait();
    #[link_name = "llvm.nvvm.shfl.sync.bfly.i32"]
    safe fn shuffle_butterfly(lanes: u32, word: u32, distance: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    safe fn shuffle_index(lanes: u32, word: u32, lane: u32, clamp: u32) -> u32;
    #[link_name = "llvm.nvvm.redux.sync.umin"]
    safe fn reduce_minimum(word: u32, lanes: u32) -> u32;
}

#[inline(always)]
pub fn warp_barrier() {
    barrier_lanes(!0);
}

/// It orders only what [`Mbarrier::publish`] has released.
#[inline(always)]
pub fn cluster_barrier() {
    cluster_arrive();
    cluster_wait();
}

/// The word of the lane whose number differs from this one's in the bits of `distance`.
#[inline(always)]
pub fn exchange(word: u32, distance: u32) -> u32 {
    shuffle_butterfly(!0, word, distance, 31)
}

/// The word of the lane with this number, modulo 32.
#[inline(always)]
pub fn read_lane(word: u32, lane: u32) -> u32 {
    shuffle_index(!0, word, lane, 31)
}

/// [`read_lane`], where `lane` counts within each four. A constant one then takes no register.
#[inline(always)]
pub fn read_in_quad(word: u32, lane: u32) -> u32 {
    shuffle_index(!0, word, lane, 0x1c1f)
}

/// The least of the lanes' words.
#[inline(always)]
pub fn minimum(word: u32) -> u32 {
    reduce_minimum(word, !0)
}

/// Lane 0's word. ptxas keeps what follows from it in uniform registers.
#[inline(always)]
pub fn uniform(word: u32) -> u32 {
    shuffle_index(!0, word, 0, 31)
}

/// Lets the next launch start, up to its own [`await_launch_before`].
#[inline(always)]
pub fn admit_next_launch() {
    // SAFETY: only a signal.
    unsafe { asm!("griddepcontrol.launch_dependents; //sm_80:") };
}

/// Waits until the launch before has ended and its writes are visible.
#[inline(always)]
pub fn await_launch_before() {
    // SAFETY: only waits.
    unsafe { asm!("griddepcontrol.wait; //sm_80:") };
}

/// A word of no particular value. The compiler cannot move what takes it to before this point.
#[inline(always)]
pub fn landmark() -> u32 {
    let word;
    // SAFETY: no instruction.
    unsafe { asm!("// {}", out(reg32) word) };
    word
}

/// Stops ptxas from dropping what gives `word`. One value in 2³² sleeps for no time, and the others do nothing.
#[inline(always)]
pub fn keep(word: u32) {
    // SAFETY: only waits.
    unsafe { predicated!(word == 0x9e37_79b9, "nanosleep.u32 0", options(nostack)) };
}

/// Orders this thread's accesses to shared memory before those of the copy engine and the tensor cores.
#[inline(always)]
pub fn fence_async() {
    // SAFETY: only a fence.
    unsafe { asm!("fence.proxy.async.shared::cta;") };
}

/// A barrier in shared memory that counts arrivals and bytes, and flips its phase when both are in.
#[derive(Clone, Copy)]
pub struct Mbarrier(pub(super) u32);

impl Mbarrier {
    /// # Safety
    /// The 8 bytes at `address` must be shared memory that nothing else uses.
    #[inline(always)]
    pub unsafe fn at(address: u32) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub fn init(self, arrivals: u32) {
        // SAFETY: the address holds a barrier.
        unsafe { asm!("mbarrier.init.shared.b64 [{}], {};", in(reg32) self.0, in(reg32) arrivals) };
    }

    /// Makes this thread's [`Mbarrier::init`] calls visible to the copy engine and to the cluster.
    #[inline(always)]
    pub fn publish() {
        // SAFETY: only a fence.
        unsafe { asm!("fence.mbarrier_init.release.cluster;") };
        fence_async();
    }

    /// Waits until the phase of this parity has ended.
    #[inline(always)]
    pub fn wait(self, parity: u32) {
        // SAFETY: the address holds a barrier.
        unsafe {
            asm!(
                "{{ .reg .pred p; $again: mbarrier.try_wait.parity.shared.b64 p, [{}], {}; @!p bra $again; }}",
                in(reg32) self.0, in(reg32) parity,
            );
        }
    }

    /// Arrives, and makes the phase wait for `bytes` of copies too.
    #[inline(always)]
    pub fn expect(self, bytes: u32) {
        // SAFETY: the address holds a barrier.
        unsafe { asm!("mbarrier.arrive.expect_tx.shared.b64 _, [{}], {};", in(reg32) self.0, in(reg32) bytes) };
    }

    #[inline(always)]
    pub fn arrive(self, wanted: bool) {
        // SAFETY: the address holds a barrier.
        unsafe { predicated!(wanted, "mbarrier.arrive.shared.b64 _, [{}]", in(reg32) self.0) };
    }

    /// Arrives at the barrier that has this address in block `rank` of the cluster.
    #[inline(always)]
    pub fn arrive_in(self, rank: u32, wanted: bool) {
        // SAFETY: the address holds a barrier in every block of the cluster.
        unsafe {
            let remote: u32;
            asm!(
                "mapa.shared::cluster.u32 {}, {}, {};",
                out(reg32) remote, in(reg32) self.0, in(reg32) rank, options(pure, nomem),
            );
            predicated!(wanted, "mbarrier.arrive.shared::cluster.b64 _, [{}]", in(reg32) remote);
        }
    }
}
