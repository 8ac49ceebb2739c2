//! What `#[kernel]` decides about a variant at compile time.

/// Which of a block's threads an axis is spread over.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Rows,
    Columns,
    Neither,
}

/// [`Side::Rows`], as a type.
pub enum Down {}
/// Any other [`Side`], as a type.
pub enum Across {}

/// What the threads that run this copy of a body do.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Everything.
    Alone,
    /// One thread that only feeds the copy pipeline, and holds no tiles.
    Copies,
    /// Warps that multiply on the tensor cores. On Hopper they take operands from the copy pipeline.
    Computes,
}

/// How a persistent block's turn maps to a tile of the grid.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// The innermost axis runs fastest.
    Plain,
    /// Bands of rows, column by column, so that the blocks in flight share operands in L2.
    Banded,
    /// The last tile with the first, and so on inwards, which evens out causal work.
    Folded,
}

/// A variant's one layout, and its shared memory. Offsets are in bytes.
#[derive(Clone, Copy)]
pub struct Plan {
    pub role: Role,
    /// Adjacent columns that a thread holds.
    pub run: u32,
    /// Lanes of a warp that share a row.
    pub column_lanes: u32,
    pub column_warps: u32,
    pub row_warps: u32,
    /// Whether any parameter is [`Path::Staged`].
    pub staged: bool,
    /// Where reductions across warps keep each warp's part, and the result.
    pub partials: u32,
    pub totals: u32,
    pub pipeline: Pipeline,
}

/// The copy pipeline of a tensor-core kernel. Its ring of stages starts at offset 0. On sm_80 only `stages` applies.
#[derive(Clone, Copy)]
pub struct Pipeline {
    pub stages: u32,
    pub stage_bytes: u32,
    /// The number of [`Path::Resident`] parameters.
    pub residents: u32,
    /// Where each warp's buffers for outgoing tiles are, and how many it has.
    pub outbox: u32,
    pub outbox_depth: u32,
    pub barriers: u32,
    pub maps: u32,
    pub cluster: u32,
    pub order: Order,
    /// Registers for each thread of the copying and the computing warpgroups, if they differ.
    pub registers: Option<(u32, u32)>,
}

impl Plan {
    /// One thread, as on the CPU.
    pub const SERIAL: Self = Self {
        role: Role::Alone,
        run: 1,
        column_lanes: 1,
        column_warps: 1,
        row_warps: 1,
        staged: false,
        partials: 0,
        totals: 0,
        pipeline: Pipeline {
            stages: 0,
            stage_bytes: 0,
            residents: 0,
            outbox: 0,
            outbox_depth: 0,
            barriers: 0,
            maps: 0,
            cluster: 1,
            order: Order::Plain,
            registers: None,
        },
    };
}

/// How a parameter's tiles travel on the GPU.
#[derive(Clone, Copy, PartialEq)]
pub enum Path {
    /// Threads read and write global memory.
    Direct,
    /// Copied to shared memory before the launch ahead has ended.
    Staged { offset: u32 },
    /// An input that is contiguous down a tile's rows. Each load passes through shared memory.
    Transposed { offset: u32 },
    /// An operand that takes a stage of the ring at each product. A cluster's blocks may each copy a share for all.
    Streamed { map: u32, multicast: bool },
    /// An operand that is copied once for each tile of the grid.
    Resident { map: u32, offset: u32, slot: u32 },
    /// An output that leaves through the copy engine.
    Posted { map: u32 },
    /// An operand on sm_80, which the threads copy into buffers of its own.
    Buffered(Ring),
}

/// An operand's buffers on sm_80, each the size of a tile.
#[derive(Clone, Copy, PartialEq)]
pub struct Ring {
    /// The operand's place among the kernel's.
    pub slot: u32,
    pub offset: u32,
    pub stages: u32,
    /// The looped axis along which tiles are copied ahead, and which way.
    pub along: Option<usize>,
    pub backwards: bool,
}

impl Ring {
    pub const NONE: Self = Self { slot: 0, offset: 0, stages: 1, along: None, backwards: false };
}

/// How soon L2 evicts a parameter's data.
#[derive(Clone, Copy, PartialEq)]
pub enum Cache {
    Normal,
    /// First.
    Stream,
    /// Last.
    Keep,
}
