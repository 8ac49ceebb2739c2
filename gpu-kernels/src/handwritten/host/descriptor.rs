//! Short ways to write the parts of a [`Kernel`](tile_dsl::launch::Kernel).

use tile_dsl::ElementType;
use tile_dsl::launch::{Access, Architecture, Axis, Code, Coverage, GpuCode, Parameter, Persistent, TensorMap};

use crate::handwritten::geometry::pipeline;

pub const BF16: Option<ElementType> = Some(ElementType::Bf16);
pub const F32: Option<ElementType> = Some(ElementType::F32);
pub const I32: Option<ElementType> = Some(ElementType::I32);

/// An entry's name and its module.
pub type Entry = (&'static str, &'static [u8]);
/// For each parameter, the axis along which it moves in 16-byte units.
pub type VectorAxes = &'static [Option<usize>];

macro_rules! entry {
    ($name:literal) => {
        (concat!("handwritten_", $name), include_bytes!(concat!(env!("OUT_DIR"), "/ptx/handwritten_", $name, ".lz4")))
    };
}
pub(super) use entry;

pub const fn axis(name: &'static str, coverage: Coverage) -> Axis {
    Axis { name, coverage }
}

pub const fn parameter(name: &'static str, access: Access, axes: &'static [usize]) -> Parameter {
    Parameter { name, access, axes }
}

pub const fn map(parameter: usize, axes: &'static [usize], rows: u32) -> TensorMap {
    TensorMap { parameter, axes, rows, grouped: false, trimmed: false }
}

/// Code that is launched with a block for each tile.
pub const fn plain(entry: Entry, threads: u32, shared_bytes: u32, vector_axes: VectorAxes) -> Code {
    Code::Gpu(gpu_code(entry, threads, shared_bytes, vector_axes))
}

/// Code whose blocks, one to a multiprocessor, walk the tiles along `[rows, columns]`, with at least four stages.
pub const fn pipelined(
    entry: Entry,
    [rows, columns]: [usize; 2],
    maps: &'static [TensorMap],
    vector_axes: VectorAxes,
) -> Code {
    let persistent =
        Some(Persistent { rows, columns, occupancy: 1, stages: 4, cluster: 1, balanced: None, preloads: false, maps });
    Code::Gpu(GpuCode { persistent, ..gpu_code(entry, pipeline::THREADS, pipeline::SHARED_BYTES, vector_axes) })
}

const fn gpu_code((entry, ptx): Entry, threads: u32, shared_bytes: u32, vector_axes: VectorAxes) -> GpuCode {
    let architectures = &[Architecture::Sm90a];
    GpuCode {
        entry,
        ptx,
        architectures,
        threads,
        shared_bytes,
        vector_axes,
        max_blocks: u32::MAX,
        split: None,
        persistent: None,
    }
}
