//! Plans a kernel without products: each lane takes up to 16 bytes of a row, and a long row spreads over warps.

use super::{MAX_SHARED_BYTES, SM_80_SHARED_BYTES, Variant, scratch, split};
use crate::attribute::Schedule;
use crate::kernel::Kernel;
use crate::refuse;
use crate::signature::Access;
use syn::Result;
use tile_plan::plan::{Architecture, Coverage, Indexing, Layout, Lowering, Path, Side};

/// The columns of one row that a thread holds before the row spreads over more warps.
const COLUMNS_PER_THREAD: u32 = 32;
/// Transposing takes no more shared memory than any GPU can give to two blocks at once.
const TRANSPOSING_BYTES: u32 = 48 * 1024;

pub fn plan(kernel: &Kernel, schedule: &Schedule, variant: &mut Variant, vectors: bool) -> Result<()> {
    let hints = &schedule.hints;
    if hints.slices.is_some() {
        refuse!(schedule.clause, "`slices` is for kernels that call `mma` or `matmul`");
    }
    if hints.stages.is_some() || hints.cluster.is_some() || hints.balance.is_some() {
        refuse!(schedule.clause, "`stages`, `cluster` and `balance` are for kernels that call `mma` or `matmul`");
    }
    for (place, tensor) in kernel.tensors() {
        let axis = match (kernel.group(), &tensor.axes[..]) {
            (Some((of, members)), &[.., a, b])
                if [a, b] == [of, members] && kernel.indexing(tensor) == Indexing::Grouped =>
            {
                Some(of).filter(|&of| !kernel.axes[of].segmented)
            }
            _ => tensor.axes.last().copied().filter(|&axis| !kernel.axes[axis].is_placed()),
        };
        let is_across = |&axis: &usize| kernel.axes[axis].side == Some(Side::Columns);
        let is_plain = tensor.access != Access::Atomic && !variant.is_packed(place);
        variant.vectors[place] = axis.filter(is_across).filter(|_| vectors && is_plain);
    }
    (variant.plan.lowering, variant.plan.layout) = (Lowering::Simt, layout(kernel, variant));
    scratch::reserve(kernel, variant, u32::MAX);
    if vectors {
        split::plan(kernel, schedule, variant)?;
    }
    // Launches do not overlap on sm_80, so staging gains nothing there.
    let for_hopper = variant.architectures.contains(&Architecture::Sm90a);
    if vectors && for_hopper {
        stage_weights(kernel, variant);
        transpose_inputs(kernel, variant);
    }
    let budget = if for_hopper { MAX_SHARED_BYTES } else { SM_80_SHARED_BYTES };
    if variant.shared_bytes > budget {
        refuse!(
            schedule.clause,
            "these tiles need {} bytes of shared memory, and a block has {budget}",
            variant.shared_bytes
        );
    }
    Ok(())
}

fn on_side(kernel: &Kernel, side: Side) -> impl Iterator<Item = usize> {
    (0..kernel.axes.len()).filter(move |&axis| kernel.axes[axis].side == Some(side))
}

fn layout(kernel: &Kernel, variant: &Variant) -> Layout {
    let largest = |side| on_side(kernel, side).map(|axis| variant.tiles[axis]).max().unwrap_or(1);
    let (rows, columns) = (largest(Side::Rows), largest(Side::Columns));
    // A run of the widest element that flows through fills 16 bytes, so that each instruction of a warp covers adjacent
    // memory. Weights, and vectors beside a matrix, come from a cache, and may take two instructions.
    let vectored = kernel.tensors().filter(|&(place, _)| variant.vectors[place].is_some());
    let bulk = vectored.map(|(place, tensor)| {
        (tensor.access != Access::Weights, kernel.tiled(&tensor.axes).len(), variant.size(place))
    });
    let mut run = bulk.max().map_or(1, |(.., size)| 16 / size);
    // Every tile must start at a multiple of the run.
    while on_side(kernel, Side::Columns)
        .any(|axis| kernel.axes[axis].coverage != Coverage::Whole && !variant.tiles[axis].is_multiple_of(run))
    {
        run /= 2;
    }
    let column_lanes = columns.div_ceil(run).next_power_of_two().min(32);
    let column_warps = columns.div_ceil(32 * COLUMNS_PER_THREAD).min(32);
    let row_warps = rows.div_ceil(32 / column_lanes).min((4 / column_warps).max(1));
    Layout::blocked(run, column_lanes, variant.hints.warps.unwrap_or((row_warps, column_warps)))
}

/// Weights that a block reads as one tile wait for it in shared memory. They get there in 16-byte units along a vector
/// axis, or else as 4-byte elements.
fn stage_weights(kernel: &Kernel, variant: &mut Variant) {
    for (place, tensor) in kernel.tensors() {
        let size = variant.size(place);
        let copies = match variant.vectors[place] {
            Some(axis) => {
                (variant.capacity(kernel, axis) * size).is_multiple_of(16) && variant.starts_at_units(kernel, place)
            }
            None => size == 4 && kernel.tiled(&tensor.axes).len() < 2,
        };
        let sides = Vec::from_iter(kernel.tiled(&tensor.axes).into_iter().map(|axis| kernel.axes[axis].side));
        if tensor.access == Access::Weights
            && sides != [Some(Side::Columns); 2]
            && !kernel.is_looped(tensor)
            && kernel.indexing(tensor) == Indexing::Linear
            && copies
        {
            let bytes = kernel
                .tiled(&tensor.axes)
                .iter()
                .fold(size, |bytes, &axis| bytes.saturating_mul(variant.capacity(kernel, axis)));
            variant.paths[place] = Path::Staged { offset: variant.reserve(bytes.min(1 << 30)) };
            variant.plan.staged = true;
        }
    }
}

/// An input that is contiguous down a tile's rows would be read an element at a time, so it goes through shared memory
/// in 16-byte units.
fn transpose_inputs(kernel: &Kernel, variant: &mut Variant) {
    for (place, tensor) in kernel.tensors() {
        let [outer, inner] = kernel.tiled(&tensor.axes)[..] else { continue };
        let (size, lines) = (variant.size(place), variant.capacity(kernel, outer));
        let line_bytes = variant.capacity(kernel, inner) * size;
        let bytes = if lines.saturating_mul(line_bytes) > TRANSPOSING_BYTES {
            u32::MAX
        } else {
            variant.plan.layout.transposed_offset(lines, line_bytes)
        };
        if !tensor.access.mutates()
            && !variant.is_packed(place)
            && variant.paths[place] == Path::Direct
            && tensor.axes.last() == Some(&inner)
            && !kernel.axes[inner].is_placed()
            && kernel.indexing(tensor) == Indexing::Linear
            && [outer, inner].map(|axis| kernel.axes[axis].side) == [Some(Side::Columns), Some(Side::Rows)]
            && (variant.tiles[inner] * size).is_multiple_of(16)
            && variant.shared_bytes.saturating_add(bytes) <= TRANSPOSING_BYTES
        {
            variant.vectors[place] = Some(inner);
            variant.paths[place] = Path::Transposed { offset: variant.reserve(bytes) };
        }
    }
}
