//! The layout of a 2:4 matrix, which both tensor-core targets read as it lies.
//!
//! A row is padded with zeros to whole *groups* of 128 columns. It holds first two values for every four columns, and
//! then their positions: four bits for each four, in eight 16-bit words a group. Positions count from the pair `(0, 1)`
//! by XOR, so that zeros are a valid row. So each row stands alone, and any range of rows is a matrix.

use super::{ElementType, Float, Storage, sealed};
use core::marker::PhantomData;
use half::{bf16, f16};

/// Marks a matrix of `f16` or `bf16` that has at most two nonzeros in each aligned four of a row, and is stored in 9/16
/// of the bytes. A kernel can only multiply it, summing along its rows.
#[derive(Clone, Copy, Debug)]
pub struct Sparse<T>(PhantomData<T>);

impl<T> sealed::Sealed for Sparse<T> {}

impl Storage for Sparse<f16> {
    const TYPE: ElementType = ElementType::SparseF16;
}

impl Storage for Sparse<bf16> {
    const TYPE: ElementType = ElementType::SparseBf16;
}

/// The columns of a group.
pub const GROUP: usize = 128;
/// The positions `(0, 1)`, for each four of a word.
pub const FIRST_PAIRS: u16 = 0x4444;

/// The values that a row of so many columns stores. Its positions follow them.
#[inline(always)]
pub const fn values(columns: usize) -> usize {
    columns.div_ceil(GROUP) * (GROUP / 2)
}

/// The 16-bit words that a row takes in all.
pub const fn words(columns: usize) -> usize {
    values(columns) / 8 * 9
}

/// Which word after the values has the positions of a four, and at which bit. The two words of a group that one thread
/// gives to the tensor cores are adjacent.
#[inline(always)]
const fn place(four: usize) -> (usize, usize) {
    let sixteen = four / 4;
    (sixteen / 8 * 8 + sixteen % 4 * 2 + sixteen / 4 % 2, four % 4 * 4)
}

/// Packs `row` into the zeros of `packed`, which has room for its [`words`].
///
/// # Errors
/// The first column of the first four that has over two nonzeros.
pub fn pack<T: Float>(row: &[T], packed: &mut [u16]) -> Result<(), usize> {
    const { assert!(size_of::<T>() == 2) };
    let (kept, positions) = packed.split_at_mut(values(row.len()));
    for (number, four) in row.chunks(4).enumerate() {
        let mut bits = [0; 4];
        for (bits, value) in bits.iter_mut().zip(four) {
            // SAFETY: the sizes agree.
            *bits = unsafe { core::mem::transmute_copy::<T, u16>(value) };
        }
        let nonzeros = (0..4).fold(0u8, |set, column| set | u8::from(bits[column] << 1 != 0) << column);
        if nonzeros.count_ones() > 2 {
            return Err(4 * number);
        }
        let high = (nonzeros | 2).ilog2() as usize;
        let low = (nonzeros & !(1 << high) | 1).ilog2() as usize;
        let (word, bit) = place(number);
        (kept[2 * number], kept[2 * number + 1]) = (bits[low], bits[high]);
        positions[word] |= ((low | high << 2) as u16 ^ FIRST_PAIRS & 0xf) << bit;
    }
    Ok(())
}

/// Writes the fours of a packed row, from column `first`, into the zeros of `dense`.
///
/// # Safety
/// `row` must be a packed row of `columns`, whose groups cover these fours.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
pub(crate) unsafe fn expand<T: Float>(row: *const T, columns: usize, first: usize, dense: &mut [[T; 4]]) {
    for (number, four) in (first / 4..).zip(dense) {
        let (word, bit) = place(number);
        // SAFETY: the caller's promise.
        unsafe {
            let pair = usize::from((row.cast::<u16>().add(values(columns) + word).read() ^ FIRST_PAIRS) >> bit);
            [four[pair & 3], four[pair >> 2 & 3]] = row.add(2 * number).cast::<[T; 2]>().read();
        }
    }
}
