//! `mma` in both roles. It is synchronous: while one warpgroup waits or works on its result, another has the cores.

use super::operand::Operand;
use crate::lowering::{Parameter, Role, Side};
use crate::target::layout::{capacity, is_live};
use crate::target::ptx::convert::pack;
use crate::target::ptx::wgmma::{self, Left, Word};
use crate::{Axis, Float, Tile, View};

#[inline(always)]
pub(crate) fn multiply_views<A: Parameter<Element: Float>, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    const { assert!(!Operand::<A, M, K>::TRANSPOSED, "a product's left view cannot be transposed") };
    let (plan, engine) = (B::PLAN, &b.block.engine);
    let (stage, left_bytes) = (engine.ring.address(plan), Operand::<A, M, K>::STAGE_BYTES);
    let (a, b) = (Operand::new(a, stage), Operand::new(&b.with::<N, K>(b.columns, b.rows), stage + left_bytes));
    a.settle();
    b.settle();
    let bytes = left_bytes + Operand::<B, N, K>::STAGE_BYTES;
    let done = (bytes > 0).then(|| engine.ring.acquire(plan, bytes));
    let sum = if const { matches!(B::PLAN.role, Role::Copies) } {
        if let Some(done) = done {
            a.stream(done);
            b.stream(done);
        }
        Tile::zero()
    } else {
        a.clear_dead();
        b.clear_dead();
        let first_row = |band: usize| 64 * (engine.warp / 4) + 16 * plan.row_warps * band as u32;
        issue(|band, step| Left::Shared(a.descriptor(first_row(band), step as u32)), &b, sum)
    };
    if done.is_some() {
        engine.ring.release(plan);
    }
    sum
}

#[inline(always)]
pub(crate) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    let (plan, engine, live) = (B::PLAN, &b.block.engine, b.rows.live);
    let b = Operand::new(&b.with::<N, K>(b.columns, b.rows), engine.ring.address(plan));
    // The even slots of `pairs` hold two adjacent elements each.
    let mut pairs = Tile::<M, K, u32>::from_slots(|row, column| pack::<B::Element>(a.slot(row, column), a.slot(row, column | 1)));
    if live != capacity::<K>() {
        let half = |column, bits| if is_live::<K>(column, live) { bits } else { 0 };
        pairs = Tile::from_slots(|row, column| pairs.slot(row, column) & (half(column, 0xffff) | half(column | 1, 0xffff_0000)));
    }
    b.settle();
    let bytes = Operand::<B, N, K>::STAGE_BYTES;
    let done = (bytes > 0).then(|| engine.ring.acquire(plan, bytes));
    let sum = if const { matches!(B::PLAN.role, Role::Copies) } {
        if let Some(done) = done {
            b.stream(done);
        }
        Tile::zero()
    } else {
        b.clear_dead();
        let pairs = Tile::<M, K, Word>::from_slots(|row, column| {
            let mut word = Word::new(pairs.slot(row, column));
            if column % 2 == 0 {
                wgmma::pin(&mut word);
            }
            word
        });
        let fragment = |band: usize, step: usize| {
            let word = |index: usize| pairs.slot(2 * band + index % 2, 4 * step + index / 2 * 2);
            Left::Registers([word(0), word(1), word(2), word(3)])
        };
        issue(fragment, &b, sum)
    };
    if done.is_some() {
        engine.ring.release(plan);
    }
    sum
}

/// Runs one product to its end. A warpgroup holds one or two bands of 64 rows, and `left(band, step)` gives a band's
/// left side for 16 indices along `K`.
#[inline(always)]
fn issue<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    left: impl Fn(usize, usize) -> Left,
    right: &Operand<'_, B, N, K>,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    const { assert!(matches!(M::SIDE, Side::Rows), "a product's rows must be the first output's rows") };
    // wgmma lists a thread's registers by pairs of columns, and within each the upper row before the lower.
    let register = |row: usize, column: usize| column / 2 * 4 + row % 2 * 2 + column % 2;
    let mut bands = [[Word::uninit(); 128]; 2];
    if let Some(sum) = sum {
        for row in 0..M::SLOTS {
            for column in 0..N::SLOTS {
                let word = &mut bands[row / 2][register(row, column)];
                word.write(sum.slot(row, column).to_bits());
                wgmma::pin(word);
            }
        }
    }
    wgmma::fence();
    for step in 0..K::TILE as usize / 16 {
        for band in 0..M::SLOTS / 2 {
            let (a, b, add) = (left(band, step), right.descriptor(0, step as u32), sum.is_some() || step > 0);
            // SAFETY: both operands have arrived, and the sums rest until `finish`.
            unsafe { wgmma::multiply::<B::Element, N>(&mut bands[band], a, b, add) };
        }
    }
    wgmma::finish();
    Tile::from_slots(
        #[inline(always)]
        |row, column| {
            let word = &mut bands[row / 2][register(row, column)];
            wgmma::pin(word);
            // SAFETY: the product has written it.
            f32::from_bits(unsafe { word.assume_init() })
        },
    )
}
