//! What the tests of kernels share.
//!
//! An [`Array`] is a view inside a larger tensor, so that a stray read shows in a result and a stray write in its
//! surroundings. It is checked against [`Bound`]s: f64 values, with errors worked out from the rounding of the types
//! involved. [`table!`] runs each test on each device.

mod array;
mod blocks;
mod bound;
mod faults;
mod number;
mod operand;
mod placement;
mod table;

pub use array::Array;
pub use blocks::BlockTable;
pub use bound::{Bound, dot, exactly, sum_error};
pub use faults::index_of;
pub use number::Number;
pub use operand::{Matrix, Operand};
pub use placement::Placement;
pub use table::{cpu, gpu, reopen, seeded};
