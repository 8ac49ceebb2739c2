//! Matrices of short codes, in groups that share a scale. `tile-plan` has their layout.

use super::{ElementType, Float, Storage, sealed};
use crate::lowering::{CodeOrder, Format, PACKED_BLOCK, PIECE_BYTES, in_strip};
use core::marker::PhantomData;
use half::{bf16, f16};
use tile_plan::Coding;

/// Marks a matrix of `f16` or `bf16` that is stored as codes of 4 to 8 bits, in groups along its rows that share a
/// scale. A kernel can multiply it, load it, and gather its rows.
///
/// Its [`Coding`] and the size of its groups belong to the tensor, so one variant of a kernel takes them all.
#[derive(Clone, Copy, Debug)]
pub struct Packed<T>(PhantomData<T>);

impl<T> sealed::Sealed for Packed<T> {}

impl Storage for Packed<f16> {
    const TYPE: ElementType = ElementType::PackedF16;
}

impl Storage for Packed<bf16> {
    const TYPE: ElementType = ElementType::PackedBf16;
}

/// Evaluates `$body` with `$name` as a constant that equals `$coding`, so that each coding gets code of its own.
macro_rules! with_coding {
    ($coding:expr, |$name:ident| $body:expr) => {
        with_coding!($coding, $name, $body, Int4 Int4Zero Int4Min Int5 Int5Min Int6 Int8)
    };
    ($coding:expr, $name:ident, $body:expr, $($each:ident)+) => {
        match $coding {
            $(crate::Coding::$each => {
                const $name: usize = crate::Coding::$each as usize;
                $body
            })+
            _ => {
                const $name: usize = crate::Coding::Fp8 as usize;
                $body
            }
        }
    };
}
pub(crate) use with_coding;

/// Packs a row's `codes` and its groups' `numbers` into the zeros of `row`. Bits that a code has no room for are
/// dropped.
pub fn pack<T: Float>(format: Format, order: CodeOrder, codes: &[u8], numbers: &[f32], row: &mut [u8]) {
    const { assert!(size_of::<T>() == 2) };
    let [second_plane, first_number] = format.starts(codes.len() as u32).map(|start| start as usize);
    // Both devices widen a signed byte faster than they subtract.
    let flipped = if format.coding == Coding::Int8 { 0x80 } else { 0 };
    let [low, high] = format.coding.planes();
    for (plane, bits, skipped) in [(0, low, 0), (second_plane, high, low)].into_iter().filter(|&(_, bits, _)| bits > 0)
    {
        let fill = match (order, bits) {
            (CodeOrder::Bytes, 1) => fill::<false, 1>,
            (CodeOrder::Bytes, 2) => fill::<false, 2>,
            (CodeOrder::Bytes, 4) => fill::<false, 4>,
            (CodeOrder::Bytes, _) => fill::<false, 8>,
            (CodeOrder::Lanes, 1) => fill::<true, 1>,
            (CodeOrder::Lanes, 2) => fill::<true, 2>,
            (CodeOrder::Lanes, 4) => fill::<true, 4>,
            (CodeOrder::Lanes, _) => fill::<true, 8>,
        };
        for (codes, block) in codes.chunks(BLOCK).zip(row[plane..].chunks_mut(BLOCK / 8 * bits as usize)) {
            let mut parts = [0; BLOCK];
            parts.iter_mut().zip(codes).for_each(|(part, code)| *part = (code ^ flipped) >> skipped);
            fill(&parts, block);
        }
    }
    for (bytes, &number) in row[first_number..].as_chunks_mut().0.iter_mut().zip(numbers) {
        // SAFETY: the sizes agree.
        *bytes = unsafe { core::mem::transmute_copy::<T, [u8; 2]>(&T::narrow(number)) };
    }
}

/// Puts a packed `row` of so many `columns` in a GPU's `strip`, as the one with this `number`.
pub fn interleave(format: Format, columns: u32, row: &[u8], number: u32, strip: &mut [u8]) {
    let ([second_plane, numbers], high) = (format.starts(columns), format.coding.planes()[1]);
    let parts = [
        (0..second_plane, PIECE_BYTES),
        (second_plane..numbers, 16 * high.max(1)),
        (numbers..row.len() as u32, format.numbers_a_block()),
    ];
    for (part, piece) in parts {
        for byte in (0..part.len() as u32).step_by(piece as usize) {
            let bytes = &row[(part.start + byte) as usize..][..piece as usize];
            strip[in_strip(part.start, piece, number, byte) as usize..][..bytes.len()].copy_from_slice(bytes);
        }
    }
}

const BLOCK: usize = PACKED_BLOCK as usize;

/// Puts the low `BITS` of each of a block's `parts` in its plane. With constant places, this is a few shuffles.
fn fill<const LANES: bool, const BITS: u32>(parts: &[u8; BLOCK], plane: &mut [u8]) {
    let (order, plane) = (if LANES { CodeOrder::Lanes } else { CodeOrder::Bytes }, &mut plane[..16 * BITS as usize]);
    seq_macro::seq!(COLUMN in 0..128 {
        let (byte, bit) = order.place(BITS, COLUMN);
        plane[byte as usize] |= (parts[COLUMN] & (u8::MAX >> (8 - BITS))) << bit;
    });
}
