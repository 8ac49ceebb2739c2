//! Tensors over memory that another library owns.

use std::sync::Arc;

use tile_dsl::{Element, ElementType};

use super::{Buffer, Layout, Tensor, VECTOR_BYTES, View};
use crate::{Device, Error, Result};

impl Device {
    /// A tensor over memory that something else allocated, and will free. `strides` count elements.
    ///
    /// `address` is a `CUdeviceptr` on a GPU, and an exposed pointer on the CPU. The strides must not make two elements
    /// share a place.
    ///
    /// # Safety
    /// - The elements must lie in one allocation of this device: on a GPU, in its primary context.
    /// - That must outlive every use of the tensor, of its views and of graphs that hold them, including launches that
    ///   are still running. Dropping the tensor does not wait for those.
    /// - Nothing else may write the elements during such a use, or read them while one writes. On a GPU, work on the
    ///   stream given to [`Device::from_raw_stream`] is in order with the device's own.
    pub unsafe fn tensor_from_raw<T: Element>(
        &self,
        address: u64,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Tensor<T>> {
        let view = self.borrow(address, T::TYPE, shape, strides)?;
        Ok(Tensor::new(view.buffer, view.layout))
    }

    /// [`Self::tensor_from_raw`] for any dense type. A stride of zero broadcasts, and an empty view needs no address.
    ///
    /// # Safety
    /// As for that function.
    #[doc(hidden)]
    pub unsafe fn view_from_raw(
        &self,
        address: u64,
        element: ElementType,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<View> {
        let address = if shape.contains(&0) { VECTOR_BYTES as u64 } else { address };
        if !strides.contains(&0) {
            return self.borrow(address, element, shape, strides);
        }
        let repeats = |axis: &usize| strides.get(*axis) == Some(&0) && shape[*axis] > 1;
        let distinct = Vec::from_iter((0..shape.len()).map(|axis| if repeats(&axis) { 1 } else { shape[axis] }));
        let view = self.borrow(address, element, &distinct, strides)?;
        let repeat = |layout: Layout, axis| layout.repeat(axis, shape[axis], element.size());
        Ok(View { layout: (0..shape.len()).filter(repeats).try_fold(view.layout, repeat)?, ..view })
    }

    fn borrow(&self, address: u64, element: ElementType, shape: &[usize], strides: &[usize]) -> Result<View> {
        if address == 0 || !address.is_multiple_of(element.size() as u64) {
            return Err(Error::Address { address, element });
        }
        // A buffer starts at a multiple of 16 bytes, so that an offset alone says whether a view is aligned.
        let lead = address % VECTOR_BYTES as u64;
        let layout = Layout::strided(lead as usize / element.size(), shape, strides, element.size())?;
        Ok(View { buffer: Arc::new(Buffer::borrowed(self, address - lead)), layout, element })
    }
}
