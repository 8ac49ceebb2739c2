//! What the tests of `gpu-kernels` and `example-kernels` share.
//!
//! An [`Array`] is a view inside a larger tensor, so that a stray read shows in a result and a stray write in its
//! surroundings. It is checked against [`Bound`]s: f64 values, with errors worked out from the rounding of the types
//! involved. [`table!`] runs each test on each device.
//!
//! ```
//! use test_rig::{Array, Placement};
//!
//! let mut y = Array::state(&test_rig::cpu(), &[2, 2], Placement::Transposed, &[0.0; 4])?;
//! y.tensor.write(&[0.0f32, 0.1, 0.2, 0.3])?;
//! y.equals(|index| index as f64 / 10.0)?;
//! # Ok::<(), tile_runtime::Error>(())
//! ```

mod array;
mod blocks;
mod bound;
mod faults;
mod number;
mod operand;
mod packed;
mod pages;
mod placement;
mod rotation;
mod segments;
mod table;

pub use array::Array;
pub use blocks::BlockTable;
pub use bound::{Bound, dot, exactly, sum_error};
pub use faults::index_of;
pub use number::Number;
pub use operand::{Matrix, Operand};
pub use packed::{CODINGS, decode};
pub use pages::PageTable;
pub use placement::Placement;
pub use rotation::{Test, every_variant_runs};
pub use segments::{hostile_counts, segment_of, segments};
pub use table::{cpu, gpu, reopen, seeded};
