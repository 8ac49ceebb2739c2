//! Strided views of device memory.

mod aliasing;
mod borrowed;
mod buffer;
mod layout;
mod packed;
mod pending;
mod quantise;
mod repacked;
mod rows;
mod sparse;
mod view;

use std::{fmt, marker::PhantomData, ops::Range, sync::Arc};

use tile_dsl::{Element, Storage};

use crate::{Device, Result};
use buffer::Buffer;
use layout::Layout;
pub(crate) use layout::{MAX_RANK, VECTOR_BYTES};
pub use pending::Pending;
pub(crate) use rows::Rows;
pub(crate) use view::View;

/// A strided view of memory on a [`Device`]. Clones and views share that memory, which lives until the last is dropped.
#[derive(Clone)]
pub struct Tensor<T> {
    pub(crate) view: View,
    element: PhantomData<T>,
}

impl<T> Tensor<T> {
    /// The length of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        self.view.layout.shape()
    }

    fn with(&self, layout: Layout) -> Self {
        Self { view: View { layout, ..self.view.clone() }, element: PhantomData }
    }
}

impl<T: Storage> Tensor<T> {
    fn new(buffer: Arc<Buffer>, layout: Layout) -> Self {
        Self { view: View { buffer, layout, element: T::TYPE }, element: PhantomData }
    }
}

impl<T: Element> Tensor<T> {
    pub(crate) fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        let (layout, bytes) = Layout::padded(shape, size_of::<T>())?;
        Ok(Self::new(Arc::new(Buffer::zeros(device, bytes)?), layout))
    }

    /// The elements in row-major order, once earlier launches have ended.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.view.read()
    }

    /// Reads as [`Self::to_vec`] does, but leaves the wait for later, so that more can be launched first.
    #[doc(hidden)]
    pub fn to_vec_later(&self) -> Result<Pending<T>> {
        self.view.read_later()
    }

    /// Replaces the elements with `values`, given in row-major order. Earlier launches see the old ones, and a short
    /// write does not wait for them.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        self.view.write(values)
    }

    /// The view that keeps `range` of `axis`.
    pub fn slice(&self, axis: usize, range: Range<usize>) -> Result<Self> {
        Ok(self.with(self.view.layout.slice(axis, range)?))
    }

    /// The view at one index of `axis`, without that axis.
    pub fn select(&self, axis: usize, index: usize) -> Result<Self> {
        Ok(self.with(self.view.layout.select(axis, index)?))
    }

    /// The view in which `axis` becomes two, the outer one first. `lengths` must multiply to its length.
    pub fn split(&self, axis: usize, lengths: [usize; 2]) -> Result<Self> {
        Ok(self.with(self.view.layout.split(axis, lengths)?))
    }

    /// The view whose axis `i` is this one's axis `order[i]`.
    pub fn permute(&self, order: &[usize]) -> Result<Self> {
        Ok(self.with(self.view.layout.permute(order)?))
    }

    /// The view with a new `axis`, along which this one repeats `length` times. It can be read, but not written.
    pub fn broadcast(&self, axis: usize, length: usize) -> Result<Self> {
        Ok(self.with(self.view.layout.broadcast(axis, length, size_of::<T>())?))
    }
}

impl<T> fmt::Debug for Tensor<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view.fmt(formatter)
    }
}
