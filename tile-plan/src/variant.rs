//! What holds throughout one variant.

use crate::grid::Split;
use crate::layout::Layout;
use crate::pipeline::Pipeline;

/// The widest value that threads exchange: three words.
pub const MAX_VALUE_BYTES: u32 = 12;
/// The stack that a thread needs to run CPU code.
pub const CPU_STACK_BYTES: usize = 64 << 20;

/// A set of GPU instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// Runs on compute capability 8.0 and all that follow it.
    Sm80,
    /// Runs on Hopper alone.
    Sm90a,
}

impl Architecture {
    /// Its name in PTX.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm90a => "sm_90a",
        }
    }
}

/// How a variant's body becomes code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lowering {
    /// One thread, whose tiles are arrays.
    Cpu,
    /// Any GPU, without its tensor cores.
    Simt,
    /// Products by `mma.sync`, fed by `cp.async`.
    MmaSync,
    /// Products by `mma.sync` in which each warp takes a slice of the loop, and fetches its own operands.
    Sliced,
    /// Products by `wgmma`, fed by a producer through TMA.
    Wgmma,
}

/// What the threads that run one copy of a body do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// They hold the tiles. Only [`Lowering::Wgmma`] has any other role.
    Consumer,
    /// One thread that feeds the pipeline, and holds no tiles.
    Producer,
}

/// Bytes of shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    pub offset: u32,
    pub bytes: u32,
}

/// A variant's lowering, its layout and its shared memory, in one role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub lowering: Lowering,
    pub role: Role,
    pub layout: Layout,
    /// Whether any parameter is staged.
    pub staged: bool,
    /// Where a reduction across warps keeps a value for each warp and each index that it keeps, and their totals.
    pub partials: Region,
    pub totals: Region,
    /// Where a tile goes that is a side of `add_product`. On Hopper a second such buffer follows it. In a sliced
    /// variant, each warp has a part of it, and their total follows those.
    pub buffer: Region,
    pub pipeline: Pipeline,
    pub split: Option<Split>,
}

impl Plan {
    /// One thread, as on the CPU.
    pub const SERIAL: Self = Self {
        lowering: Lowering::Cpu,
        role: Role::Consumer,
        layout: Layout::SERIAL,
        staged: false,
        partials: Region { offset: 0, bytes: 0 },
        totals: Region { offset: 0, bytes: 0 },
        buffer: Region { offset: 0, bytes: 0 },
        pipeline: Pipeline::NONE,
        split: None,
    };

    pub const fn uses_tensor_cores(self) -> bool {
        matches!(self.lowering, Lowering::MmaSync | Lowering::Sliced | Lowering::Wgmma)
    }

    pub const fn is_producer(self) -> bool {
        matches!(self.role, Role::Producer)
    }

    /// Whether a launch may shorten the tiles along this axis.
    pub const fn balances(self, axis: usize) -> bool {
        matches!(self.pipeline.balanced, Some(balanced) if balanced == axis)
    }

    /// The words that end a launch's: a balanced axis's step, whether a launch that preloads overlaps the one before,
    /// and a split loop's workspace and its count of slots.
    pub const fn last_words(self) -> usize {
        self.pipeline.balanced.is_some() as usize + self.pipeline.preloads as usize + 2 * self.split.is_some() as usize
    }

    /// Whether blocks may share the loop along this axis.
    pub const fn splits(self, axis: usize) -> bool {
        matches!(self.split, Some(split) if split.axis == axis)
    }
}
