//! A product's operand in shared memory: boxes 128 bytes wide, side by side, with rows and columns as in the tensor.

use super::stages::{Found, Window};
use super::transfer::Transfer;
use crate::lowering::{BOX_WIDTH, Indexing, Interval, Path, Stages, boxed_bytes};
use crate::target::layout::swizzle;
use crate::target::product::{index_bytes, is_transposed};
use crate::target::{fragments, ptx};
use crate::{Axis, Float, Parameter, View};
use core::marker::PhantomData;

/// One tile of an operand that is summed along `K` and kept along `A`.
pub(super) struct Operand<'block, P: Parameter, A, K> {
    /// The view with the tensor's own rows and columns.
    view: View<'block, P, (), ()>,
    stage: u32,
    found: Found,
    axes: PhantomData<(A, K)>,
}

impl<'block, P: Parameter, A: Axis, K: Axis> Operand<'block, P, A, K> {
    /// Whether the tensor's rows lie along `K`.
    const TRANSPOSED: bool = is_transposed::<P, K>();
    const ROWS: u32 = if Self::TRANSPOSED { K::TILE } else { A::TILE };
    const COLUMNS: u32 = if Self::TRANSPOSED { A::TILE } else { K::TILE };
    const BOX_BYTES: u32 = BOX_WIDTH * Self::ROWS;
    const STAGES: Stages = match P::PATH {
        Path::Multistage(stages) => stages,
        // It is buffered, or else `assert_planned` refuses the product.
        _ => Stages { slot: 0, offset: P::PLAN.buffer.offset, count: 1, along: None, backwards: false },
    };
    /// Whether a tile's rows are evenly spaced in memory.
    const EVEN: bool = match P::INDEXING {
        Indexing::Linear => true,
        Indexing::Grouped => false,
        Indexing::Paged { size } => size.is_multiple_of(Self::ROWS),
    };
    /// The tiles that are copied ahead of the current one.
    const LEAD: u32 = Self::STAGES.count - 1;

    /// Makes `view` the operand's current tile. It `follows` the one before along `K` if one product walks both.
    #[inline(always)]
    pub(super) fn new(view: &View<'block, P, A, K>, follows: bool) -> Self {
        let view =
            if Self::TRANSPOSED { view.with(view.columns, view.rows) } else { view.with(view.rows, view.columns) };
        if const { matches!(P::PATH, Path::Buffered) } {
            return Self { view, stage: 0, found: Found::Current, axes: PhantomData };
        }
        let window = |view: &View<'_, P, (), ()>| Window::new(view.rows, view.columns);
        let (wanted, guess) = (window(&view), window(&Self::ahead(&view, 1)));
        let (Stages { slot, count: stages, along, backwards, .. }, state) = (Self::STAGES, &view.block.ampere);
        // Where the guess cannot have been wrong, saying so takes every check out of the product's loop.
        let certain = follows && along == Some(K::ID) && !backwards && stages > 1 && !K::CUT;
        let found = if certain { Found::Next } else { state.find(slot, stages, wanted) };
        let stage = state.advance(slot, stages, found, (wanted, guess));
        Self { view, stage, found, axes: PhantomData }
    }

    /// The tile that the loop reaches `tiles` after `view`, if its axis runs to the tensor's end.
    #[inline(always)]
    fn ahead(view: &View<'block, P, (), ()>, tiles: u32) -> View<'block, P, (), ()> {
        let later = |interval: Interval, tile: u32| {
            // Before the axis's start, this wraps to beyond its end.
            let (start, distance) = (interval.start, tiles * tile);
            let start = if Self::STAGES.backwards { start.wrapping_sub(distance) } else { start + distance };
            interval.part(start, interval.length.saturating_sub(start).min(tile))
        };
        match Self::STAGES.along {
            Some(_) if tiles == 0 => view.with(view.rows, view.columns),
            None => view.with(view.rows, view.columns),
            along if along == P::VECTOR => view.with(view.rows, later(view.columns, Self::COLUMNS)),
            _ => view.with(later(view.rows, Self::ROWS), view.columns),
        }
    }

    /// Whether the stages must be filled afresh.
    #[inline(always)]
    pub(super) fn is_missing(&self) -> bool {
        matches!(self.found, Found::Empty | Found::Stale)
    }

    /// Whether copies and other warps may be using the buffers that are to be filled afresh.
    #[inline(always)]
    pub(super) fn is_stale(&self) -> bool {
        self.found == Found::Stale
    }

    /// Fills one of the stages afresh, unless it is the last, which [`Self::look_ahead`] fills.
    ///
    /// # Safety
    /// Nothing may be using the stages, if they are stale.
    #[inline(always)]
    pub(super) unsafe fn fill(&self, stage: u32) {
        if self.is_missing() && stage < Self::LEAD.max(1) {
            // SAFETY: the caller's promise.
            unsafe {
                let tile = Self::ahead(&self.view, stage);
                if Self::EVEN { Self::copy(&tile, stage).start() } else { Self::gather(&tile, stage) }
            }
        }
    }

    /// The later tile that is due to be copied, if any, and its stage: that of the tile before the current one. A
    /// tile's second product has none.
    #[inline(always)]
    fn due(&self) -> (View<'block, P, (), ()>, u32, bool) {
        let later = Self::ahead(&self.view, Self::LEAD);
        let along = if Self::STAGES.along == P::VECTOR { later.columns } else { later.rows };
        let wanted = Self::LEAD > 0 && self.found != Found::Current && along.live > 0;
        (later, if self.stage == 0 { Self::LEAD } else { self.stage - 1 }, wanted)
    }

    /// The copy that is due, if its rows are evenly spaced.
    #[inline(always)]
    pub(super) fn look_ahead(&self) -> Transfer {
        let (later, stage, wanted) = self.due();
        Transfer { wanted: wanted && Self::EVEN, ..Self::copy(&later, stage) }
    }

    /// Starts the copy that is due, if its rows are not evenly spaced.
    ///
    /// # Safety
    /// Nothing may be using the tile before the current one.
    #[inline(always)]
    pub(super) unsafe fn gather_ahead(&self) {
        if let (later, stage, true) = self.due()
            && const { !Self::EVEN }
        {
            // SAFETY: the caller's promise.
            unsafe { Self::gather(&later, stage) };
        }
    }

    /// Starts to copy a tile whose every row must be looked up.
    ///
    /// # Safety
    /// Nothing may be using the stage.
    #[inline(always)]
    unsafe fn gather(view: &View<'_, P, (), ()>, stage: u32) {
        let line = |row| {
            let (address, live) = view.find(row, 0);
            (address.cast_const().cast(), live)
        };
        // SAFETY: the caller's promise, and a row that is found is in the tensor.
        unsafe { Self::copy(view, stage).start_gathered(line) };
    }

    #[inline(always)]
    fn address(stage: u32) -> u32 {
        ptx::shared() + Self::STAGES.offset + stage * boxed_bytes(Self::ROWS, index_bytes::<P>() * Self::COLUMNS)
    }

    #[inline(always)]
    fn copy(view: &View<'_, P, (), ()>, stage: u32) -> Transfer {
        let ((row, byte), bytes) = (Transfer::own(), index_bytes::<P>());
        let stride = view.rows.stride * size_of::<P::Element>();
        let (start, rows) = match P::INDEXING {
            Indexing::Paged { size } if Self::EVEN => {
                let slot = view.slot(view.rows, 0, size);
                (slot, view.rows.live.min(view.remap.length.saturating_sub(slot)))
            }
            _ => (view.rows.start, view.rows.live),
        };
        let first = start.wrapping_add(row) as usize * stride + view.columns.start as usize * bytes as usize;
        // A sparse row is padded with zeros to a whole tile.
        let live = if P::SPARSE { view.columns.live.next_multiple_of(Self::COLUMNS) } else { view.columns.live };
        Transfer {
            from: view.address.cast::<u8>().wrapping_add(first + byte as usize),
            stride,
            to: Self::address(stage) + swizzle(row, byte),
            size: (Self::ROWS, Self::COLUMNS * bytes),
            live: (if view.present { rows } else { 0 }, live * bytes),
            threads: P::PLAN.layout.threads(),
            wanted: true,
        }
    }

    /// Four 8 x 8 matrices of the current tile, as `mma.sync` takes them. Each group of 8 lanes gives the corner of
    /// one, along `A` and along `K`, as the sum of its `own` part and a `common` one that has none of the same bits.
    /// Along the tensor's rows these count 16-bit words.
    ///
    /// # Safety
    /// The tile must have arrived, the matrices must lie within it, and the whole warp must be here.
    #[inline(always)]
    pub(super) unsafe fn matrices(&self, own: (u32, u32), common: (u32, u32)) -> [u32; 4] {
        let in_tensor = |(a, k)| if Self::TRANSPOSED { (k, a) } else { (a, k) };
        let ((row, column), (rows, columns)) = (in_tensor(own), in_tensor(common));
        // In this form the addresses of a tile take four registers, and the rest is constant offsets.
        let start = Self::address(self.stage) + column / 64 * Self::BOX_BYTES;
        let first = start + (swizzle(row + ptx::thread() % 8, column % 64 * 2) ^ (columns % 64 * 2));
        // SAFETY: the caller's promise.
        unsafe { ptx::mma::load_matrices(first + columns / 64 * Self::BOX_BYTES + 128 * rows, Self::TRANSPOSED) }
    }

    /// A band's left side for one step, widened to `T` from this operand's 8 bits.
    ///
    /// # Safety
    /// The tile must have arrived, and hold this band and step.
    #[inline(always)]
    pub(super) unsafe fn widened<T: Float>(&self, band: usize, step: usize) -> [u32; 4]
    where
        P::Element: Float,
    {
        let address = Self::address(self.stage);
        // SAFETY: the caller's promise.
        let word =
            |row, half| unsafe { fragments::widened::<P::Element, T, A>(address, 2 * band + row, 2 * step + half) };
        [word(0, 0), word(1, 0), word(0, 1), word(1, 1)]
    }
}
