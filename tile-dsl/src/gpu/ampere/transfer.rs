//! The copy of one tile into swizzled boxes of shared memory. Eight threads copy a row of a box, 16 bytes each.
//! Whatever is dead is copied as zeros, since zero times NaN is NaN.

use crate::target::ptx::{self, memory::copy_async};

/// A copy that has yet to start.
pub(super) struct Transfer {
    /// Where this thread's first unit is in the tensor, and where it goes.
    pub from: *const u8,
    pub to: u32,
    pub stride: usize,
    /// Rows, and the bytes of each.
    pub size: (u32, u32),
    pub live: (u32, u32),
    /// A multiple of 64, so that a thread's rows are swizzled alike.
    pub threads: u32,
    pub wanted: bool,
}

impl Transfer {
    /// Starts all of the copy, in a loop that takes any edge and little code.
    ///
    /// # Safety
    /// The live part of the tile must be in the tensor, and nothing may be using its place in shared memory.
    #[inline(always)]
    pub(super) unsafe fn start(&self) {
        // The compilers cannot see this count, and so leave the loop rolled.
        let pass = ptx::threads() / 8;
        let ((mut row, column), mut from, mut to) = (Self::own(), self.from, self.to);
        loop {
            let live = if row < self.live.0 { self.live.1.saturating_sub(column) } else { 0 };
            // SAFETY: `live` stops at the tile's edges.
            unsafe { self.start_row(to, from, live, row < self.size.0) };
            (row, from, to) = (row + pass, from.wrapping_add(pass as usize * self.stride), to + 128 * pass);
            if row >= self.size.0 {
                return;
            }
        }
    }

    /// Like [`Self::start`], but `line` says where each row starts, and whether it is live.
    ///
    /// # Safety
    /// As for [`Self::start`].
    #[inline(always)]
    pub(super) unsafe fn start_gathered(&self, line: impl Fn(u32) -> (*const u8, bool)) {
        let (pass, (first, column)) = (self.threads / 8, Self::own());
        for skipped in (0..self.size.0.div_ceil(pass)).map(|number| number * pass) {
            let (from, is_live) = line(first + skipped);
            let live = if is_live { self.live.1.saturating_sub(column) } else { 0 };
            // SAFETY: `live` stops at the tile's edges.
            unsafe {
                self.start_row(
                    self.to + 128 * skipped,
                    from.wrapping_add(column as usize),
                    live,
                    first + skipped < self.size.0,
                )
            };
        }
    }

    /// Starts the copy if it has an edge, and otherwise leaves it to [`Self::start_if_whole`].
    ///
    /// # Safety
    /// As for [`Self::start`].
    #[inline(always)]
    pub(super) unsafe fn start_if_ragged(&self) {
        if self.wanted && self.live != self.size {
            // SAFETY: the caller's promise.
            unsafe { self.start() };
        }
    }

    /// Starts the copy if it has no edge. It has no branch, so ptxas can put it between a product's instructions.
    ///
    /// # Safety
    /// As for [`Self::start`].
    #[inline(always)]
    pub(super) unsafe fn start_if_whole(&self) {
        let (pass, (row, column), mut from) = (self.threads / 8, Self::own(), self.from);
        let live = if self.size.1.is_multiple_of(128) { self.size.1 } else { self.size.1.saturating_sub(column) };
        let whole = self.wanted & (self.live == self.size);
        for turn in 0..self.size.0.div_ceil(pass) {
            let wanted = whole & (self.size.0.is_multiple_of(pass) || row + turn * pass < self.size.0);
            // SAFETY: all of the tile is live.
            unsafe { self.start_row(self.to + 128 * turn * pass, from, live, wanted) };
            from = from.wrapping_add(pass as usize * self.stride);
        }
    }

    /// This thread's first row, and its first byte.
    #[inline(always)]
    pub(super) fn own() -> (u32, u32) {
        (ptx::thread() / 8, ptx::thread() % 8 * 16)
    }

    /// Copies 16 bytes into each box, with zeros for all but the `live` bytes that start at `from`.
    ///
    /// # Safety
    /// If `wanted`, `to` must be in the first box, and the live bytes in the tensor.
    #[inline(always)]
    unsafe fn start_row(&self, to: u32, from: *const u8, live: u32, wanted: bool) {
        for number in 0..self.size.1.div_ceil(128) {
            let (from, bytes) = (from.wrapping_add(128 * number as usize), live.saturating_sub(128 * number).min(16));
            // SAFETY: the caller's promise.
            unsafe { copy_async(to + number * 128 * self.size.0, from, 16, bytes, wanted) };
        }
    }
}
