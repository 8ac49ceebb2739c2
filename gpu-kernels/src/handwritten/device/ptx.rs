//! The instructions that the twins use, each wrapped once. Shared memory has 32-bit addresses, and global memory 64.
//!
//! An instruction that takes `live` is predicated on it inside its `asm!`, so that LLVM sees no divergent branch.

use core::arch::{asm, nvptx};

// LLVM knows that these are convergent. Written as `asm!`, they get duplicated into branches.
unsafe extern "C" {
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.all"]
    pub fn block_sync(barrier: u32);
    #[link_name = "llvm.nvvm.barrier.cta.sync.aligned.count"]
    pub fn barrier_sync(barrier: u32, threads: u32);
    #[link_name = "llvm.nvvm.barrier.cta.arrive.aligned.count"]
    pub fn barrier_arrive(barrier: u32, threads: u32);
    #[link_name = "llvm.nvvm.shfl.sync.bfly.f32"]
    fn shuffle_butterfly(lanes: u32, value: f32, distance: u32, last_lane: u32) -> f32;
    #[link_name = "llvm.nvvm.shfl.sync.idx.i32"]
    fn shuffle_from(lanes: u32, value: u32, lane: u32, last_lane: u32) -> u32;
}

/// The generic addresses of an entry's tensor maps. Taking the parameter's address in Rust would copy it to the stack.
macro_rules! tensor_maps {
    ($entry:ident, $count:literal) => {{
        let first: u64;
        core::arch::asm!(
            concat!("mov.u64 {0}, ", stringify!($entry), "_param_0; cvta.param.u64 {0}, {0};"),
            out(reg64) first,
        );
        core::array::from_fn::<u64, $count, _>(|index| first + 128 * index as u64)
    }};
}
pub(super) use tensor_maps;

#[inline(always)]
pub unsafe fn thread() -> u32 {
    nvptx::_thread_idx_x() as u32
}

#[inline(always)]
pub unsafe fn block() -> u32 {
    nvptx::_block_idx_x() as u32
}

#[inline(always)]
pub unsafe fn blocks() -> u32 {
    nvptx::_grid_dim_x() as u32
}

/// The shuffle shows ptxas that the result is the same across a warp, so what follows from it uses uniform registers.
#[inline(always)]
pub unsafe fn warpgroup() -> u32 {
    shuffle_from(u32::MAX, thread() / 128, 0, 31)
}

/// Combines `value` over each aligned group of `LANES` lanes.
#[inline(always)]
pub unsafe fn across_lanes<const LANES: u32>(mut value: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    for round in 0..LANES.ilog2() {
        value = combine(value, shuffle_butterfly(u32::MAX, value, 1 << round, 31));
    }
    value
}

/// Lets the next launch start, and waits until the ones before have ended.
#[inline(always)]
pub unsafe fn follow_previous_launch() {
    asm!("griddepcontrol.launch_dependents;", "griddepcontrol.wait;");
}

/// Stops LLVM from turning a branch that is rarely taken into selects that always run.
#[inline(always)]
pub unsafe fn keep_branch() {
    asm!("");
}

/// Moves registers from the producer's warpgroup to the two consumers.
#[inline(always)]
pub unsafe fn yield_registers() {
    asm!("setmaxnreg.dec.sync.aligned.u32 40;");
}

#[inline(always)]
pub unsafe fn claim_registers() {
    asm!("setmaxnreg.inc.sync.aligned.u32 232;");
}

macro_rules! approximate {
    ($($name:ident = $instruction:literal),*) => {$(
        #[inline(always)]
        pub unsafe fn $name(x: f32) -> f32 {
            let y;
            asm!(concat!($instruction, ".f32 {}, {};"), out(reg32) y, in(reg32) x, options(pure, nomem));
            y
        }
    )*};
}
approximate!(exp2 = "ex2.approx.ftz", tanh = "tanh.approx", recip = "rcp.approx.ftz", rsqrt = "rsqrt.approx.ftz");

/// Rounds two values to bf16.
#[inline(always)]
pub unsafe fn pack(low: f32, high: f32) -> u32 {
    let pair;
    asm!("cvt.rn.bf16x2.f32 {}, {}, {};", out(reg32) pair, in(reg32) high, in(reg32) low, options(pure, nomem));
    pair
}

#[inline(always)]
pub fn unpack(pair: u32) -> [f32; 2] {
    [pair << 16, pair & 0xffff_0000].map(f32::from_bits)
}

macro_rules! predicated {
    ($live:expr, $instruction:expr, $($operands:tt)*) => {
        asm!(
            concat!("{{ .reg .pred p; setp.ne.b32 p, {live}, 0; @p ", $instruction, "; }}"),
            $($operands)*, live = in(reg32) u32::from($live),
        )
    };
}

/// Loads 16 bytes, or gives zeros. Data that is read only `ONCE` stays out of L1.
#[inline(always)]
pub unsafe fn load_128<const ONCE: bool>(address: u64, live: bool) -> [u32; 4] {
    let [mut a, mut b, mut c, mut d] = [0; 4];
    macro_rules! load {
        ($policy:literal) => {
            predicated!(live, concat!("ld.global", $policy, ".v4.b32 {{{}, {}, {}, {}}}, [{}]"),
                inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d, in(reg64) address)
        };
    }
    if ONCE {
        load!(".L1::no_allocate")
    } else {
        load!("")
    }
    [a, b, c, d]
}

#[inline(always)]
pub unsafe fn load_32(address: u64, live: bool) -> u32 {
    let mut bits = 0;
    predicated!(live, "ld.global.b32 {}, [{}]", inout(reg32) bits, in(reg64) address);
    bits
}

#[inline(always)]
pub unsafe fn load_16(address: u64, live: bool) -> u32 {
    let mut bits = 0;
    predicated!(live, "ld.global.u16 {}, [{}]", inout(reg32) bits, in(reg64) address);
    bits
}

#[inline(always)]
pub unsafe fn store_128(address: u64, [a, b, c, d]: [u32; 4]) {
    asm!("st.global.v4.b32 [{}], {{{}, {}, {}, {}}};",
         in(reg64) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d);
}

#[inline(always)]
pub unsafe fn store_16(address: u64, bits: u32, live: bool) {
    predicated!(live, "st.global.u16 [{}], {}", in(reg64) address, in(reg32) bits);
}

/// The start of dynamic shared memory, aligned to 1024 bytes.
#[inline(always)]
pub unsafe fn shared() -> u32 {
    let address;
    asm!("mov.u32 {}, tile_shared;", out(reg32) address, options(pure, nomem));
    address
}

#[inline(always)]
pub unsafe fn load_shared_16(address: u32) -> u32 {
    let bits;
    asm!("ld.shared.u16 {}, [{}];", out(reg32) bits, in(reg32) address);
    bits
}

#[inline(always)]
pub unsafe fn load_shared_pair(address: u32) -> [f32; 2] {
    let (a, b);
    asm!("ld.shared.v2.f32 {{{}, {}}}, [{}];", out(reg32) a, out(reg32) b, in(reg32) address);
    [a, b]
}

#[inline(always)]
pub unsafe fn store_shared_32(address: u32, bits: u32, live: bool) {
    predicated!(live, "st.shared.b32 [{}], {}", in(reg32) address, in(reg32) bits);
}

/// Stores four 8 x 8 matrices from the accumulator's layout. Each lane gives the address of one of their rows.
#[inline(always)]
pub unsafe fn store_matrices(address: u32, [a, b, c, d]: [u32; 4]) {
    asm!("stmatrix.sync.aligned.x4.m8n8.shared.b16 [{}], {{{}, {}, {}, {}}};",
         in(reg32) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d);
}

/// Makes this thread's writes to shared memory visible to the copy engine and the tensor cores.
#[inline(always)]
pub unsafe fn fence_async_proxy() {
    asm!("fence.proxy.async.shared::cta;");
}

#[inline(always)]
pub unsafe fn mbarrier_init(barrier: u32, arrivals: u32) {
    asm!("mbarrier.init.shared.b64 [{}], {};", in(reg32) barrier, in(reg32) arrivals);
}

#[inline(always)]
pub unsafe fn mbarrier_expect(barrier: u32, bytes: u32) {
    asm!("mbarrier.arrive.expect_tx.shared.b64 _, [{}], {};", in(reg32) barrier, in(reg32) bytes);
}

#[inline(always)]
pub unsafe fn mbarrier_arrive(barrier: u32, live: bool) {
    predicated!(live, "mbarrier.arrive.shared.b64 _, [{}]", in(reg32) barrier);
}

#[inline(always)]
#[allow(named_asm_labels, reason = "PTX scopes a label to its braces")]
pub unsafe fn mbarrier_wait(barrier: u32, parity: u32) {
    asm!("{{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [{}], {}; @!p bra again; }}",
         in(reg32) barrier, in(reg32) parity);
}

#[inline(always)]
pub unsafe fn prefetch_map(map: u64) {
    asm!("prefetch.tensormap [{}];", in(reg64) map);
}

/// Copies the box at `at` to shared memory, and counts its bytes at `barrier`.
#[inline(always)]
pub unsafe fn copy_in(to: u32, map: u64, at: &[u32], barrier: u32) {
    macro_rules! copy {
        ($rank:literal, $coordinates:literal, $($at:ident)*) => {
            asm!(concat!("cp.async.bulk.tensor.", $rank, ".shared::cluster.global.mbarrier::complete_tx::bytes ",
                         "[{}], [{}, {{", $coordinates, "}}], [{}];"),
                 in(reg32) to, in(reg64) map, $(in(reg32) $at,)* in(reg32) barrier)
        };
    }
    match *at {
        [a, b] => copy!("2d", "{}, {}", a b),
        [a, b, c] => copy!("3d", "{}, {}, {}", a b c),
        [a, b, c, d] => copy!("4d", "{}, {}, {}, {}", a b c d),
        _ => unreachable!(),
    }
}

/// Copies a box from shared memory to `at`, as one group for [`await_copies_out`].
#[inline(always)]
pub unsafe fn copy_out(map: u64, at: &[u32], from: u32, live: bool) {
    macro_rules! copy {
        ($rank:literal, $coordinates:literal, $($at:ident)*) => {
            predicated!(live,
                concat!("cp.async.bulk.tensor.", $rank, ".global.shared::cta.bulk_group ",
                        "[{}, {{", $coordinates, "}}], [{}]"),
                in(reg64) map, $(in(reg32) $at,)* in(reg32) from)
        };
    }
    match *at {
        [a, b, c] => copy!("3d", "{}, {}, {}", a b c),
        [a, b, c, d] => copy!("4d", "{}, {}, {}, {}", a b c d),
        _ => unreachable!(),
    }
    asm!("cp.async.bulk.commit_group;");
}

/// Waits until all but this thread's last `PENDING` copies out have read their boxes.
#[inline(always)]
pub unsafe fn await_copies_out<const PENDING: u32>() {
    asm!("cp.async.bulk.wait_group.read {};", const PENDING);
}
