//! A read that has its place among a device's work, and whose values are fetched later.

use std::{fmt, marker::PhantomData};

use tile_dsl::Element;

use super::view::filled;
use crate::{Result, backend::Transfer};

/// What [`Tensor::to_vec_later`](super::Tensor::to_vec_later) will give.
pub struct Pending<T> {
    pub(super) transfer: Box<dyn Transfer>,
    pub(super) bytes: usize,
    pub(super) element: PhantomData<T>,
}

impl<T: Element> Pending<T> {
    /// Waits for the launches before the read, and for none after it.
    pub fn wait(self) -> Result<Vec<T>> {
        // SAFETY: the transfer holds this many bytes, and writes them all.
        unsafe { filled(self.bytes, |host| self.transfer.finish(host)) }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Pending").field("bytes", &self.bytes).finish_non_exhaustive()
    }
}
