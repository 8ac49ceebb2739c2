//! Loads and gathers of a packed view. A tile's layout is not that of the codes, so each element is read on its own.

use crate::lowering::{CodeOrder, PACKED_BLOCK, PIECE_BYTES, in_strip};
use crate::target::layout::offset;
use crate::target::ptx::convert::unpack;
use crate::target::ptx::memory;
use crate::view::ValueOf;
use crate::{Coding, Dim, Parameter, Tile, View, e4m3};
use core::mem::transmute_copy;

/// Fills each row of a tile from the view's row `source(row)`, if that is live. The view has the tensor's own rows.
#[inline(always)]
pub(in crate::target) fn read<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    source: impl Fn(usize) -> u32,
) -> Tile<R, C, ValueOf<P>> {
    let format = view.format();
    let (coding, [second_plane, numbers]) = (format.coding, format.starts(view.columns.length));
    let [low, high] = coding.planes();
    Tile::from_slots(
        #[inline(always)]
        |row, column| {
            let (is_live, (strip, row), column) =
                (view.row_start(source(row)).1, view.strip_of(source(row)), offset::<C>(column));
            let (is_live, column) = (is_live & (column < view.columns.live), view.columns.start + column);
            // SAFETY: a live row has a code and numbers for each live column.
            let load = |byte: u32, bytes, wanted| unsafe {
                memory::load(strip.wrapping_add(byte as usize), bytes, P::CACHE, is_live & wanted)
            };
            let part = |plane: u32, bits: u32| {
                let (byte, bit) = CodeOrder::Lanes.place(bits, column % PACKED_BLOCK);
                let byte = in_strip(plane, PIECE_BYTES.min(16 * bits), row, column / PACKED_BLOCK * 16 * bits + byte);
                load(byte, 1, bits > 0)[0] >> bit & ((1 << bits) - 1)
            };
            let numbers = in_strip(numbers, format.numbers_a_block(), row, format.numbers_of(column));
            // SAFETY: a packed tensor's elements load as `f32`.
            let widen = |words| unsafe { transmute_copy::<_, f32>(&unpack::<P::Element>(&words, 0)) };
            let number = |index: u32, wanted| widen(load(numbers + 2 * index, 2, wanted));
            let (code, scale, other) =
                (part(0, low) | part(second_plane, high) << 4, number(0, true), number(1, coding.numbers() > 1));
            let (code, minimum) = match coding {
                Coding::Int4Zero => (code as f32 - other, 0.0),
                _ if coding.numbers() > 1 => (code as f32, other),
                _ if coding.bits() < 8 => (code as f32 - (1 << (coding.bits() - 1)) as f32, 0.0),
                Coding::Fp8 => (unpack::<e4m3>(&[code; 4], 0), 0.0),
                _ => (unpack::<i8>(&[code; 4], 0), 0.0),
            };
            // SAFETY: as above.
            unsafe { transmute_copy(&crate::math::mul_add(code, scale, minimum)) }
        },
    )
}
