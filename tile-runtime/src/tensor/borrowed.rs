//! Tensors over memory that another library owns.

use std::sync::Arc;

use tile_dsl::Element;

use super::{Buffer, Layout, Tensor, VECTOR_BYTES};
use crate::{Device, Error, Result};

impl Device {
    /// A tensor over memory that something else allocated, and will free. `strides` count elements.
    ///
    /// `address` is a `CUdeviceptr` on a GPU, and an exposed pointer on the CPU. The strides must not make two elements
    /// share a place. A launch refuses an output whose range of addresses meets that of an argument from another call
    /// of this function, so to work on interleaved parts of one buffer, take views of one tensor.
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
        if address == 0 || !address.is_multiple_of(size_of::<T>() as u64) {
            return Err(Error::Address { address, element: T::TYPE });
        }
        // A buffer starts at a multiple of 16 bytes, so that an offset alone says whether a view is aligned.
        let lead = address % VECTOR_BYTES as u64;
        let layout = Layout::strided(lead as usize / size_of::<T>(), shape, strides, size_of::<T>())?;
        Ok(Tensor::new(Arc::new(Buffer::borrowed(self, address - lead)), layout))
    }
}
