//! The shared memory in which warps combine their parts of a reduction.

use super::Variant;
use crate::kernel::Kernel;
use tile_plan::plan::{Coverage, MAX_VALUE_BYTES, Region, Side};

/// A reduction within groups takes about this many of a tile's elements at a time.
const GROUPED_VALUES: u32 = 1024;

/// The values that a reduction keeps: one for each warp and each index of the other side, and their totals.
fn counts(kernel: &Kernel, variant: &Variant) -> [u32; 2] {
    let on_side = |side| (0..kernel.axes.len()).filter(move |&axis| variant.side(kernel, axis) == side);
    // A body that never names a looped axis has no tile along it.
    let is_reducible = |axis: usize| match kernel.axes[axis].coverage {
        Coverage::Looped => kernel.usage.handed_on.contains(&kernel.axes[axis].name),
        coverage => coverage == Coverage::Whole,
    };
    let (layout, mut partials, mut totals) = (variant.plan.layout, 0, 0);
    // `reduce_rows` may lay any input's axis along the rows, and hands its result back through the totals.
    let laid_down = on_side(Side::Columns).filter(|_| kernel.usage.reduces_rows);
    let laid_down = laid_down.map(|axis| layout.capacity(Side::Rows, variant.tiles[axis])).max().unwrap_or(0);
    for (side, other) in [(Side::Rows, Side::Columns), (Side::Columns, Side::Rows)] {
        let warps = variant.plan.layout.warps(side);
        if warps > 1 && on_side(side).any(is_reducible) {
            let kept = on_side(other).map(|axis| variant.capacity(kernel, axis)).max().unwrap_or(1);
            let kept = if side == Side::Columns { kept.max(laid_down) } else { kept };
            (partials, totals) = (partials.max(warps * kept), totals.max(kept));
        }
    }
    if let Some((of, _)) = kernel.group().filter(|&(_, it)| kernel.usage.reduced.contains(&kernel.axes[it].name)) {
        let (width, places) = (variant.capacity(kernel, of), layout.threads() / layout.along(variant.side(kernel, of)));
        partials = partials.max(width * (GROUPED_VALUES / width).clamp(1, places));
    }
    [partials, totals.max(laid_down)]
}

fn bytes(counts: [u32; 2], value_bytes: u32) -> [u32; 2] {
    counts.map(|count| (count * value_bytes).next_multiple_of(16))
}

/// What reductions of single numbers take.
pub fn least_bytes(kernel: &Kernel, variant: &Variant) -> u32 {
    bytes(counts(kernel, variant), 4).iter().sum()
}

/// Sets aside room for the widest value that fits the `budget`. The lowering refuses a reduction that needs more.
pub fn reserve(kernel: &Kernel, variant: &mut Variant, budget: u32) {
    let counts = counts(kernel, variant);
    let sizes =
        (4..=MAX_VALUE_BYTES).rev().filter(|bytes| bytes % 4 == 0).map(|value_bytes| bytes(counts, value_bytes));
    let mut fitting =
        sizes.filter(|[partials, totals]| variant.shared_bytes.saturating_add(partials + totals) <= budget);
    let sizes = fitting.next().unwrap_or_default();
    [variant.plan.partials, variant.plan.totals] = sizes.map(|bytes| Region { offset: variant.reserve(bytes), bytes });
}
