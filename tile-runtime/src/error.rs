//! Everything that can go wrong, each in one line.

use std::ops::Range;

use tile_dsl::{Coding, ElementType, lowering::MAX_LENGTH};

use crate::tensor::MAX_RANK;

/// The result of an operation on a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused or failed. Kernels, parameters and axes go by the names that their author gave them.
#[derive(Clone, Debug, thiserror::Error)]
#[cfg_attr(test, derive(PartialEq))]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message says what it and its fields mean")]
pub enum Error {
    #[error("no NVIDIA driver was found ({reason})")]
    #[non_exhaustive]
    NoDriver { reason: String },
    #[error("the NVIDIA driver is too old: install version 535 or later, for CUDA 12.2")]
    #[non_exhaustive]
    OldDriver,
    #[error("there is no GPU {ordinal}: the driver sees {count}")]
    #[non_exhaustive]
    NoSuchGpu { ordinal: usize, count: usize },
    #[error(
        "{name} has compute capability {major}.{minor}, but kernels need 8.0 or later: \
         an A100, an RTX 30 card or anything newer"
    )]
    #[non_exhaustive]
    UnsupportedGpu { name: String, major: i32, minor: i32 },
    #[error("TILE_TARGET is `{forced}`, but on {name} it can only be {}", loadable.join(" or "))]
    #[non_exhaustive]
    ForcedTarget { forced: String, name: String, loadable: Vec<&'static str> },
    #[error("{call} failed with {name} (CUDA error {code})")]
    #[non_exhaustive]
    Driver { call: &'static str, code: i32, name: String },
    #[error("the driver could not compile `{entry}`: {name} (CUDA error {code}) {}", log.trim().replace('\n', "; "))]
    #[non_exhaustive]
    Compile { entry: &'static str, code: i32, name: String, log: String },
    #[error("could not start the CPU's threads: {reason}")]
    #[non_exhaustive]
    Threads { reason: String },
    #[error("out of {memory} memory: could not allocate {bytes} bytes")]
    #[non_exhaustive]
    OutOfMemory { memory: &'static str, bytes: usize },

    #[error("a tensor has 1 to {MAX_RANK} axes, not {rank}")]
    #[non_exhaustive]
    Rank { rank: usize },
    #[error("a tensor of shape {shape:?} is too large to address")]
    #[non_exhaustive]
    TooLarge { shape: Vec<usize> },
    #[error("{count} values do not make a tensor of shape {shape:?}")]
    #[non_exhaustive]
    ValueCount { shape: Vec<usize>, count: usize },
    #[error("a tensor of shape {shape:?} has no axis {axis}")]
    #[non_exhaustive]
    NoSuchAxis { shape: Vec<usize>, axis: usize },
    #[error("{range:?} is not within axis {axis} of shape {shape:?}")]
    #[non_exhaustive]
    OutOfRange { shape: Vec<usize>, axis: usize, range: Range<usize> },
    #[error("axis {axis} of shape {shape:?} does not split into {lengths:?}")]
    #[non_exhaustive]
    Split { shape: Vec<usize>, axis: usize, lengths: [usize; 2] },
    #[error("{order:?} does not name each axis of shape {shape:?} once")]
    #[non_exhaustive]
    Permutation { shape: Vec<usize>, order: Vec<usize> },
    #[error("the matrix is not 2:4 sparse: row {row} has over two nonzeros in the four columns from {column}")]
    #[non_exhaustive]
    NotSparse { row: usize, column: usize },
    #[error("{coding:?} cannot have groups of {group}: Int6 has 16, and the others a power of two from 32")]
    #[non_exhaustive]
    Group { coding: Coding, group: usize },
    #[error("a packed matrix cannot be cut at row {row}, only at a multiple of 8")]
    #[non_exhaustive]
    Strip { row: usize },
    #[error("{address:#x} is not the address of an {element}")]
    #[non_exhaustive]
    Address { address: u64, element: ElementType },
    #[error("strides {strides:?} do not give each element of shape {shape:?} a place of its own")]
    #[non_exhaustive]
    Strides { shape: Vec<usize>, strides: Vec<usize> },
    #[error("this view of shape {shape:?} is broadcast, so it cannot be written")]
    #[non_exhaustive]
    Broadcast { shape: Vec<usize> },

    #[error("cannot {action} inside a capture, which only records launches")]
    #[non_exhaustive]
    Capturing { action: &'static str },
    #[error("tuning takes one launch, on this device and with something to write, not {count}")]
    #[non_exhaustive]
    TuningLaunches { count: usize },
    #[error("the result has shape {:?} on {} but {:?} on {}", shapes[0], devices[0], shapes[1], devices[1])]
    #[non_exhaustive]
    ShapesDiffer { devices: [String; 2], shapes: [Vec<usize>; 2] },
    #[error(
        "{count} of the elements differ; the first, at {index:?}, is {} on {} but {} on {}",
        values[0], devices[0], values[1], devices[1]
    )]
    #[non_exhaustive]
    ValuesDiffer { devices: [String; 2], count: usize, index: Vec<usize>, values: Box<[String; 2]> },

    #[error("{kernel}: the arguments do not match the parameters")]
    #[non_exhaustive]
    Signature { kernel: &'static str },
    #[error("{kernel}: `{parameter}` belongs to another device")]
    #[non_exhaustive]
    ForeignTensor { kernel: &'static str, parameter: &'static str },
    #[error("{kernel}: `{parameter}` has shape {shape:?}, but its only axes are ({})", axes.join(", "))]
    #[non_exhaustive]
    TooManyAxes { kernel: &'static str, parameter: &'static str, shape: Vec<usize>, axes: Vec<&'static str> },
    #[error(
        "{kernel}: axis {axis} has length {} in `{}` but {} in `{}`",
        lengths[0], parameters[0], lengths[1], parameters[1]
    )]
    #[non_exhaustive]
    LengthMismatch { kernel: &'static str, axis: &'static str, parameters: [&'static str; 2], lengths: [usize; 2] },
    #[error("{kernel}: axis {axis} has length {length}, over the limit of {MAX_LENGTH}")]
    #[non_exhaustive]
    AxisTooLong { kernel: &'static str, axis: &'static str, length: usize },
    #[error("{kernel}: the grid over ({}) has 2^31 tiles or more; launch it in parts", axes.join(", "))]
    #[non_exhaustive]
    GridTooLarge { kernel: &'static str, axes: Vec<&'static str> },
    #[error("{kernel}: axis {axis} has length {length}, but is held whole in a tile of at most {largest}")]
    #[non_exhaustive]
    TileTooSmall { kernel: &'static str, axis: &'static str, length: usize, largest: usize },
    #[error("{kernel} is not compiled for this kind of device")]
    #[non_exhaustive]
    NoCode { kernel: &'static str },
    #[error("{kernel} is not compiled for {given}, only for {}", compiled.join(" and "))]
    #[non_exhaustive]
    ElementTypes { kernel: &'static str, given: String, compiled: Vec<String> },
    #[error(
        "{kernel}: `{parameter}` must be contiguous along {axis}, in rows that start at multiples of 16 bytes; \
         copy it to a tensor of its own"
    )]
    #[non_exhaustive]
    Misaligned { kernel: &'static str, parameter: &'static str, axis: &'static str },
    #[error("{kernel}: the output `{output}` may share memory with `{other}`")]
    #[non_exhaustive]
    Aliased { kernel: &'static str, output: &'static str, other: &'static str },
    #[error("{kernel}: the output `{output}` is broadcast, so it overlaps itself")]
    #[non_exhaustive]
    BroadcastOutput { kernel: &'static str, output: &'static str },
}
