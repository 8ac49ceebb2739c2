//! What an instruction set has to supply.

use crate::Float;

/// The most lanes that any vector has.
pub(super) const MAX_WIDTH: usize = 16;

/// A vector register of `f32`.
///
/// Every method needs the implementor's instruction set, and is inlined into a function that enables it. A closure
/// would be compiled without it, which is why code over `Lanes` uses plain loops.
pub(super) trait Lanes: Copy {
    /// The number of lanes, a power of two.
    const WIDTH: usize;
    /// How many vectors wide a block of sums may be and still stay in registers.
    const BLOCK_VECTORS: usize;

    unsafe fn splat(value: f32) -> Self;
    /// Reads and widens `WIDTH` elements.
    unsafe fn load<T: Float>(from: *const T) -> Self;
    /// Rounds to nearest even, and writes `WIDTH` elements.
    unsafe fn store<T: Float>(self, to: *mut T);
    unsafe fn add(self, other: Self) -> Self;
    /// `self * factor + addend`.
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The total of the lanes.
    unsafe fn sum(self) -> f32;
    /// The lanes of `self` and `other` in turn.
    unsafe fn interleave(self, other: Self) -> [Self; 2];

    /// Reads `count <= WIDTH` elements that lie `stride` apart, and fills the other lanes with zeros.
    #[inline(always)]
    unsafe fn load_some<T: Float>(from: *const T, stride: usize, count: usize) -> Self {
        let mut elements = [T::default(); MAX_WIDTH];
        for (lane, element) in elements[..count].iter_mut().enumerate() {
            *element = unsafe { *from.add(lane * stride) };
        }
        unsafe { Self::load(elements.as_ptr()) }
    }

    /// [`load_some`](Self::load_some) of adjacent elements of 16 bits.
    #[inline(always)]
    unsafe fn load_first<T: Float>(from: *const T, count: usize) -> Self {
        unsafe { if count == Self::WIDTH { Self::load(from) } else { Self::load_some(from, 1, count) } }
    }

    /// Writes the first `count <= WIDTH` lanes.
    #[inline(always)]
    unsafe fn store_some<T: Float>(self, to: *mut T, count: usize) {
        let mut elements = [T::default(); MAX_WIDTH];
        unsafe {
            self.store(elements.as_mut_ptr());
            to.copy_from_nonoverlapping(elements.as_ptr(), count);
        }
    }
}
