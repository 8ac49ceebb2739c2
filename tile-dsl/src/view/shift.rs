//! Reading an input at other indices than the block's own: a halo, a delay, or from the other end.

use super::{Input, ValueOf, assert_dense};
use crate::lowering::{Indexing, Interval};
use crate::refusal::{require, require_two_sides};
use crate::{Axis, Dim, Parameter, Position, Span, Tile, View, target};

/// A view of an input that has been shifted or flipped. It can be moved further, and loaded.
pub struct Shifted<'block, P: Parameter, R, C> {
    view: View<'block, P, R, C>,
    rows: Move,
    columns: Move,
    /// Along the view's `outer` axes.
    outer: [Move; 3],
}

/// Takes index `i` to `offset + i`, or if `backwards` to `offset - i`. It wraps, which leads out of range.
#[derive(Clone, Copy)]
struct Move {
    offset: i32,
    backwards: bool,
    /// Where the axis ends.
    end: u32,
}

/// Where a tile's indices along one axis are read. The tile's first is `start`.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    start: u32,
    pub offset: i32,
    pub backwards: bool,
}

impl Line {
    #[inline(always)]
    pub fn index(self, within: u32) -> u32 {
        let own = self.start + within;
        (if self.backwards { own.wrapping_neg() } else { own }).wrapping_add_signed(self.offset)
    }
}

/// How far to shift: an `i32`, or a [`Position`] along any axis.
#[diagnostic::on_unimplemented(message = "a shift is by an `i32` or a position, not by `{Self}`")]
pub trait Steps {
    fn count(self) -> i32;
}

impl Steps for i32 {
    #[inline(always)]
    fn count(self) -> i32 {
        self
    }
}

impl<A> Steps for Position<A> {
    #[inline(always)]
    fn count(self) -> i32 {
        self.index
    }
}

impl<'block, P: Parameter<Access: Input>, R: Dim, C: Dim> View<'block, P, R, C> {
    /// The view that has, at index `i` of `axis`, this one's index `i + steps`. Past either end of the axis, of its
    /// segment or of its [`Length`](crate::Length), it reads zeros. The axis need not have a tile size.
    #[inline(always)]
    pub fn shift<A: Axis>(self, axis: Span<A>, steps: impl Steps) -> Shifted<'block, P, R, C> {
        const { require_movable::<P, R, C, A>() };
        Shifted::new(self).shift(axis, steps)
    }

    /// The view that has the live indices of `axis` in reverse: of all the axis, not of one tile.
    #[inline(always)]
    pub fn flip<A: Axis>(self, axis: Span<A>) -> Shifted<'block, P, R, C> {
        const { require_movable::<P, R, C, A>() };
        Shifted::new(self).flip(axis)
    }
}

impl<'block, P: Parameter<Access: Input>, R: Dim, C: Dim> Shifted<'block, P, R, C> {
    #[inline(always)]
    fn new(view: View<'block, P, R, C>) -> Self {
        let still = |end| Move { offset: 0, backwards: false, end };
        Self { view, rows: still(view.rows.end), columns: still(view.columns.end), outer: [still(u32::MAX); 3] }
    }

    /// See [`View::shift`].
    #[inline(always)]
    pub fn shift<A: Axis>(mut self, axis: Span<A>, steps: impl Steps) -> Self {
        const { require_movable::<P, R, C, A>() };
        self.along(axis).advance(steps.count());
        self
    }

    /// See [`View::flip`].
    #[inline(always)]
    pub fn flip<A: Axis>(mut self, axis: Span<A>) -> Self {
        const { require_movable::<P, R, C, A>() };
        let moved = self.along(axis);
        moved.advance(moved.end.cast_signed() - 1);
        moved.backwards = !moved.backwards;
        self
    }

    /// Reads the tile, as [`View::load`] does. On the GPU, shifts by constants share the loads that they have in common.
    #[inline(always)]
    pub fn load(&self) -> Tile<R, C, ValueOf<P>> {
        const { assert_dense::<P>() };
        const { require_two_sides::<R, C>() };
        let ((all_rows, rows), (all_columns, columns)) =
            (self.rows.over::<P>(self.view.rows), self.columns.over::<P>(self.view.columns));
        let mut all = self.view.with::<R, C>(all_rows, all_columns);
        self.move_outer::<0>(&mut all);
        self.move_outer::<1>(&mut all);
        self.move_outer::<2>(&mut all);
        target::load_moved(&all, rows, columns)
    }

    /// A loop over these would index the launch's words, and so put them in local memory.
    #[inline(always)]
    fn move_outer<const PLACE: usize>(&self, view: &mut View<'block, P, R, C>) {
        let Some((_, stride)) = (const { if PLACE < P::OUTER.len() { Some(P::OUTER[PLACE]) } else { None } }) else {
            return;
        };
        let (Move { offset, backwards, end }, own) = (self.outer[PLACE], view.outer[PLACE]);
        let index = Line { start: own, offset, backwards }.index(0);
        let distance = (index as usize).wrapping_sub(own as usize).wrapping_mul(view.words[stride] as usize);
        (view.address, view.present) = (view.address.wrapping_add(distance), view.present & (index < end));
    }

    #[inline(always)]
    fn along<A: Axis>(&mut self, axis: Span<A>) -> &mut Move {
        match const { outer_place::<P, A>() } {
            Some(place) => {
                // Only a span that was kept from another launch can end after the tensors.
                self.outer[place].end = axis.end.min(self.view.words[A::ID] as u32);
                &mut self.outer[place]
            }
            None if A::ID == R::ID => &mut self.rows,
            None => &mut self.columns,
        }
    }
}

impl<P: Parameter<Access: Input>, R, C> Copy for Shifted<'_, P, R, C> {}

impl<P: Parameter<Access: Input>, R, C> Clone for Shifted<'_, P, R, C> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl Move {
    #[inline(always)]
    fn advance(&mut self, steps: i32) {
        self.offset =
            if self.backwards { self.offset.saturating_sub(steps) } else { self.offset.saturating_add(steps) };
    }

    /// All of the axis that a tile's `interval` lies on, and where in that the tile is read. Groups never move.
    #[inline(always)]
    fn over<P: Parameter>(self, interval: Interval) -> (Interval, Line) {
        let line = Line { start: interval.start, offset: self.offset, backwards: self.backwards };
        if P::INDEXING == Indexing::Grouped && interval.remapped {
            return (interval, Line { start: 0, ..line });
        }
        (interval.part(0, self.end), line)
    }
}

const fn outer_place<P: Parameter, A: Axis>() -> Option<usize> {
    let mut place = 0;
    while place < P::OUTER.len() && place < 3 {
        if P::OUTER[place].0 == A::ID {
            return Some(place);
        }
        place += 1;
    }
    None
}

const fn require_movable<P: Parameter, R: Dim, C: Dim, A: Axis>() {
    let has_it = A::ID == R::ID || A::ID == C::ID || outer_place::<P, A>().is_some();
    let which = "`: move it along one of its tile's axes, or its three innermost others";
    require(has_it, &["this view of `", P::NAME, "` cannot move along `", A::NAME, which]);
    require(!A::GROUPED, &["`", A::NAME, "` has groups, so no view moves along it: drop the `group` clause"]);
}
