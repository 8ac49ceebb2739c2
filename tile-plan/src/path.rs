//! How a kernel reaches one of its parameters. Offsets count bytes of shared memory.

/// The most tensors that a kernel's products may take on sm_80.
pub const MAX_OPERANDS: usize = 8;

/// What a kernel does with a parameter, as far as a launch must know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It is a value, not a tensor.
    Scalar,
    /// The kernel reads it once the launches before have ended.
    Read,
    /// The kernel may read it while the launches before still run, so it overlaps them only if none of them writes it.
    ReadEarly,
    /// The kernel writes it, and may read it.
    Write,
}

/// How the indices of a view's tiled axes lead to memory. At most one of the two axes is not linear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexing {
    Linear,
    /// An index is a group and one of its members, each with a stride of its own.
    Grouped,
    /// Each `size` indices are a page, which a table places.
    Paged {
        size: u32,
    },
}

impl Indexing {
    /// How many of a tile's `rows` the copy engine moves at once.
    pub const fn box_rows(self, rows: u32) -> u32 {
        match self {
            Self::Paged { size } if size < rows => size,
            _ => rows,
        }
    }
}

/// How a parameter's tiles travel on the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// Threads read and write global memory.
    Direct,
    /// Copied to shared memory before the launch ahead has ended.
    Staged { offset: u32 },
    /// An input that is contiguous down a tile's rows. Each load passes through shared memory.
    Transposed { offset: u32 },
    /// An operand that takes a stage of the pipeline at each product. A cluster's blocks may each copy a share for all.
    /// If it is `trimmed`, its boxes have no more rows than a tile can have live: the copy engine takes three times as
    /// long over a row past the tensor's end as over a real one. If it is `early`, its copies do not wait for the
    /// launch before.
    Streamed { map: u32, multicast: bool, trimmed: bool, early: bool },
    /// An operand that is copied once for each tile of the grid, or if it is `held`, whenever a product takes another
    /// tile of it.
    Resident { map: u32, offset: u32, slot: u32, trimmed: bool, held: bool },
    /// No parameter, but a tile that the threads have put in the plan's `buffer`, for a product to take.
    Buffered,
    /// An output that leaves through the copy engine.
    TmaStore { map: u32 },
    /// An operand on sm_80, which the threads copy into stages of its own.
    Multistage(Stages),
    /// An operand that each warp fetches for itself: a packed one, or either side of a sliced product.
    Fetched,
}

/// An operand's buffers on sm_80, each the size of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stages {
    /// The operand's place among the kernel's.
    pub slot: u32,
    pub offset: u32,
    pub count: u32,
    /// The looped axis along which tiles are copied ahead, and which way.
    pub along: Option<usize>,
    pub backwards: bool,
}

/// How soon L2 evicts a parameter's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    Normal,
    /// First.
    Stream,
    /// Last.
    Keep,
}
