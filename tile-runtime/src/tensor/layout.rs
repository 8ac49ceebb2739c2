//! Where a view's elements lie in its buffer.
//!
//! Every layout derives from [`Layout::padded`] or [`Layout::strided`] by steps that only drop, rearrange or repeat
//! elements. So none leaves its buffer, only a stride of zero names an element twice, and offsets cannot overflow.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Error, Result};

/// The most axes that a tensor map can describe.
pub const MAX_RANK: usize = 5;
/// The unit in which the GPU moves memory fastest.
pub const VECTOR_BYTES: usize = 16;
/// Long rows start on a cache line. Otherwise each tile's stores would end inside sectors, at half the bandwidth.
const LINE_BYTES: usize = 128;
const LONG_ROW_BYTES: usize = 2048;

/// An offset, and a length and a stride for each axis, all in elements. An empty layout's offset and strides are zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    offset: usize,
    rank: usize,
    lengths: [usize; MAX_RANK],
    strides: [usize; MAX_RANK],
}

impl Layout {
    /// The row-major layout with each row padded to whole vectors, and the bytes to allocate for it (never zero).
    pub fn padded(shape: &[usize], element_bytes: usize) -> Result<(Self, usize)> {
        let rank = check_rank(shape.len())?;
        if shape.contains(&0) {
            return Ok((Self::new(0, shape.iter().map(|&length| (length, 0))), VECTOR_BYTES));
        }
        let too_large = || Error::TooLarge { shape: shape.to_vec() };
        let mut strides = [1; MAX_RANK];
        let unit = if shape[rank - 1] >= LONG_ROW_BYTES / element_bytes { LINE_BYTES } else { VECTOR_BYTES };
        let mut span = shape[rank - 1].checked_next_multiple_of(unit / element_bytes).ok_or_else(too_large)?;
        for axis in (0..rank - 1).rev() {
            strides[axis] = span;
            span = span.checked_mul(shape[axis]).ok_or_else(too_large)?;
        }
        let bytes = span.checked_mul(element_bytes).filter(|&bytes| isize::try_from(bytes).is_ok());
        Ok((Self::new(0, shape.iter().copied().zip(strides)), bytes.ok_or_else(too_large)?))
    }

    /// The layout with these strides, if each steps over all that the smaller ones reach.
    pub fn strided(offset: usize, shape: &[usize], strides: &[usize], element_bytes: usize) -> Result<Self> {
        check_rank(shape.len())?;
        let refused = || Error::Strides { shape: shape.to_vec(), strides: strides.to_vec() };
        if strides.len() != shape.len() {
            return Err(refused());
        }
        // A stride that is never stepped may be anything.
        let axes = shape.iter().zip(strides).map(|(&length, &stride)| (length, if length > 1 { stride } else { 1 }));
        let layout = Self::new(offset, axes);
        let mut stepped: SmallVec<[_; MAX_RANK]> =
            layout.axes().filter(|&(length, _)| length > 1 && !layout.is_empty()).collect();
        stepped.sort_by_key(|&(_, stride)| stride);
        let mut extent = 1;
        for (length, stride) in stepped {
            if stride < extent {
                return Err(refused());
            }
            if length.saturating_mul(stride) > isize::MAX as usize / element_bytes {
                return Err(Error::TooLarge { shape: shape.to_vec() });
            }
            extent += (length - 1) * stride;
        }
        Ok(layout)
    }

    /// These sparse or packed rows as kernels see them, with the `columns` that each stands for, or the other way round.
    /// It is the one layout that does not say where elements lie, so only its rows may be sliced.
    pub fn unpacked(&self, columns: usize) -> Self {
        self.replace(self.rank - 1, 0, &[(columns, 1)])
    }

    fn new(offset: usize, axes: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut layout = Self { offset, ..Self::default() };
        for (length, stride) in axes {
            (layout.lengths[layout.rank], layout.strides[layout.rank]) = (length, stride);
            layout.rank += 1;
        }
        if layout.is_empty() { Self { offset: 0, strides: [0; MAX_RANK], ..layout } } else { layout }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn shape(&self) -> &[usize] {
        &self.lengths[..self.rank]
    }

    /// Each axis's length and stride, outermost first.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + Clone {
        (0..self.rank).map(|axis| (self.lengths[axis], self.strides[axis]))
    }

    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    pub fn count(&self) -> usize {
        if self.is_empty() { 0 } else { self.shape().iter().product() }
    }

    /// The elements from the first to the last, with the gaps between them.
    pub fn extent(&self) -> usize {
        if self.is_empty() { 0 } else { 1 + self.axes().map(|(length, stride)| (length - 1) * stride).sum::<usize>() }
    }

    pub fn slice(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        let (length, stride) = self.axis(axis)?;
        if range.start > range.end || range.end > length {
            return Err(Error::OutOfRange { shape: self.shape().to_vec(), axis, range });
        }
        Ok(self.replace(axis, range.start * stride, &[(range.len(), stride)]))
    }

    pub fn select(&self, axis: usize, index: usize) -> Result<Self> {
        let (length, stride) = self.axis(axis)?;
        if index >= length {
            let range = index..index.saturating_add(1);
            return Err(Error::OutOfRange { shape: self.shape().to_vec(), axis, range });
        }
        Ok(self.replace(axis, index * stride, &[]))
    }

    pub fn split(&self, axis: usize, lengths @ [outer, inner]: [usize; 2]) -> Result<Self> {
        let (length, stride) = self.axis(axis)?;
        if outer.checked_mul(inner) != Some(length) {
            return Err(Error::Split { shape: self.shape().to_vec(), axis, lengths });
        }
        check_rank(self.rank + 1)?;
        Ok(self.replace(axis, 0, &[(outer, inner * stride), (inner, stride)]))
    }

    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        if order.len() != self.rank || !(0..self.rank).all(|axis| order.contains(&axis)) {
            return Err(Error::Permutation { shape: self.shape().to_vec(), order: order.to_vec() });
        }
        Ok(Self::new(self.offset, order.iter().map(|&axis| (self.lengths[axis], self.strides[axis]))))
    }

    pub fn broadcast(&self, axis: usize, length: usize, element_bytes: usize) -> Result<Self> {
        if axis > self.rank {
            return Err(Error::NoSuchAxis { shape: self.shape().to_vec(), axis });
        }
        let axes = self.axes().take(axis).chain([(length, 0)]).chain(self.axes().skip(axis));
        // The view must be one that could be copied out.
        Self::padded(&axes.clone().map(|(length, _)| length).collect::<Vec<_>>(), element_bytes)?;
        Ok(Self::new(self.offset, axes))
    }

    /// Broadcasts an axis of length 1.
    pub fn repeat(&self, axis: usize, length: usize, element_bytes: usize) -> Result<Self> {
        self.select(axis, 0)?.broadcast(axis, length, element_bytes)
    }

    /// The same elements, counted from so many before the buffer's start.
    pub fn moved(&self, elements: usize) -> Self {
        Self { offset: self.offset + elements, ..*self }
    }

    /// Whether two indices name one element.
    pub fn repeats(&self) -> bool {
        !self.is_empty() && self.axes().any(|(length, stride)| length > 1 && stride == 0)
    }

    fn axis(&self, axis: usize) -> Result<(usize, usize)> {
        self.axes().nth(axis).ok_or_else(|| Error::NoSuchAxis { shape: self.shape().to_vec(), axis })
    }

    /// Moves the start by `skip` elements, and puts `axes` in the place of `axis`.
    fn replace(&self, axis: usize, skip: usize, axes: &[(usize, usize)]) -> Self {
        let (before, after) = (self.axes().take(axis), self.axes().skip(axis + 1));
        Self::new(self.offset + skip, before.chain(axes.iter().copied()).chain(after))
    }
}

fn check_rank(rank: usize) -> Result<usize> {
    if (1..=MAX_RANK).contains(&rank) { Ok(rank) } else { Err(Error::Rank { rank }) }
}

/// Every offset that `axes`, as lengths and strides, reach from `start`, in row-major order.
pub fn offsets(start: usize, axes: &[(usize, usize)]) -> impl Iterator<Item = usize> {
    let count = axes.iter().map(|&(length, _)| length).product();
    (0..count).map(move |mut index: usize| {
        axes.iter().rev().fold(start, |offset, &(length, stride)| {
            let step = index % length * stride;
            index /= length;
            offset + step
        })
    })
}
