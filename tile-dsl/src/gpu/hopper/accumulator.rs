//! A tile while the tensor cores hold it.

use super::operand::Operand;
use crate::lowering::Side;
use crate::target::ptx::wgmma::{self, Left, Word};
use crate::{Axis, Float, Parameter, Tile};
use core::marker::PhantomData;

/// A thread's registers of a sum, for each of its warpgroup's one or two bands of 64 rows.
pub(super) struct Accumulator<M, N> {
    bands: [[Word; 128]; 2],
    /// Whether the registers hold a value. The first product replaces them if not, which spares zeroing them.
    started: bool,
    axes: PhantomData<(M, N)>,
}

impl<M: Axis, N: Axis> Accumulator<M, N> {
    #[inline(always)]
    pub(super) fn new(sum: Option<Tile<M, N>>) -> Self {
        const { assert!(matches!(M::SIDE, Side::Rows), "a product's rows must be the first output's rows") };
        let mut accumulator = Self { bands: [[Word::uninit(); 128]; 2], started: sum.is_some(), axes: PhantomData };
        if let Some(sum) = sum {
            for row in 0..M::SLOTS {
                for column in 0..N::SLOTS {
                    let word = accumulator.word(row, column);
                    word.write(sum.slot(row, column).to_bits());
                    wgmma::pin(word);
                }
            }
        }
        accumulator
    }

    /// Starts to add a product. `left(band, step)` gives a band's left side for 16 indices along `K`.
    ///
    /// # Safety
    /// Both sides must have arrived, and stay until the product has ended.
    #[inline(always)]
    pub(super) unsafe fn add<B: Parameter<Element: Float>, K: Axis>(
        &mut self,
        left: impl Fn(usize, usize) -> Left,
        right: &Operand<'_, B, N, K>,
    ) {
        wgmma::fence();
        for step in 0..K::TILE as usize / 16 {
            for band in 0..M::SLOTS / 2 {
                let (a, b) = (left(band, step), right.descriptor(0, step as u32));
                // SAFETY: the caller's promise; only `into_tile` reads the registers.
                unsafe { wgmma::multiply::<B::Element, N>(&mut self.bands[band], a, b, self.started || step > 0) };
            }
        }
        wgmma::commit();
        self.started = true;
    }

    /// # Safety
    /// There must have been a product, and all must have ended.
    #[inline(always)]
    pub(super) unsafe fn into_tile(mut self) -> Tile<M, N> {
        Tile::from_slots(
            #[inline(always)]
            |row, column| {
                let word = self.word(row, column);
                wgmma::pin(word);
                // SAFETY: a product has written it.
                f32::from_bits(unsafe { word.assume_init() })
            },
        )
    }

    /// wgmma lists a thread's registers by pairs of columns, and within each the upper row before the lower.
    #[inline(always)]
    fn word(&mut self, row: usize, column: usize) -> &mut Word {
        &mut self.bands[row / 2][column / 2 * 4 + row % 2 * 2 + column % 2]
    }
}
