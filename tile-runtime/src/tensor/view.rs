//! What launches and copies see of a tensor.

use std::{fmt, marker::PhantomData, sync::Arc};

use tile_dsl::{Element, ElementType, launch::Format};

use super::{Buffer, Layout, Pending, Rows, aliasing};
use crate::{Device, Error, Result};

/// A tensor whose element type is known only at run time.
#[derive(Clone)]
pub struct View {
    pub(super) buffer: Arc<Buffer>,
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

    pub(crate) fn format(&self) -> Option<Format> {
        self.buffer.format
    }

    /// The address of the first element.
    pub(crate) fn address(&self) -> u64 {
        self.buffer.memory.address() + (self.layout.offset() * self.element.size()) as u64
    }

    /// The elements' bytes in row-major order, as values of any type. The view must be dense.
    pub(crate) fn read<T: Element>(&self) -> Result<Vec<T>> {
        self.device().0.captures.forbid("read a tensor")?;
        // SAFETY: a dense view stays within its buffer, and the copy fills that many bytes.
        unsafe { filled(self.packed_bytes(), |host| self.buffer.memory.read(&self.rows(), host)) }
    }

    /// [`Self::read`], without the wait.
    pub(crate) fn read_later<T: Element>(&self) -> Result<Pending<T>> {
        self.device().0.captures.forbid("read a tensor")?;
        // SAFETY: a dense view stays within its buffer.
        let transfer = unsafe { self.buffer.memory.read_later(&self.rows())? };
        Ok(Pending { transfer, bytes: self.packed_bytes(), element: PhantomData })
    }

    /// The converse of [`Self::read`].
    pub(crate) fn write<T: Element>(&self, values: &[T]) -> Result<()> {
        self.device().0.captures.forbid("write a tensor")?;
        if self.layout.repeats() {
            return Err(Error::Broadcast { shape: self.layout.shape().to_vec() });
        }
        if size_of_val(values) != self.packed_bytes() {
            return Err(Error::ValueCount { shape: self.layout.shape().to_vec(), count: values.len() });
        }
        // SAFETY: a dense view stays within its buffer, and `values` has the bytes of each element.
        unsafe { self.buffer.memory.write(&self.rows(), values.as_ptr().cast()) }
    }

    /// False only if the two have no element in common.
    pub(crate) fn may_alias(&self, other: &Self) -> bool {
        // Any other tensor shares its memory only with views of its rows, and no kernel can write those.
        if !self.element.is_dense() || !other.element.is_dense() {
            return false;
        }
        // Two buffers may borrow the same memory, so both views are counted from address 0.
        let size = self.element.size();
        let placed = |view: &Self| view.layout.moved(view.buffer.memory.address() as usize / size);
        let ranges_meet = self.address().max(other.address()) < self.end().min(other.end());
        ranges_meet && (size != other.element.size() || !aliasing::disjoint(&placed(self), &placed(other)))
    }

    fn rows(&self) -> Rows {
        assert!(self.element.is_dense(), "only a dense view's layout says where its elements lie");
        Rows::new(&self.layout, self.element.size())
    }

    fn packed_bytes(&self) -> usize {
        self.layout.count() * self.element.size()
    }

    /// The address after the last element.
    fn end(&self) -> u64 {
        self.address() + (self.layout.extent() * self.element.size()) as u64
    }
}

/// The elements whose bytes `fill` writes.
///
/// # Safety
/// Unless it fails, `fill` must write all of them, and no more.
pub(super) unsafe fn filled<T: Element>(bytes: usize, fill: impl FnOnce(*mut u8) -> Result<()>) -> Result<Vec<T>> {
    let mut values = Vec::<T>::new();
    let room = values.try_reserve_exact(bytes.div_ceil(size_of::<T>()));
    room.map_err(|_| Error::OutOfMemory { memory: "host", bytes })?;
    fill(values.as_mut_ptr().cast())?;
    // SAFETY: the caller's promise, and any bits make an element.
    unsafe { values.set_len(bytes / size_of::<T>()) };
    Ok(values)
}

impl fmt::Debug for View {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tensor<{}> {:?} on {}", self.element, self.layout.shape(), self.device())
    }
}
