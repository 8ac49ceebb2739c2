//! `add_product`. Both sides are in shared memory, where the tensor cores can take them either way round, and the
//! result goes from the cores to global memory. So a tile is first put in a buffer, which then stands for a view.

use super::layout::{self, is_live, offset, swizzle};
use super::product::{assert_operand, assert_whole_steps};
use super::{ampere, fragments, hopper, ptx};
use crate::lowering::{BOX_WIDTH, Cache, Indexing, Interval, Lowering, Path, Plan, Remap, Side, boxed_bytes};
use crate::refusal::require;
use crate::{Axis, Float, In, Parameter, Tile, View};
use core::marker::PhantomData;

/// What both lowerings rely on of the tensor that a product goes to.
pub(crate) const fn assert_takes_products<P: Parameter, C: Axis>() {
    let is_hopper = matches!(P::PLAN.lowering, Lowering::Wgmma);
    require(
        P::PLAN.uses_tensor_cores() && (!is_hopper || matches!(P::PATH, Path::TmaStore { .. })),
        &["`#[kernel]` did not see this product: list its views in the attribute, as in `operands(", P::NAME, ", ..)`"],
    );
    let remedy = "` as its signature has it: transpose and swap the two sides instead";
    require(matches!(P::VECTOR, Some(axis) if axis == C::ID), &["a product is added to `", P::NAME, remedy]);
}

#[inline(always)]
pub(crate) fn add_views<P, A, B, R: Axis, S: Axis, C: Axis>(
    total: &View<'_, P, R, C>,
    a: &View<'_, A, R, S>,
    b: &View<'_, B, S, C>,
) where
    P: Parameter<Element = f32>,
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
{
    const {
        assert_operand::<A>();
        assert_operand::<B>();
        assert_whole_steps::<B, S>();
    }
    if const { matches!(P::PLAN.lowering, Lowering::MmaSync) } {
        ampere::add_product(total, a, b);
    } else {
        hopper::add_product(total, a, b);
    }
}

#[inline(always)]
pub(crate) fn add_tile_by_view<P: Parameter<Element = f32>, B: Parameter<Element: Float>, R: Axis, S: Axis, C: Axis>(
    total: &View<'_, P, R, C>,
    a: Tile<R, S>,
    b: &View<'_, B, S, C>,
) {
    add_views(total, &buffered(a, &b.with::<C, S>(b.columns, b.rows)), b);
}

#[inline(always)]
pub(crate) fn add_view_by_tile<P: Parameter<Element = f32>, A: Parameter<Element: Float>, R: Axis, S: Axis, C: Axis>(
    total: &View<'_, P, R, C>,
    a: &View<'_, A, R, S>,
    b: Tile<S, C>,
) {
    add_views(total, a, &buffered(b.t(), a).t());
}

/// A tile with axes `A` and `S` in the buffer, as elements of `P`'s type. It is contiguous along its columns.
struct Buffered<P, A, S>(PhantomData<(P, A, S)>);

// SAFETY: only products take it, and they reach it by its path.
unsafe impl<P: Parameter, A: Axis, S: Axis> Parameter for Buffered<P, A, S> {
    type Element = P::Element;
    type Access = In;
    const NAME: &'static str = P::NAME;
    const SPARSE: bool = false;
    const PACKED: Option<usize> = None;
    const PLAN: Plan = P::PLAN;
    const PATH: Path = Path::Buffered;
    const INDEXING: Indexing = Indexing::Linear;
    const CACHE: Cache = Cache::Normal;
    const RANK: usize = 2;
    const OUTER: &'static [(usize, usize)] = &[];
    const LACKS_MEMBERS: bool = false;
    const VECTOR: Option<usize> = Some(if matches!(S::SIDE, Side::Columns) { S::ID } else { A::ID });
    const READ_BACK: bool = false;
    const REVISITED: bool = false;
}

/// Rounds a tile into the buffer, with zeros where `other`, the product's other side, is dead along `S`.
#[inline(always)]
fn buffered<'block, P: Parameter<Element: Float>, A: Axis, S: Axis, Kept>(
    tile: Tile<A, S>,
    other: &View<'block, P, Kept, S>,
) -> View<'block, Buffered<P, A, S>, A, S> {
    let View { words, block, .. } = *other;
    if const { !P::PLAN.is_producer() } {
        let (is_hopper, live) = (P::PLAN.lowering == Lowering::Wgmma, other.columns.live);
        // On Hopper, the barrier of the product before shows that all are done with the buffer before that.
        let address = if is_hopper { block.hopper.next_buffer(P::PLAN) } else { ptx::shared() + P::PLAN.buffer.offset };
        if !is_hopper {
            layout::synchronize(P::PLAN);
        }
        if const { matches!(S::SIDE, Side::Columns) } {
            fill::<P, A, S>(address, tile, u32::MAX >> 1, live);
        } else {
            fill::<P, S, A>(address, tile.t(), live, A::TILE);
        }
        if is_hopper {
            ptx::sync::fence_async();
            layout::synchronize(P::PLAN);
        }
    }
    let (address, rows, columns) = (core::ptr::null_mut(), Interval::ONE, Interval::ONE);
    View { address, rows, columns, outer: [0; 3], present: true, remap: Remap::NONE, words, block, axes: PhantomData }
}

/// Writes a tile in swizzled boxes, with zeros past so many rows and columns.
#[inline(always)]
fn fill<P: Parameter<Element: Float>, R: Axis, C: Axis>(address: u32, tile: Tile<R, C>, rows: u32, columns: u32) {
    const {
        let is_upright = matches!(R::SIDE, Side::Rows);
        let has_room = !is_upright || boxed_bytes(R::TILE, 2 * C::TILE) <= P::PLAN.buffer.bytes;
        let remedy = "`#[kernel]` did not see this product: list the `Atomic` and the view in `operands(..)`";
        require(has_room, &[remedy]);
    }
    let words = fragments::rounded::<P::Element, R, C>(tile, columns);
    let (first_row, first_byte) = (offset::<R>(0), 2 * offset::<C>(0));
    let own = address + swizzle(first_row, first_byte);
    for row in 0..R::SLOTS {
        for pair in 0..C::SLOTS / 2 {
            // In this form all the addresses follow from one register.
            let (below, byte) = (offset::<R>(row) - first_row, 2 * offset::<C>(2 * pair) - first_byte);
            let place = (own ^ (byte % BOX_WIDTH)) + BOX_WIDTH * (below + byte / BOX_WIDTH * R::TILE);
            let word = if is_live::<R>(row, rows) { words.slot(row, 2 * pair) } else { 0 };
            // SAFETY: within the buffer, which no product is reading.
            unsafe { ptx::memory::store_shared(place, 4, [word; 4], true) };
        }
    }
}
