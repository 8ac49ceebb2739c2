//! What shapes a grid besides its axes' lengths. A tensor is known by its first word among the launch's.

/// The blocks that share a grid with segments on the CPU. Each reads the segments' counts once.
pub const CPU_SEGMENTED_BLOCKS: u32 = 256;
/// The fewest tiles of a loop that are worth a block of their own, and the merge that follows.
pub const MIN_SHARE: u32 = 2;
/// The start of a device's workspace holds a counter for each slot. The slots follow.
pub const WORKSPACE_COUNTER_BYTES: u32 = 64 << 10;

/// The sequences that lie end to end along one or two axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segmentation {
    /// The axis that numbers them.
    pub number: usize,
    /// The grid axis and the looped axis that they cut up, each with the tensor of its counts.
    pub tiled: Option<(usize, usize)>,
    pub looped: Option<(usize, usize)>,
}

/// A loop that several blocks share when the grid would not fill the device. Each leaves its part of the result in a
/// slot of the device's workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Split {
    pub axis: usize,
    pub tile: u32,
    /// Blocks to aim at for each multiprocessor. There is a slot for each.
    pub occupancy: u32,
    pub slot_bytes: u32,
    /// Where in shared memory a block learns whether it was the last to finish.
    pub flag: u32,
    /// Tensors that bound a segment's loop, and so say how far to split it: one of lengths, and one of origins.
    pub lengths: Option<usize>,
    pub origins: Option<usize>,
}

/// The blocks that share each of a dense grid's `tiles`, given the `slots` to fill and the tiles of the loop.
#[inline(always)]
pub const fn parts(tiles: u32, slots: u32, loop_tiles: u32) -> u32 {
    match slots.checked_div(tiles) {
        Some(parts) => useful_parts(parts, loop_tiles),
        None => 1,
    }
}

/// How many of `parts` blocks a loop can keep busy. The merge takes longer with each, so that the best count grows as
/// the loop's square root.
#[inline(always)]
pub const fn useful_parts(parts: u32, loop_tiles: u32) -> u32 {
    const fn least(a: u32, b: u32) -> u32 {
        if a < b { a } else { b }
    }
    let most = least(least(parts, loop_tiles / MIN_SHARE), 1 << ((34 - loop_tiles.leading_zeros()) / 2));
    if most == 0 { 1 } else { most }
}

/// The words in a slot for one word of a tile's elements. Rows are padded to 16 bytes.
pub const fn plane_words(rows: u32, columns: u32) -> u32 {
    rows * columns.next_multiple_of(4)
}

/// What a slot takes for a tile, and for a value beside each of its rows.
pub const fn slot_bytes(rows: u32, columns: u32, element_bytes: u32, row_bytes: u32) -> u32 {
    (plane_words(rows, columns) * element_bytes + rows * row_bytes).next_multiple_of(128)
}
