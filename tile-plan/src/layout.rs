//! How a tile is dealt out over a block's threads.

use crate::axis::Side;

/// A variant's one layout of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Adjacent columns that a thread holds.
    pub run: u32,
    /// A thread's rows come in sets of this many.
    pub row_run: u32,
    /// Lanes of a warp that share a row, and that share a column.
    pub column_lanes: u32,
    pub row_lanes: u32,
    pub column_warps: u32,
    pub row_warps: u32,
    /// If one warp holds a tile, how many hold it alike. Each takes a slice of a product's loop.
    pub slices: u32,
}

impl Layout {
    /// One thread, as on the CPU.
    pub const SERIAL: Self = Self { row_lanes: 1, ..Self::blocked(1, 1, (1, 1)) };

    /// Each lane takes a `run` of a row, and `column_lanes` lanes lie side by side.
    pub const fn blocked(run: u32, column_lanes: u32, (row_warps, column_warps): (u32, u32)) -> Self {
        Self { run, row_run: 1, column_lanes, row_lanes: 32 / column_lanes, column_warps, row_warps, slices: 1 }
    }

    /// As the tensor cores leave a sum: a lane has two columns of every eight, in two rows of every sixteen.
    pub const fn accumulator(warps: (u32, u32)) -> Self {
        Self { row_run: 2, ..Self::blocked(2, 4, warps) }
    }

    /// The threads that hold tiles.
    pub const fn threads(self) -> u32 {
        self.along(Side::Rows) * self.along(Side::Columns) * self.slices
    }

    pub const fn lanes(self, side: Side) -> u32 {
        match side {
            Side::Rows => self.row_lanes,
            Side::Columns => self.column_lanes,
            Side::Neither => 1,
        }
    }

    pub const fn warps(self, side: Side) -> u32 {
        match side {
            Side::Rows => self.row_warps,
            Side::Columns => self.column_warps,
            Side::Neither => 1,
        }
    }

    /// The threads that share out an axis on this side.
    pub const fn along(self, side: Side) -> u32 {
        self.lanes(side) * self.warps(side)
    }

    /// How many of a tile's indices one thread holds.
    pub const fn slots(self, side: Side, tile: u32) -> u32 {
        let run = match side {
            Side::Rows => self.row_run,
            Side::Columns => self.run,
            Side::Neither => return 1,
        };
        tile.div_ceil(self.along(side) * run) * run
    }

    /// The indices that all threads' slots cover: the tile size, rounded up.
    pub const fn capacity(self, side: Side, tile: u32) -> u32 {
        self.slots(side, tile) * self.along(side)
    }

    /// Where line `line` starts in the shared buffer of a transposed load, whose lines hold `bytes`. Neighbouring lanes
    /// read lines that lie a run apart, so 16 spare bytes after each run put those in different banks.
    #[inline(always)]
    pub const fn transposed_offset(self, line: u32, bytes: u32) -> u32 {
        (line * bytes.div_ceil(16) + line / self.run) * 16
    }
}
