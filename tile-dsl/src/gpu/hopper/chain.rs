//! `matmul_chain`, scheduled as in FlashAttention-3. A warpgroup issues one tile's first product together with the
//! previous tile's second, and runs the function between them while that second one is under way. Warpgroups take
//! turns to issue, so that one's function also overlaps the others' products.

use super::accumulator::Accumulator;
use super::operand::Operand;
use super::{Engine, left, ring};
use crate::lowering::{Plan, Role};
use crate::target::ptx::{sync, wgmma};
use crate::view::Input;
use crate::{All, Axis, Float, One, Parameter, Span, Tile, View};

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
    const { assert!(Operand::<A, M, K>::STAGE_BYTES == 0, "a chain's first view cannot have a looped axis") };
    let (plan, engine, a) = (B::PLAN, &b.block.engine, Operand::new(&a, 0));
    let mut previous = first;
    a.settle();
    if const { matches!(B::PLAN.role, Role::Copies) } {
        next_stage(&b.at(first).t());
        for s in rest {
            next_stage(&b.at(s).t());
            next_stage(&c.at(core::mem::replace(&mut previous, s)).t());
        }
        next_stage(&c.at(previous).t());
        return Tile::zero();
    }
    a.clear_dead();

    let (scores, stage) = start(None, left::shared(&a), next_stage(&b.at(first).t()));
    let (weights, _) = between(finish(plan, scores, stage, wgmma::finish), first);
    let (mut weights, mut sum) = (left::rounded::<C::Element, M, S>(weights, first.live), Tile::zero());
    let turns = Turns::of(engine, plan);
    for s in rest {
        let right = next_stage(&b.at(s).t());
        turns.take();
        let (scores, scores_stage) = start(None, left::shared(&a), right);
        let (pending, sum_stage) =
            start(Some(sum), left::registers::<C::Element, M, S>(&weights), next_stage(&c.at(previous).t()));
        turns.pass();

        let (next, decay) = between(finish(plan, scores, scores_stage, wgmma::finish_earlier), s);
        // Otherwise LLVM would sink its computation past the wait.
        let next = left::pinned(next.map(f32::to_bits), 1).map(f32::from_bits);
        // ptxas would lift the wait for the sum above `between`, but for this loop, which ends the basic block.
        engine.ring.acquire(plan, 0);
        sum = finish(plan, pending, sum_stage, wgmma::finish) * decay;
        (weights, previous) = (left::rounded::<C::Element, M, S>(next, s.live), s);
    }
    let (pending, stage) =
        start(Some(sum), left::registers::<C::Element, M, S>(&weights), next_stage(&c.at(previous).t()));
    finish(plan, pending, stage, wgmma::finish)
}

/// Takes the ring's next stage for a view: fills it in the copying role, and waits for it in the other.
#[inline(always)]
fn next_stage<'block, P: Parameter, N: Axis, K: Axis>(view: &View<'block, P, N, K>) -> (Operand<'block, P, N, K>, u32) {
    let ring = &view.block.engine.ring;
    let operand = Operand::new(view, ring.address(P::PLAN));
    operand.stream(ring.acquire(P::PLAN, Operand::<P, N, K>::STAGE_BYTES));
    if const { matches!(P::PLAN.role, Role::Computes) } {
        operand.clear_dead();
    }
    (operand, ring.advance(P::PLAN))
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

/// Ends a product with `wait`, which must cover it.
#[inline(always)]
fn finish<M: Axis, N: Axis>(plan: Plan, accumulator: Accumulator<M, N>, stage: u32, wait: impl Fn()) -> Tile<M, N> {
    wait();
    // SAFETY: the product has ended.
    let sum = unsafe { accumulator.into_tile() };
    ring::release(plan, stage, true);
    sum
}

/// The order in which a block's warpgroups issue. Each has a barrier, which the one before it passes.
#[derive(Clone, Copy)]
pub(super) struct Turns {
    group: u32,
    groups: u32,
}

impl Turns {
    const FIRST_BARRIER: u32 = 8;

    #[inline(always)]
    pub(super) fn of(engine: &Engine, plan: Plan) -> Self {
        Self { group: engine.warp / 4, groups: plan.threads() / 128 }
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
