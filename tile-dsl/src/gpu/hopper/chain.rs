//! `matmul_chain`, scheduled as in FlashAttention-3. A warpgroup issues one tile's first product together with the
//! previous tile's second, and runs the function between them while that second one is under way. Warpgroups play
//! ping-pong: each issues in turn, so that one's function also overlaps the others' products.

use super::accumulator::Accumulator;
use super::operand::Operand;
use super::{State, left, pipeline};
use crate::lowering::{Path, Plan};
use crate::target::product::{assert_planned, is_transposed};
use crate::target::ptx::{sync, wgmma};
use crate::view::Input;
use crate::{All, Axis, Float, One, Parameter, Span, Tile, View};

/// Whether [`multiply_chain`] suits a chain of these views. It holds two stages while it waits for a
/// third.
pub(crate) const fn overlaps_chain<A: Parameter, B: Parameter, C: Parameter, K: Axis>() -> bool {
    matches!(
        (A::PATH, B::PATH, C::PATH),
        (Path::Resident { held: false, .. }, Path::Streamed { .. }, Path::Streamed { .. })
    ) && !is_transposed::<A, K>()
        && B::PLAN.pipeline.stages > 2
}

#[inline(always)]
pub(crate) fn multiply_chain<A, B, C, M: Axis, K: Axis, S: Axis, N: Axis>(
    first: Span<S>,
    rest: impl Iterator<Item = Span<S>>,
    a: View<'_, A, M, K>,
    b: View<'_, B, K, All<S>>,
    c: View<'_, C, All<S>, N>,
    mut between: impl FnMut(Tile<M, S>, Span<S>) -> (Tile<M, S>, Tile<M, One>),
) -> Tile<M, N>
where
    A: Parameter<Element: Float, Access: Input>,
    B: Parameter<Element: Float, Access: Input>,
    C: Parameter<Element: Float, Access: Input>,
{
    const {
        assert_planned::<B, M, K, S>();
        assert_planned::<C, M, S, N>();
    }
    let (plan, state, a) = (B::PLAN, &b.block.hopper, Operand::new(&a, 0));
    state.pipeline.retire(plan);
    let mut previous = first;
    a.load_resident();
    if const { B::PLAN.is_producer() } {
        // The producer runs `between` too, for any products of its own.
        next_stage(&b.at(first).t());
        let _ = between(Tile::zero(), first);
        for s in rest {
            next_stage(&b.at(s).t());
            next_stage(&c.at(core::mem::replace(&mut previous, s)).t());
            let _ = between(Tile::zero(), s);
        }
        next_stage(&c.at(previous).t());
        return Tile::zero();
    }
    a.clear_dead();

    let (scores, stage) = start(None, left::shared(&a), next_stage(&b.at(first).t()));
    let (weights, _) = between(finish(plan, scores, Some(stage), wgmma::finish), first);
    let (mut weights, mut sum) = (left::rounded::<C::Element, M, S>(weights, first.live), Tile::zero());
    let ping_pong = PingPong::of(state, plan);
    for s in rest {
        let right = next_stage(&b.at(s).t());
        ping_pong.take();
        let (scores, scores_stage) = start(None, left::shared(&a), right);
        let (pending, sum_stage) =
            start(Some(sum), left::registers::<C::Element, M, S>(&weights), next_stage(&c.at(previous).t()));
        ping_pong.pass();

        state.pipeline.in_flight.set(Some(sum_stage));
        let (next, decay) = between(finish(plan, scores, Some(scores_stage), wgmma::finish_earlier), s);
        // Otherwise LLVM would sink its computation past the wait.
        let next = left::pinned(next.map(f32::to_bits), 1).map(f32::from_bits);
        // Waiting early for the next stage ends the basic block, so ptxas cannot lift the wait for the sum above
        // `between`.
        state.pipeline.acquire(plan, 0);
        sum = finish(plan, pending, state.pipeline.in_flight.take(), wgmma::finish) * decay;
        (weights, previous) = (left::rounded::<C::Element, M, S>(next, s.live), s);
    }
    let (pending, stage) =
        start(Some(sum), left::registers::<C::Element, M, S>(&weights), next_stage(&c.at(previous).t()));
    finish(plan, pending, Some(stage), wgmma::finish)
}

/// Takes the pipeline's next stage for a view. The producer fills it, and consumers wait for it.
#[inline(always)]
fn next_stage<'block, P: Parameter, N: Axis, K: Axis>(view: &View<'block, P, N, K>) -> (Operand<'block, P, N, K>, u32) {
    let pipeline = &view.block.hopper.pipeline;
    let operand = Operand::new(view, pipeline.address(P::PLAN));
    operand.stream(pipeline.acquire(P::PLAN, operand.streamed_bytes()));
    if const { !P::PLAN.is_producer() } {
        operand.clear_dead();
    }
    (operand, pipeline.advance(P::PLAN))
}

#[inline(always)]
fn start<P: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    sum: Option<Tile<M, N>>,
    left: impl Fn(usize, usize) -> wgmma::Left,
    (right, stage): (Operand<'_, P, N, K>, u32),
) -> (Accumulator<M, N>, u32) {
    let mut accumulator = Accumulator::new(sum);
    // SAFETY: both sides have arrived, and `finish` releases the stage.
    unsafe { accumulator.add(left, Operand::<P, N, K>::DEPTH, &right) };
    (accumulator, stage)
}

/// Ends a product with `wait`, which must cover it, and frees its stage if it still holds one.
#[inline(always)]
fn finish<M: Axis, N: Axis>(
    plan: Plan,
    mut accumulator: Accumulator<M, N>,
    stage: Option<u32>,
    wait: impl Fn(),
) -> Tile<M, N> {
    wait();
    // SAFETY: the product has ended.
    let sum = unsafe { accumulator.tile(0) };
    if let Some(stage) = stage {
        pipeline::release(plan, stage, true);
    }
    sum
}

/// The order in which a block's warpgroups issue. Each has a barrier, which the one before it passes.
#[derive(Clone, Copy)]
pub(super) struct PingPong {
    group: u32,
    groups: u32,
}

impl PingPong {
    const FIRST_BARRIER: u32 = 8;

    #[inline(always)]
    pub(super) fn of(state: &State, plan: Plan) -> Self {
        Self { group: state.warp / 4, groups: plan.layout.threads() / 128 }
    }

    /// Gives the first warpgroup its first turn.
    #[inline(always)]
    pub(super) fn start(self) {
        if self.group + 1 == self.groups {
            self.pass();
        }
    }

    #[inline(always)]
    fn take(self) {
        if self.groups > 1 {
            sync::barrier(Self::FIRST_BARRIER + self.group, 256);
        }
    }

    #[inline(always)]
    fn pass(self) {
        if self.groups > 1 {
            sync::pass(Self::FIRST_BARRIER + (self.group + 1) % self.groups, 256);
        }
    }
}
