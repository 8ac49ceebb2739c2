//! A tile while the tensor cores hold it.

use super::operand::Operand;
use crate::target::ptx::wgmma::{self, Left, Right, Word};
use crate::target::reduce::{from_words, word_of};
use crate::{Axis, Float, Parameter, Tile, Value};
use core::marker::PhantomData;

/// A thread's registers of a sum, for each of its warpgroup's one or two bands of 64 rows.
pub(super) struct Accumulator<M, N, Sum = f32> {
    bands: [[Word; 128]; 2],
    /// Whether the registers hold a value. The first product replaces them if not, which spares zeroing them.
    started: bool,
    axes: PhantomData<(M, N, Sum)>,
}

impl<M: Axis, N: Axis, Sum: Value> Accumulator<M, N, Sum> {
    #[inline(always)]
    pub(super) fn new(sum: Option<Tile<M, N, Sum>>) -> Self {
        let mut accumulator = Self { bands: [[Word::uninit(); 128]; 2], started: sum.is_some(), axes: PhantomData };
        if let Some(sum) = sum {
            for row in 0..M::SLOTS {
                for column in 0..N::SLOTS {
                    let word = accumulator.word(row, column);
                    word.write(word_of(sum.slot(row, column), 0));
                    wgmma::pin(word);
                }
            }
        }
        accumulator
    }

    /// Starts to add a product. `left(band, step)` gives a band's left side for `depth` indices along `K`.
    ///
    /// # Safety
    /// Both sides must have arrived, and stay until the product has ended.
    #[inline(always)]
    pub(super) unsafe fn add<B: Parameter<Element: Float>, K: Axis>(
        &mut self,
        left: impl Fn(usize, usize) -> Left,
        depth: u32,
        right: &Operand<'_, B, N, K>,
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.add_as::<Operand<'_, B, N, K>, B, K>(left, depth, right) }
    }

    /// [`add`](Self::add) for a right side `R` that starts with `right`.
    ///
    /// # Safety
    /// The same, for all of `R`.
    #[inline(always)]
    pub(super) unsafe fn add_as<R: Right, B: Parameter, K: Axis>(
        &mut self,
        left: impl Fn(usize, usize) -> Left,
        depth: u32,
        right: &Operand<'_, B, N, K>,
    ) {
        wgmma::fence();
        for step in 0..(K::TILE / depth) as usize {
            for band in 0..M::SLOTS / 2 {
                let (a, b) = (left(band, step), right.descriptor(0, depth * step as u32));
                // SAFETY: the caller's promise; only `tile` reads the registers.
                unsafe { wgmma::multiply::<R>(&mut self.bands[band], a, b, self.started || step > 0) };
            }
        }
        wgmma::commit();
        self.started = true;
    }

    /// The sum's columns, from `number` tiles on.
    ///
    /// # Safety
    /// There must have been a product with these columns, and all must have ended.
    #[inline(always)]
    pub(super) unsafe fn tile(&mut self, number: usize) -> Tile<M, N, Sum> {
        Tile::from_slots(
            #[inline(always)]
            |row, column| {
                let word = self.word(row, number * N::SLOTS + column);
                wgmma::pin(word);
                // SAFETY: a product has written it.
                from_words(|_| unsafe { word.assume_init() })
            },
        )
    }

    /// wgmma lists a thread's registers by pairs of columns, and within each the upper row before the lower.
    #[inline(always)]
    fn word(&mut self, row: usize, column: usize) -> &mut Word {
        &mut self.bands[row / 2][column / 2 * 4 + row % 2 * 2 + column % 2]
    }
}
