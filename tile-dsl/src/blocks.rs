//! Block sparsity: loops that skip the tiles which a table marks as absent.

use crate::view::Input;
use crate::walk::Sequence;
use crate::{All, Axis, Parameter, Span, Tiles, View, target};

impl<A: Axis> Tiles<A> {
    /// Keeps the tiles that meet `rows` in a present block of `BLOCK` by `BLOCK` indices. The others cost nothing.
    ///
    /// Block `(i, j)` is present if bit `j % 32` of `table[i, j / 32]` is set, and absent beyond the table. Blocks
    /// count from the start of the tensors or the segment, whatever the origin of `rows`. `BLOCK` is a multiple of both
    /// tile sizes, so the table means the same in every schedule.
    #[inline(always)]
    pub fn in_blocks<const BLOCK: u32>(
        self,
        table: View<'_, impl Parameter<Element = i32, Access: Input>, All<impl Axis>, All<impl Axis>>,
        rows: Span<impl Axis>,
    ) -> impl Sequence<A> {
        const {
            assert!(A::CUT, "this loop skips tiles: name its axis in a `cut(..)` clause of the attribute");
            assert!(
                BLOCK > 0 && BLOCK.is_multiple_of(A::TILE),
                "a block's size must be a multiple of both axes' tile sizes"
            );
        }
        Present::<_, A, BLOCK>::new(self, table.with(table.rows, table.columns), rows)
    }
}

struct Present<'block, P: Parameter, A, const BLOCK: u32> {
    tiles: Tiles<A>,
    table: View<'block, P, (), ()>,
    row: u32,
    /// The row's word that was read last: its number and its bits.
    held: (u32, u32),
}

impl<'block, P: Parameter<Element = i32>, A: Axis, const BLOCK: u32> Present<'block, P, A, BLOCK> {
    #[inline(always)]
    fn new<R: Axis>(tiles: Tiles<A>, table: View<'block, P, (), ()>, rows: Span<R>) -> Self {
        const { assert_within_blocks::<R, BLOCK>() };
        Self { tiles, table, row: rows.start / BLOCK, held: (u32::MAX, 0) }
    }

    /// The word that holds a block's bit.
    #[inline(always)]
    fn word(&mut self, block: u32) -> u32 {
        let number = block / 32;
        if self.held.0 != number {
            let (address, live) = self.table.find(self.row, number);
            // SAFETY: a live element is inside the tensor.
            let bits = unsafe { target::read_element::<P>(address, live) };
            self.held = (number, bits.cast_unsigned());
        }
        self.held.1
    }

    /// Takes the last present tile off the end, and gives its start.
    #[inline(always)]
    fn pop(&mut self) -> Option<u32> {
        while self.tiles.end > self.tiles.start {
            let block = (self.tiles.end - 1) / BLOCK;
            let earlier = self.word(block) << (31 - block % 32);
            if earlier != 0 {
                let end = self.tiles.end.min((block - earlier.leading_zeros() + 1).saturating_mul(BLOCK));
                self.tiles.end = (end - 1) / A::TILE * A::TILE;
                return (end > self.tiles.start).then_some(self.tiles.end);
            }
            self.tiles.end = block / 32 * 32 * BLOCK;
        }
        None
    }
}

impl<P: Parameter<Element = i32>, A: Axis, const BLOCK: u32> Iterator for Present<'_, P, A, BLOCK> {
    type Item = Span<A>;

    #[inline(always)]
    fn next(&mut self) -> Option<Span<A>> {
        loop {
            let span = self.tiles.next()?;
            let block = span.start / BLOCK;
            match self.word(block) >> (block % 32) {
                later if later & 1 == 1 => return Some(span),
                later => self.tiles.start = (block + later.trailing_zeros().min(32 - block % 32)).saturating_mul(BLOCK),
            }
        }
    }
}

impl<P: Parameter<Element = i32>, A: Axis, const BLOCK: u32> Sequence<A> for Present<'_, P, A, BLOCK> {
    #[inline(always)]
    fn split_last(mut self) -> Option<(Span<A>, impl Iterator<Item = Span<A>>)> {
        let (end, last) = (self.tiles.end, self.pop()?);
        let earlier = core::iter::from_fn(
            #[inline(always)]
            move || Some(Span::new(self.pop()?, A::TILE)),
        );
        Some((Span::new(last, (end - last).min(A::TILE)), earlier))
    }
}

const fn assert_within_blocks<R: Axis, const BLOCK: u32>() {
    assert!(BLOCK.is_multiple_of(R::TILE), "a block's size must be a multiple of both axes' tile sizes");
    assert!(!R::GROUPED && !R::PLAN.balances(R::ID), "a tile may lie in two blocks: drop `group` or `balance`");
}
