//! The pipeline that feeds the tensor cores. Offsets count bytes of shared memory.

/// The width of a box: what the copy engine moves at once, and what one swizzle spans.
pub const BOX_WIDTH: u32 = 128;
/// A balanced axis's tiles are multiples of this long, which keeps them on 16-byte units.
pub const BALANCE_GRAIN: u32 = 8;
/// The rows of the box in which a warp stores its part of an output.
pub const STORE_ROWS: u32 = 16;
pub const STORE_BOX_BYTES: u32 = STORE_ROWS * BOX_WIDTH;
/// A buffer's two barriers: one says that it is full, and one that it is empty.
pub const BARRIER_PAIR_BYTES: u32 = 16;
/// The most resident operands that there are barriers for.
pub const MAX_RESIDENTS: usize = 7;
/// The tiles that the scheduling warp may find ahead of the others, and the words of each.
pub const QUEUE_DEPTH: u32 = 4;
pub const QUEUE_ENTRY_WORDS: u32 = 16;
pub const QUEUE_BYTES: u32 = QUEUE_DEPTH * (4 * QUEUE_ENTRY_WORDS + BARRIER_PAIR_BYTES);

/// On Hopper the stages start at offset 0. On sm_80 each operand has its own, and only `stages` applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pipeline {
    pub stages: u32,
    pub stage_bytes: u32,
    /// The number of resident operands. Each has two buffers, unless its bit in `single` is set.
    pub residents: u32,
    pub single: u32,
    /// Where the warps' boxes for outgoing tiles are, and how many each has.
    pub epilogue: u32,
    pub epilogue_stages: u32,
    pub barriers: u32,
    /// Where the queue of a kernel with segments is.
    pub queue: u32,
    pub maps: u32,
    pub cluster: u32,
    pub order: Order,
    /// Whether some operand is early. The producer then waits for the launch before only when it copies another.
    pub preloads: bool,
    /// The grid axis whose tiles a launch may shorten, so that they fill the device evenly.
    pub balanced: Option<usize>,
    /// Registers for each thread of the producer's warpgroup and of the consumers', if they differ.
    pub registers: Option<(u32, u32)>,
}

impl Pipeline {
    pub const NONE: Self = Self {
        stages: 0,
        stage_bytes: 0,
        residents: 0,
        single: 0,
        epilogue: 0,
        epilogue_stages: 0,
        barriers: 0,
        queue: 0,
        maps: 0,
        cluster: 1,
        order: Order::Plain,
        preloads: false,
        balanced: None,
        registers: None,
    };

    /// The buffers that have a pair of barriers: the stages, then the resident operands'.
    pub const fn buffers(self) -> u32 {
        self.stages + 2 * self.residents
    }
}

/// The order in which persistent blocks take the grid's tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The innermost axis runs fastest.
    Plain,
    /// Bands of rows, column by column, so that the blocks in flight share operands in L2.
    Banded,
    /// The last tile with the first, and so on inwards, which evens out causal work.
    Folded,
}

/// The shared memory that an operand's tile takes. Its rows are padded to whole boxes.
pub const fn boxed_bytes(rows: u32, row_bytes: u32) -> u32 {
    rows.saturating_mul(row_bytes.next_multiple_of(BOX_WIDTH))
}

/// The rows of a trimmed box for a tile with so many, along an axis of this length whose tiles are `step` apart.
#[inline(always)]
pub fn trimmed_rows(rows: u32, length: u32, step: u32) -> u32 {
    rows.min(step).min(length.max(1))
}

/// What each warp of a sliced product has of shared memory: room for a tile of the right side, which has so many
/// `columns` and this `depth`, and later for its sums of so many `rows`.
pub const fn slice_bytes(rows: u32, columns: u32, depth: u32) -> u32 {
    let (operand, sums) = (boxed_bytes(columns, 2 * depth), 4 * rows * columns);
    (if operand > sums { operand } else { sums }).next_multiple_of(8 * BOX_WIDTH)
}
