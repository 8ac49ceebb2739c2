//! The sizes on which a launch and its device code must agree.

/// Linear and attention: one warpgroup copies, and two compute 64 rows each.
pub mod pipeline {
    pub const THREADS: u32 = 384;
    pub const ROWS: u32 = 128;
    /// The columns of a box, which the copy engine swizzles within rows of 128 bytes.
    pub const BOX_COLUMNS: u32 = 64;
    /// All that Hopper gives a block.
    pub const SHARED_BYTES: u32 = 227 * 1024;
}

pub mod attention {
    pub const KEYS: u32 = 128;
}

/// LayerNorm and softmax, in which one or more warps hold a row in registers.
pub mod rowwise {
    /// A partial result from each of up to eight warps, for each of two reductions.
    pub const SHARED_BYTES: u32 = 2 * 8 * size_of::<f32>() as u32;

    /// A block's threads, when `warps` share a row. A block holds its registers until its last warp ends, so it is
    /// small; but with only one warp, a multiprocessor would run out of blocks.
    pub const fn threads(warps: u32) -> u32 {
        if warps == 1 { 64 } else { 32 * warps }
    }
}

pub mod gelu {
    pub const THREADS: u32 = 128;
    pub const ROWS: u32 = 16;
    pub const COLUMNS: u32 = 256;
}

pub mod matvec {
    pub const THREADS: u32 = 128;
    pub const ROWS: u32 = 8;
}
