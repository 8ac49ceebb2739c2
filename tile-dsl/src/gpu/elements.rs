//! Reading, writing and adding single elements, wherever they lie.

use super::memory::put;
use super::reduce::{from_words, word_of};
use super::{layout, ptx};
use crate::lowering::Side;
use crate::tile::Number;
use crate::view::{ValueOf, Write};
use crate::{Dim, Element, ElementType, Parameter};

/// Gives zero unless `wanted`.
///
/// # Safety
/// If `wanted`, `address` must be inside a tensor.
#[inline(always)]
pub(crate) unsafe fn read_element<P: Parameter>(address: *const P::Element, wanted: bool) -> ValueOf<P> {
    // SAFETY: the caller's promise.
    ptx::convert::unpack::<P::Element>(
        &unsafe { ptx::memory::load(address, size_of::<P::Element>(), P::CACHE, wanted) },
        0,
    )
}

/// # Safety
/// If `wanted`, `address` must be inside a tensor that is only written meanwhile.
#[inline(always)]
pub(crate) unsafe fn write_element<P: Parameter>(address: *mut P::Element, value: ValueOf<P>, wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe { put(address, &[value], Write::Replace, P::CACHE, wanted) };
}

/// # Safety
/// If `wanted`, `address` must be inside a tensor that is only added to meanwhile.
#[inline(always)]
pub(crate) unsafe fn add_element<T: Element + Number>(address: *mut T, value: T, wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match T::TYPE {
            ElementType::I32 => ptx::memory::add_integer(address, word_of(value, 0), wanted),
            _ => ptx::memory::add(address, 4, [word_of(value, 0); 4], wanted),
        }
    }
}

/// If `To` lacks axis `From`, adds up a warp's sums along it. Also says whether this lane is the one to deliver the
/// result. Warps deliver separately, which needs no barrier.
#[inline(always)]
pub(crate) fn pool<From: Dim, To: Dim, E: Number>(mut sum: E) -> (E, bool) {
    if From::ID == To::ID {
        return (sum, true);
    }
    let nearest = if From::SIDE == Side::Rows { From::PLAN.layout.column_lanes } else { 1 };
    for step in 0..From::PLAN.layout.lanes(From::SIDE).ilog2() {
        sum = sum.plus(from_words(|_| ptx::sync::exchange(word_of(sum, 0), nearest << step)));
    }
    (sum, layout::lane(From::PLAN, From::SIDE) == 0)
}
