//! How a kernel's blocks cover its axes. An axis is known by its place in the kernel's list.

/// The most axes that a kernel may have.
pub const MAX_AXES: usize = 8;
/// The longest axis. It leaves room for a tile past the end within an `i32`.
pub const MAX_LENGTH: usize = (1 << 31) - (1 << 20);

/// How blocks cover an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// A block for each tile. The grid is the product of these axes' tile counts, and stays under 2^31.
    Grid,
    /// Each block walks or indexes the whole axis.
    Looped,
    /// One tile holds the axis, so a variant serves only lengths up to its tile size.
    Whole,
    /// Each index of grid axis `of` stands for a group of this axis's, and a tile of `of` holds whole groups.
    Member { of: usize },
    /// It numbers segments. Each has a grid of its own, which is as long as the segment along axis `tiled`.
    Segment { tiled: Option<usize> },
    /// The lowering indexes it: it is picked, or runs along a table of pages.
    Indexed,
}

/// Which of a block's threads an axis is spread over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Rows,
    Columns,
    Neither,
}

/// How many of an axis's indices a tile of `size` holds, if each stands for a group of `members`.
#[inline(always)]
pub const fn groups_in_tile(size: u32, members: u32) -> u32 {
    if members == 0 || members > size { 1 } else { size / members }
}
