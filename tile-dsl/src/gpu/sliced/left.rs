//! A warp's registers of one tile of a sliced product's left side.

use crate::lowering::Format;
use crate::target::layout::offset;
use crate::target::packed::RowBlock;
use crate::target::ptx::{self, convert::widen_four, memory};
use crate::{Axis, Coding, Float, One, Parameter, Tile, View};

pub(super) trait Left<P: Parameter, M: Axis, K: Axis> {
    /// How many adjacent indices of `K` a lane has. The tensor cores' own order has 2, and a sum allows any other in
    /// which the right side is taken too.
    const ADJACENT: usize;

    /// Starts to load one of the view's tiles.
    ///
    /// # Safety
    /// The view must have elements there.
    unsafe fn fetch(view: &View<'_, P, M, K>, tile: u32) -> Self;

    /// The view's format, with as much of it constant as may be.
    #[inline(always)]
    fn format(view: &View<'_, P, M, K>) -> Format {
        view.format()
    }

    /// The lane's four pairs of `T` for a slot's row and a run of two steps.
    fn run<T: Float>(&self, row: usize, run: usize) -> [u32; 4];
}

/// With `ONE_GROUP`, no group is smaller than a block.
pub(super) struct Codes<M: Axis, const CODING: usize, const ONE_GROUP: bool>(Tile<M, One, RowBlock>);

impl<P: Parameter, M: Axis, K: Axis, const CODING: usize, const ONE_GROUP: bool> Left<P, M, K>
    for Codes<M, CODING, ONE_GROUP>
{
    const ADJACENT: usize = 2;

    #[inline(always)]
    unsafe fn fetch(view: &View<'_, P, M, K>, tile: u32) -> Self {
        Self(Tile::from_slots(
            #[inline(always)]
            // SAFETY: the caller's promise.
            |row, _| unsafe { RowBlock::fetch::<P, M, K, CODING>(view, offset::<M>(row), tile, true) },
        ))
    }

    #[inline(always)]
    fn format(view: &View<'_, P, M, K>) -> Format {
        Format { coding: Coding::ALL[CODING], ..view.format() }
    }

    #[inline(always)]
    fn run<T: Float>(&self, row: usize, run: usize) -> [u32; 4] {
        self.0.slot(row, 0).widen::<T, CODING>(run, ONE_GROUP)
    }
}

/// Each lane takes 16 bytes of every 64. Its words are at the slots of their first elements.
pub(super) struct Dense<M: Axis, K: Axis>(Tile<M, K, u32>);

impl<P: Parameter<Element: Float>, M: Axis, K: Axis> Left<P, M, K> for Dense<M, K> {
    const ADJACENT: usize = 16 / size_of::<P::Element>();

    #[inline(always)]
    unsafe fn fetch(view: &View<'_, P, M, K>, tile: u32) -> Self {
        let (columns, size) = (view.columns.tile::<K>(tile), size_of::<P::Element>());
        let unit = 16 / size;
        let index = |slot: usize| (slot / unit * 4 * unit + slot % unit) as u32 + ptx::thread() % 4 * unit as u32;
        let load = #[inline(always)]
        |live: u32| {
            let mut words = [0; 4];
            Tile::<M, K, u32>::from_slots(
                #[inline(always)]
                |row, slot| {
                    if slot % unit == 0 {
                        let first = view.nearest_row(offset::<M>(row)).cast::<P::Element>();
                        let first = first.wrapping_add((columns.start + index(0)) as usize);
                        // SAFETY: the unit starts at a live element.
                        words =
                            unsafe { memory::load_once(first.wrapping_add(4 * slot), P::CACHE, index(slot) < live) };
                    }
                    words[slot % unit * size / 4]
                },
            )
        };
        if columns.live == K::TILE {
            return Self(load(K::TILE));
        }
        // The rest of the last unit may hold NaN.
        let words = load(columns.live);
        Self(Tile::from_slots(|row, slot| {
            let bits = 8 * size as u32 * columns.live.saturating_sub(index(slot)).min(4);
            words.slot(row, slot) & !u32::MAX.unbounded_shl(bits)
        }))
    }

    #[inline(always)]
    fn run<T: Float>(&self, row: usize, run: usize) -> [u32; 4] {
        let word = |slot| self.0.slot(row, 8 * run + slot);
        if size_of::<P::Element>() == 2 {
            return [word(0), word(2), word(4), word(6)];
        }
        let (first, second) = (widen_four::<P::Element, T>(word(0)), widen_four::<P::Element, T>(word(4)));
        [first[0], first[1], second[0], second[1]]
    }
}
