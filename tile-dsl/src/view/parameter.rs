//! What a view knows of its tensor at compile time.

use crate::Element;
use crate::lowering::{Cache, Indexing, Path, Plan};

/// One tensor parameter of a kernel. A function that takes a [`View`](crate::View) is generic over it.
///
/// # Safety
/// The constants must agree with the plan and with the variant's description. Only `#[kernel]` implements this.
pub unsafe trait Parameter: 'static {
    /// What the tensor holds.
    type Element: Element;
    /// [`In`](crate::In), [`Weights`](crate::Weights), [`Out`](crate::Out), [`InOut`](crate::InOut),
    /// [`Atomic`](crate::Atomic) or [`Scatter`](crate::Scatter).
    type Access;
    #[doc(hidden)]
    const NAME: &'static str;
    /// Whether the tensor is [`Sparse`](crate::Sparse).
    #[doc(hidden)]
    const SPARSE: bool;
    /// The axis along the rows of a tensor that is [`Packed`](crate::Packed).
    #[doc(hidden)]
    const PACKED: Option<usize>;
    #[doc(hidden)]
    const PLAN: Plan;
    #[doc(hidden)]
    const PATH: Path;
    #[doc(hidden)]
    const INDEXING: Indexing;
    #[doc(hidden)]
    const CACHE: Cache;
    #[doc(hidden)]
    const RANK: usize;
    /// The tensor's untiled axes, innermost first, each with the place of its stride among the launch's words.
    #[doc(hidden)]
    const OUTER: &'static [(usize, usize)];
    /// Whether the tensor has a grouped axis, but not that of the groups' members.
    #[doc(hidden)]
    const LACKS_MEMBERS: bool;
    /// The axis along which elements are adjacent and aligned to 16 bytes, if the launcher has checked that.
    /// A sparse tensor is always so along its rows.
    #[doc(hidden)]
    const VECTOR: Option<usize>;
    /// Whether the block may read this output.
    #[doc(hidden)]
    const READ_BACK: bool;
    /// Whether the block may come back to a part of this output, along a looped axis.
    #[doc(hidden)]
    const REVISITED: bool;
}
