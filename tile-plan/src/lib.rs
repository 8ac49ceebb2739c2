//! The plan of a tile kernel: its types, and every formula for a size. Use it through `tile-dsl`.
//!
//! `#[kernel]` makes these values, and writes them into each variant as constants. The lowerings follow them, and
//! assert at compile time that they have the room and the paths that a body needs.
#![no_std]
#![allow(missing_docs, reason = "all but `ElementType` and `Coding` is hidden from authors")]

mod axis;
mod element;
mod format;
mod grid;
mod layout;
mod path;
mod pipeline;
mod variant;

pub use element::ElementType;
pub use format::Coding;

/// Every type and every variant of an enum. With all in scope, a value's `Debug` text is an expression for it.
#[doc(hidden)]
pub mod names {
    pub use crate::ElementType::*;
    pub use crate::plan::{Access::*, Architecture::*, Cache::*, Coverage::*, Indexing::*, Lowering::*};
    pub use crate::plan::{Order::*, Path::*, Role::*, Side::*, *};
    pub use core::option::Option::{None, Some};
}

#[doc(hidden)]
pub mod plan {
    pub use crate::format::{CodeOrder, Format, Offset, PACKED_BLOCK, PIECE_BYTES, STRIP, in_strip};
    pub use crate::{axis::*, grid::*, layout::*, path::*, pipeline::*, variant::*};
}
