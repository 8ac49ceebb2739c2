//! A product's operand in shared memory: boxes 128 bytes wide, side by side, with rows and columns as in the tensor.

use super::{corner, swizzle};
use crate::lowering::{BOX_WIDTH, Indexing, Interval, Path, boxed_bytes, groups_in_tile, trimmed_rows};
use crate::refusal::require;
use crate::target::product::{index_bytes, is_transposed};
use crate::target::ptx::wgmma::{Descriptor, Right};
use crate::target::ptx::{self, sync::Mbarrier};
use crate::{Axis, Float, Parameter, View};
use core::marker::PhantomData;

/// An operand that is summed along `K` and kept along `A`.
pub(super) struct Operand<'block, P: Parameter, A, K> {
    /// The view with the tensor's own rows and columns.
    view: View<'block, P, (), ()>,
    pub(super) address: u32,
    axes: PhantomData<(A, K)>,
}

impl<'block, P: Parameter, A: Axis, K: Axis> Operand<'block, P, A, K> {
    /// Whether the tensor's rows lie along `K`.
    pub(super) const TRANSPOSED: bool = is_transposed::<P, K>();
    /// The indices along `K` that one instruction takes of this as its left side.
    pub(super) const DEPTH: u32 = 32 / index_bytes::<P>();
    const ROWS: u32 = if Self::TRANSPOSED { K::TILE } else { A::TILE };
    const BOX_BYTES: u32 = BOX_WIDTH * Self::ROWS;
    const BYTES: u32 = boxed_bytes(Self::ROWS, index_bytes::<P>() * A::TILE * K::TILE / Self::ROWS);
    /// What the operand takes of a stage of the pipeline.
    pub(super) const STAGE_BYTES: u32 = if matches!(P::PATH, Path::Streamed { .. }) { Self::BYTES } else { 0 };

    pub(super) const EARLY: bool = matches!(P::PATH, Path::Streamed { early: true, .. });
    pub(super) const HELD: bool = matches!(P::PATH, Path::Resident { held: true, .. });

    /// `place` is where the operand goes if it is streamed. If it is held, its last tile's products must have ended.
    #[inline(always)]
    pub(super) fn new(view: &View<'block, P, A, K>, place: u32) -> Self {
        const {
            let fits = Self::STAGE_BYTES <= P::PLAN.pipeline.stage_bytes;
            require(fits, &["the pipeline's stages have no room for `", P::NAME, "`: list it in `operands(..)`"]);
        }
        if let Path::Resident { slot, held: true, .. } = P::PATH {
            let part = |is_whole, interval: Interval| if is_whole { (0, 0) } else { (interval.start, interval.live) };
            let (kept, summed) = (part(A::WHOLE, view.rows), part(K::WHOLE, view.columns));
            let (outer, inner) = if Self::TRANSPOSED { (summed, kept) } else { (kept, summed) };
            view.block.hopper.pipeline.turn_to(P::PLAN, slot, [outer.0, outer.1, inner.0, inner.1]);
        }
        let view =
            if Self::TRANSPOSED { view.with(view.columns, view.rows) } else { view.with(view.rows, view.columns) };
        let address = match P::PATH {
            Path::Resident { offset, slot, .. } => {
                ptx::shared() + offset + view.block.hopper.pipeline.half(slot) * Self::BYTES
            }
            Path::Buffered => view.block.hopper.buffer(P::PLAN),
            _ => place,
        };
        Self { view, address, axes: PhantomData }
    }

    /// The bytes that its copies bring. Whole groups and trimmed boxes leave dead rows as they were.
    #[inline(always)]
    fn copied_bytes(&self) -> u32 {
        let (members, interval) = (self.view.remap.length, self.view.rows);
        let rows = match (P::INDEXING, P::PATH) {
            (Indexing::Grouped, _) => groups_in_tile(Self::ROWS, members) * members,
            (_, Path::Streamed { trimmed: true, .. } | Path::Resident { trimmed: true, .. }) => {
                trimmed_rows(Self::ROWS, interval.length, interval.step)
            }
            _ => Self::ROWS,
        };
        Self::BYTES / Self::ROWS * rows
    }

    /// The bytes that its copies bring to a stage.
    #[inline(always)]
    pub(super) fn streamed_bytes(&self) -> u32 {
        if Self::STAGE_BYTES > 0 { self.copied_bytes() } else { 0 }
    }

    /// Copies a resident operand, or waits for it, the first time that a tile uses it.
    #[inline(always)]
    pub(super) fn load_resident(&self) {
        if let Path::Resident { map, slot, .. } = P::PATH
            && let Some(done) = self.view.block.hopper.pipeline.take(P::PLAN, slot, self.copied_bytes())
            && P::PLAN.is_producer()
        {
            self.copy(map, false, done);
        }
    }

    /// Has the producer start to copy a streamed operand into its stage.
    #[inline(always)]
    pub(super) fn stream(&self, done: Mbarrier) {
        if const { P::PLAN.is_producer() } {
            self.copy_to_stage(done);
        }
    }

    /// Starts to copy a streamed operand into its stage. One thread calls it.
    #[inline(always)]
    pub(super) fn copy_to_stage(&self, done: Mbarrier) {
        if let Path::Streamed { map, multicast, .. } = P::PATH {
            self.copy(map, multicast, done);
        }
    }

    #[inline(always)]
    fn copy(&self, map: u32, multicast: bool, done: Mbarrier) {
        if const { P::PLAN.pipeline.preloads && !Self::EARLY } {
            self.view.block.await_launch_before();
        }
        let (map, cluster) = (self.view.block.hopper.map(map), P::PLAN.pipeline.cluster);
        let (share, height) = (
            if multicast { ptx::block() % cluster * (Self::ROWS / cluster) } else { 0 },
            P::INDEXING.box_rows(Self::ROWS),
        );
        for row in (0..Self::ROWS / height).map(|page| share + page * height) {
            let first = corner(&self.view, row, 0);
            for number in 0..Self::BYTES / Self::BOX_BYTES {
                let (to, mut corner) = (self.address + number * Self::BOX_BYTES + BOX_WIDTH * row, first);
                // A sparse tensor's map counts the values that it stores.
                corner[0] = (first[0] + BOX_WIDTH / index_bytes::<P>() * number) >> u32::from(P::SPARSE);
                // SAFETY: the buffer has been acquired, in every block that it goes to.
                unsafe {
                    if multicast {
                        ptx::tma::multicast(to, map, P::RANK, corner, P::CACHE, done, cluster);
                    } else {
                        ptx::tma::load(to, map, P::RANK, corner, P::CACHE, done);
                    }
                }
            }
        }
    }

    /// Zeroes what is dead along `K`, since zero times NaN is NaN. The copy engine has done so past the tensor's end.
    /// Each warpgroup writes all the zeros, and so need not wait for the others.
    #[inline(always)]
    pub(super) fn clear_dead(&self) {
        let depth = if Self::TRANSPOSED { self.view.rows } else { self.view.columns };
        if !K::CUT || P::PATH == Path::Buffered || depth.live == K::TILE || depth.reaches_the_end() {
            return;
        }
        // A dead row of the tensor is cleared in 16-byte units, and a dead column by elements.
        let (unit, across) = if Self::TRANSPOSED { (8, A::TILE / 8) } else { (1, A::TILE) };
        let mut number = depth.live * across + ptx::thread() % 128;
        while number < K::TILE * across {
            let (k, a) = (number / across, number % across * unit);
            let (row, column) = if Self::TRANSPOSED { (k, a) } else { (a, k) };
            let byte = column * index_bytes::<P>();
            let address = self.address + byte / 128 * Self::BOX_BYTES + swizzle(row, byte % 128);
            // SAFETY: within the operand, whose copy has ended.
            unsafe { ptx::memory::store_shared(address, (unit * index_bytes::<P>()) as usize, [0; 4], true) };
            number += 128;
        }
        ptx::sync::fence_async();
        self.view.block.hopper.await_warpgroup();
    }

    #[inline(always)]
    pub(super) fn warpgroup(&self) -> u32 {
        self.view.block.hopper.warp / 4
    }

    /// The operand from index `first` along `A`, and from `k` along `K`.
    #[inline(always)]
    pub(super) fn descriptor(&self, first: u32, k: u32) -> Descriptor {
        let across = |index: u32| index * index_bytes::<P>() / 128 * Self::BOX_BYTES + index * index_bytes::<P>() % 128;
        let (start, further) = if Self::TRANSPOSED { (across(first), 128 * k) } else { (128 * first, across(k)) };
        Descriptor::new(self.address + start, Self::BOX_BYTES).advanced(further)
    }
}

impl<P: Parameter<Element: Float>, A: Axis, K: Axis> Right for Operand<'_, P, A, K> {
    type Element = P::Element;
    const COLUMNS: u32 = A::TILE;
    const AXIS: &'static str = A::NAME;
    const TRANSPOSED: bool = is_transposed::<P, K>();
}

/// A right side `R` whose left side is parameter `L`, summed along `K`.
pub(super) struct Beside<R, L, K>(PhantomData<(R, L, K)>);

impl<R: Right, L: Parameter, K: Axis> Right for Beside<R, L, K> {
    type Element = R::Element;
    const COLUMNS: u32 = R::COLUMNS;
    const AXIS: &'static str = R::AXIS;
    const TRANSPOSED: bool = R::TRANSPOSED;
    const LEFT_TRANSPOSED: bool = is_transposed::<L, K>();
}
