//! The start of a block that runs a copy pipeline, in which its three warpgroups take their roles.

use super::ptx;

/// Once the block's `pipelines` are ready and the launch before has ended, one thread of the first warpgroup runs
/// `copy`. The other two take its registers, and run `compute` as groups 0 and 1.
#[inline(always)]
pub unsafe fn split<Pipelines, const MAPS: usize>(
    maps: [u64; MAPS],
    pipelines: Pipelines,
    copy: impl FnOnce(Pipelines),
    compute: impl FnOnce(Pipelines, u32),
) {
    if ptx::thread() == 0 {
        maps.into_iter().for_each(|map| ptx::prefetch_map(map));
    }
    ptx::block_sync(0);
    ptx::follow_previous_launch();

    let warpgroup = ptx::warpgroup();
    if warpgroup == 0 {
        ptx::yield_registers();
        if ptx::thread() == 0 {
            copy(pipelines);
        }
    } else {
        ptx::claim_registers();
        compute(pipelines, warpgroup - 1);
    }
}
