//! Where a view's elements lie.
#![allow(missing_docs, reason = "`lowering` exports these for the macro alone")]

use crate::lowering::{Bounds, Indexing, read_index};
use crate::{Axis, Parameter, Span, View, Walk};

/// The stretch of one axis that a view covers.
#[derive(Clone, Copy)]
pub struct Interval {
    /// Along a grouped axis, `start` and `length` count groups, and `live` their members.
    pub(crate) start: u32,
    /// `start + live` is at most `length`, unless `live` is 0.
    pub(crate) live: u32,
    /// The length of the tensor, of the segment, or of all that a table of pages has room for.
    pub(crate) length: u32,
    /// Where the axis ends, which a `Length` may put before that.
    pub(crate) end: u32,
    pub(crate) stride: usize,
    /// Where the segment starts. The view's address includes it, and the copy engine's coordinates do not.
    pub(crate) base: u32,
    /// Whether the axis has segments, pages or groups.
    #[cfg_attr(not(target_arch = "nvptx64"), allow(dead_code, reason = "it concerns the copy engine"))]
    placed: bool,
    /// How far apart tiles are, if that is less than their size.
    #[cfg_attr(not(target_arch = "nvptx64"), allow(dead_code, reason = "it concerns the copy engine"))]
    pub(crate) step: u32,
    /// Whether the parameter's [`Indexing`] is this axis's.
    pub(crate) remapped: bool,
}

impl Interval {
    /// Along a dimension that the tensor lacks.
    pub const ONE: Self = Self {
        start: 0,
        live: 1,
        length: 1,
        end: 1,
        stride: 0,
        base: 0,
        placed: false,
        step: u32::MAX,
        remapped: false,
    };

    #[inline(always)]
    pub fn of_span<A>(span: Span<A>, bounds: Bounds, stride: u64, remapped: bool) -> Self {
        let Bounds { base, length, placed, step } = bounds;
        let (start, live, stride) = (span.start, span.live, stride as usize);
        Self { start, live, length, end: span.end, stride, base, placed: placed || remapped, step, remapped }
    }

    /// A grouped axis and its members as one linear axis, for a tensor in which they lie end to end.
    #[inline(always)]
    pub fn merged<A: Axis>(span: Span<A>, bounds: Bounds) -> Self {
        let groups = Self::of_span(span, bounds, 1, false);
        let Self { start, length, end, .. } = groups;
        Self { start: start * span.members, length: length * span.members, end: end * span.members, ..groups }
    }

    #[inline(always)]
    pub fn of_walk<A>(walk: Walk<A>, bounds: Bounds, stride: u64, remapped: bool) -> Self {
        Self::of_span(Span::<A>::new(0, walk.end), bounds, stride, remapped)
    }

    /// Another stretch of the same axis.
    #[inline(always)]
    pub(crate) fn part(self, start: u32, live: u32) -> Self {
        Self { start, live, ..self }
    }

    /// Tile `number` of this stretch.
    #[inline(always)]
    pub(crate) fn tile<A: Axis>(self, number: u32) -> Self {
        let skipped = number * A::TILE;
        self.part(self.start + skipped, (self.live - skipped).min(A::TILE))
    }

    /// Whether it is live up to the tensor's end, where the copy engine stops by itself.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub(crate) fn reaches_the_end(self) -> bool {
        !self.placed && self.start + self.live == self.length
    }
}

/// What an axis that is not linear needs besides its [`Interval`].
#[derive(Clone, Copy)]
pub struct Remap {
    /// The block's row of the table of pages.
    table: *mut i32,
    /// Along that row, or from one member of a group to the next.
    pub(crate) stride: usize,
    /// The tensor's length along a paged axis, or the members of a group.
    pub(crate) length: u32,
}

impl Remap {
    pub const NONE: Self = Self { table: core::ptr::null_mut(), stride: 0, length: 0 };

    #[inline(always)]
    pub fn grouped(members: u64, stride: u64) -> Self {
        Self { stride: stride as usize, length: (members as u32).max(1), ..Self::NONE }
    }

    #[inline(always)]
    pub fn paged(table: *mut i32, stride: u64, length: u64) -> Self {
        Self { table, stride: stride as usize, length: length as u32 }
    }
}

impl<P: Parameter, R, C> View<'_, P, R, C> {
    /// Whether both axes are linear.
    pub(crate) const LINEAR: bool = matches!(P::INDEXING, Indexing::Linear);

    /// Where an element of the view is, or would be if it were live.
    #[inline(always)]
    pub(crate) fn element(&self, row: u32, column: u32) -> *mut P::Element {
        if const { !Self::LINEAR } {
            return self.find(row, column).0;
        }
        let corner = self.rows.start as usize * self.rows.stride + self.columns.start as usize * self.columns.stride;
        let within = row as usize * self.rows.stride + column as usize * self.columns.stride;
        self.address.wrapping_add(corner).wrapping_add(within)
    }

    /// An element's address, and whether it is live and in the tensor. Any other element reads as zero.
    #[inline(always)]
    pub(crate) fn find(&self, row: u32, column: u32) -> (*mut P::Element, bool) {
        if const { Self::LINEAR } {
            return (self.element(row, column), (row < self.rows.live) & (column < self.columns.live) & self.present);
        }
        let ((down, has_row), (across, has_column)) = (self.offset(self.rows, row), self.offset(self.columns, column));
        (self.address.wrapping_add(down).wrapping_add(across), has_row & has_column)
    }

    /// Whether a store writes this index of one of the view's intervals. Of a group, a tensor that lacks the members'
    /// axis takes the first.
    #[inline(always)]
    pub(crate) fn takes(&self, interval: Interval, index: u32) -> bool {
        !(P::LACKS_MEMBERS && interval.remapped) || index.is_multiple_of(self.remap.length)
    }

    /// The elements from the view's address to an index of one of its intervals, and whether that index is live and in
    /// the tensor.
    #[inline(always)]
    pub(crate) fn offset(&self, interval: Interval, index: u32) -> (usize, bool) {
        let live = (index < interval.live) & self.present;
        match P::INDEXING {
            Indexing::Grouped if interval.remapped => {
                let (group, member) = (index / self.remap.length.max(1), index % self.remap.length.max(1));
                ((interval.start + group) as usize * interval.stride + member as usize * self.remap.stride, live)
            }
            Indexing::Paged { size } if interval.remapped => {
                let slot = self.slot(interval, index, size);
                (slot as usize * interval.stride, live & (slot < self.remap.length))
            }
            _ => (interval.start.wrapping_add(index) as usize * interval.stride, live),
        }
    }

    /// Where an index of a paged interval is in the tensor: past its end, if the index is dead or its page out of
    /// range.
    #[inline(always)]
    pub(crate) fn slot(&self, interval: Interval, index: u32, size: u32) -> u32 {
        let (position, live) = (interval.start.wrapping_add(index), index < interval.live);
        let entry = self.remap.table.wrapping_add((position / size) as usize * self.remap.stride);
        // SAFETY: the table has an entry for every live index.
        let page = unsafe { read_index(entry, live) }.cast_unsigned();
        (if live { page } else { u32::MAX }).min(self.remap.length.div_ceil(size)) * size + position % size
    }
}
