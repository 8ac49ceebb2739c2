//! Reading, writing and adding single elements, wherever they lie.

use crate::lowering::Plan;
use crate::tile::Number;
use crate::view::ValueOf;
use crate::{Dim, Element, Parameter};
use core::mem::transmute_copy;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, Ordering::Relaxed};

/// Gives zero unless `wanted`.
///
/// # Safety
/// If `wanted`, `address` must be inside a tensor.
#[inline(always)]
pub(crate) unsafe fn read_element<P: Parameter>(address: *const P::Element, wanted: bool) -> ValueOf<P> {
    // SAFETY: the caller's promise.
    if wanted { unsafe { address.read() }.widen() } else { Default::default() }
}

/// # Safety
/// If `wanted`, `address` must be inside a tensor that is only written in this way meanwhile.
#[inline(always)]
pub(crate) unsafe fn write_element<P: Parameter>(address: *mut P::Element, value: ValueOf<P>, wanted: bool) {
    if wanted {
        // SAFETY: the caller's promise.
        unsafe { write_atomically(address, Element::narrow(value)) };
    }
}

/// Two blocks may write one element at once, which only an atomic store may do.
///
/// # Safety
/// As for [`write_element`].
#[inline(always)]
pub(super) unsafe fn write_atomically<T: Element>(address: *mut T, element: T) {
    // SAFETY: the caller's promise; an element is aligned to its size, and has no padding.
    unsafe {
        match size_of::<T>() {
            1 => AtomicU8::from_ptr(address.cast()).store(transmute_copy(&element), Relaxed),
            2 => AtomicU16::from_ptr(address.cast()).store(transmute_copy(&element), Relaxed),
            _ => AtomicU32::from_ptr(address.cast()).store(transmute_copy(&element), Relaxed),
        }
    }
}

/// # Safety
/// If `wanted`, `address` must be inside a tensor that is only added to meanwhile.
#[inline(always)]
pub(crate) unsafe fn add_element<T: Element + Number>(address: *mut T, value: T, wanted: bool) {
    if wanted {
        // SAFETY: the caller's promise; a number is one word, and any bits are valid.
        unsafe {
            let add = |bits: u32| transmute_copy(&transmute_copy::<u32, T>(&bits).plus(value));
            AtomicU32::from_ptr(address.cast()).update(Relaxed, Relaxed, add);
        }
    }
}

/// A block is one thread, so its sums are complete.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "the GPU needs them")]
pub(crate) fn pool<From: Dim, To: Dim, E>(sum: E) -> (E, bool) {
    (sum, true)
}

/// A block is one thread, so nothing is replicated.
#[inline(always)]
#[allow(clippy::extra_unused_type_parameters, reason = "the GPU needs them")]
pub(crate) fn is_first_replica<R: Dim, C: Dim>(_: Plan) -> bool {
    true
}
