//! Describes tensors to the copy engine (TMA).

use tile_dsl::{
    ElementType,
    launch::{Access, TensorMap, sparse_row_values},
    lowering::{BOX_WIDTH, groups_in_tile, trimmed_rows},
};

use super::{card::Card, driver::check};
use crate::{
    Error, Result,
    launch::{Launch, tile_length},
    tensor::MAX_RANK,
};

const BOX_BYTES: usize = BOX_WIDTH as usize;
/// One row that is only read, and so stays zero, and one that takes stores.
pub const PLACEHOLDER_BYTES: usize = 2 * BOX_BYTES;

// From the `CUtensorMap*` enums of `cuda.h`.
const INTERLEAVE_NONE: u32 = 0;
const SWIZZLE_128B: u32 = 3;
const L2_PROMOTION_128B: u32 = 2;
const FILL_WITH_ZEROS: u32 = 0;

/// `CUtensorMap`.
#[repr(C, align(64))]
pub struct Descriptor([u64; 16]);

/// The context must be current.
pub fn encode(card: &Card, launch: &Launch, map: &TensorMap) -> Result<Descriptor> {
    let call = &launch.call;
    let element = launch.variant.elements[map.parameter].ok_or(Error::Signature { kernel: call.kernel.name })?;
    let is_output = call.kernel.parameters[map.parameter].access == Access::Write;
    let (data_type, element_bytes) = (data_type(element, is_output), element.size());

    // The driver refuses a length of zero, so a tensor with no elements becomes a single one, in the placeholder.
    let placeholder = card.placeholder.address + if is_output { BOX_BYTES as u64 } else { 0 };
    let tensor = call.tensor(map.parameter).filter(|view| !view.layout.is_empty());
    let address = tensor.map_or(placeholder, |view| view.address());

    // An axis of length 1 is never stepped, but its stride must still be a multiple of 16 bytes.
    let row_bytes = (call.lengths[map.axes[0]].max(1) * element_bytes).next_multiple_of(BOX_BYTES);
    let (mut lengths, mut strides) = ([1; MAX_RANK], [row_bytes as u64; MAX_RANK]);
    for (dimension, &axis) in map.axes.iter().enumerate() {
        if let Some(stride) = call.stride(map.parameter, axis) {
            (lengths[dimension], strides[dimension]) = (call.lengths[axis] as u64, (stride * element_bytes) as u64);
        }
    }
    if element.is_sparse() && tensor.is_some() {
        lengths[0] = sparse_row_values(call.lengths[map.axes[0]]) as u64;
    }
    let mut box_lengths: [u32; MAX_RANK] = [(BOX_BYTES / element_bytes) as u32, map.rows, 1, 1, 1];
    if map.grouped {
        let members = (call.lengths[map.axes[1]] as u32).clamp(1, map.rows);
        [box_lengths[1], box_lengths[2]] = [members, groups_in_tile(map.rows, members)];
    }

    if map.trimmed {
        let step = tile_length(launch.variant, map.axes[1], launch.step);
        box_lengths[1] = trimmed_rows(map.rows, call.lengths[map.axes[1]] as u32, step);
    }

    let mut descriptor = Descriptor([0; 16]);
    // SAFETY: each array covers the rank. The innermost stride is implied, so the driver takes those after it.
    let code = unsafe {
        (card.driver.encode_tiled)(
            &mut descriptor,
            data_type,
            map.axes.len() as u32,
            address,
            lengths.as_ptr(),
            strides[1..].as_ptr(),
            box_lengths.as_ptr(),
            [1; MAX_RANK].as_ptr(),
            INTERLEAVE_NONE,
            SWIZZLE_128B,
            L2_PROMOTION_128B,
            FILL_WITH_ZEROS,
        )
    };
    check("cuTensorMapEncodeTiled", code).map(|()| descriptor)
}

/// `CUtensorMapDataType`. Only the types that the copy engine adds up or rounds need more than their size. It rounds
/// an operand of `f32` to TF32, which the tensor cores would cut off.
fn data_type(element: ElementType, is_output: bool) -> u32 {
    match element {
        ElementType::F16 => 6,
        ElementType::F32 if is_output => 7,
        ElementType::F32 => 11,
        ElementType::Bf16 => 9,
        _ => element.size().ilog2(),
    }
}
