//! Strided views of device memory.

mod aliasing;
mod borrowed;
mod buffer;
mod layout;
mod rows;
mod snapshot;
mod sparse;

use std::{fmt, marker::PhantomData, ops::Range, sync::Arc};

use tile_dsl::{Element, ElementType};

use crate::{Device, Error, Result};
use buffer::Buffer;
use layout::Layout;
pub(crate) use layout::{MAX_RANK, VECTOR_BYTES};
pub(crate) use rows::Rows;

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

impl<T: Element> Tensor<T> {
    pub(crate) fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        let (layout, bytes) = Layout::padded(shape, size_of::<T>())?;
        let buffer = Arc::new(Buffer::zeros(device, bytes)?);
        Ok(Self { view: View { buffer, layout, element: T::TYPE }, element: PhantomData })
    }

    /// The elements in row-major order, once earlier launches have ended.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let View { buffer, layout, .. } = &self.view;
        buffer.device.0.captures.forbid("read a tensor")?;
        let (mut values, count) = (Vec::<T>::new(), layout.count());
        values
            .try_reserve_exact(count)
            .map_err(|_| Error::OutOfMemory { memory: "host", bytes: count * size_of::<T>() })?;
        // SAFETY: a view stays within its buffer, the copy fills `count` elements, and any bits make an element.
        unsafe {
            buffer.memory.read(&Rows::new(layout, size_of::<T>()), values.as_mut_ptr().cast())?;
            values.set_len(count);
        }
        Ok(values)
    }

    /// Replaces the elements with `values`, given in row-major order, once earlier launches have ended.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        let View { buffer, layout, .. } = &self.view;
        buffer.device.0.captures.forbid("write a tensor")?;
        if layout.repeats() {
            return Err(Error::Broadcast { shape: layout.shape().to_vec() });
        }
        if values.len() != layout.count() {
            return Err(Error::ValueCount { shape: layout.shape().to_vec(), count: values.len() });
        }
        // SAFETY: a view stays within its buffer, and there is a value for each element.
        unsafe { buffer.memory.write(&Rows::new(layout, size_of::<T>()), values.as_ptr().cast()) }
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

/// A tensor whose element type is known only at run time.
#[derive(Clone)]
pub struct View {
    buffer: Arc<Buffer>,
    pub(crate) layout: Layout,
    pub(crate) element: ElementType,
}

impl View {
    pub(crate) fn device(&self) -> &Device {
        &self.buffer.device
    }

    /// Tells this view's allocation from every other live one on its device. All borrowed memory counts as one.
    pub(crate) fn allocation(&self) -> u64 {
        if self.buffer.is_borrowed() { 0 } else { self.buffer.memory.address() }
    }

    /// The address of the first element.
    pub(crate) fn address(&self) -> u64 {
        self.buffer.memory.address() + (self.layout.offset() * self.element.size()) as u64
    }

    /// False only if the two have no element in common.
    pub(crate) fn may_alias(&self, other: &Self) -> bool {
        // A sparse tensor shares its memory only with other views of its rows, and none can be written.
        if self.element.is_sparse() || other.element.is_sparse() {
            return false;
        }
        if Arc::ptr_eq(&self.buffer, &other.buffer) {
            return !aliasing::disjoint(&self.layout, &other.layout);
        }
        // Two buffers may borrow the same memory.
        self.address().max(other.address()) < self.end().min(other.end())
    }

    /// The address after the last element.
    fn end(&self) -> u64 {
        self.address() + (self.layout.extent() * self.element.size()) as u64
    }
}

impl fmt::Debug for View {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tensor<{}> {:?} on {}", self.element, self.layout.shape(), self.device())
    }
}
