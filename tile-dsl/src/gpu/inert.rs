//! Keeps a tile's values from reaching a Rust variable, on which a block's threads could then branch differently.
//!
//! A function over elements could leak them through a `Cell` or an atomic that it captures, or that an element points
//! to. A bound would say so better, but every generic helper would then have to repeat it. No type shows a `static`.

use core::cell::UnsafeCell;

/// Holds unless a value of the type leads to an [`UnsafeCell`].
auto trait Inert {}

impl<T: ?Sized> !Inert for UnsafeCell<T> {}
impl Inert for super::Handle {}

trait Answer {
    const IS_INERT: bool;
}

impl<T> Answer for T {
    default const IS_INERT: bool = false;
}

impl<T: Inert> Answer for T {
    const IS_INERT: bool = true;
}

pub(crate) const fn assert_inert<T>() {
    assert!(
        T::IS_INERT,
        "this would let a tile become a Rust number, so that threads could reach different barriers: \
         neither an element nor a function over elements may hold a `Cell`, an atomic or a view"
    );
}
