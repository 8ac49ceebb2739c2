//! Converts runs of elements to and from the type that tiles compute in.

use super::lanes::Lanes;
use super::level::{Job, Level};
use crate::{Element, ElementType, Float, bf16, e4m3, f16};

/// Fills `to` with the elements at `from`, of which there must be as many.
#[inline]
pub unsafe fn widen<T: Element>(from: *const T, to: &mut [T::Value]) {
    let (count, to) = (to.len(), to.as_mut_ptr());
    unsafe {
        match T::TYPE {
            ElementType::F16 => Level::best().run(Convert::<f16, f32> { from: from.cast(), to: to.cast(), count }),
            ElementType::Bf16 => Level::best().run(Convert::<bf16, f32> { from: from.cast(), to: to.cast(), count }),
            ElementType::I8 => Level::best().run(Convert::<i8, f32> { from: from.cast(), to: to.cast(), count }),
            ElementType::E4m3 => Level::best().run(Convert::<e4m3, f32> { from: from.cast(), to: to.cast(), count }),
            _ => to.copy_from_nonoverlapping(from.cast(), count),
        }
    }
}

/// Rounds `from` to the nearest elements, ties to even, and writes them at `to`, which must have room.
#[inline]
pub unsafe fn narrow<T: Element>(from: &[T::Value], to: *mut T) {
    let (count, from) = (from.len(), from.as_ptr());
    unsafe {
        match T::TYPE {
            ElementType::F16 => Level::best().run(Convert::<f32, f16> { from: from.cast(), to: to.cast(), count }),
            ElementType::Bf16 => Level::best().run(Convert::<f32, bf16> { from: from.cast(), to: to.cast(), count }),
            ElementType::I8 => Level::best().run(Convert::<f32, i8> { from: from.cast(), to: to.cast(), count }),
            ElementType::E4m3 => Level::best().run(Convert::<f32, e4m3> { from: from.cast(), to: to.cast(), count }),
            _ => to.copy_from_nonoverlapping(from.cast(), count),
        }
    }
}

pub(super) struct Convert<From, To> {
    pub from: *const From,
    pub to: *mut To,
    pub count: usize,
}

impl<From: Float, To: Float> Job for Convert<From, To> {
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let Self { from, to, count } = self;
        let (vectors, rest) = (count / L::WIDTH, count % L::WIDTH);
        unsafe {
            for vector in 0..vectors {
                L::load(from.add(vector * L::WIDTH)).store(to.add(vector * L::WIDTH));
            }
            if rest > 0 {
                L::load_some(from.add(count - rest), 1, rest).store_some(to.add(count - rest), rest);
            }
        }
    }
}
