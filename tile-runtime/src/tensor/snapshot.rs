//! Saves what a view holds, to put it back later.

use super::{Rows, View};
use crate::{Error, Result};

pub struct Snapshot<'a> {
    view: &'a View,
    rows: Rows,
    bytes: Vec<u8>,
}

impl View {
    pub(crate) fn snapshot(&self) -> Result<Snapshot<'_>> {
        let (rows, size) = (Rows::new(&self.layout, self.element.size()), self.layout.count() * self.element.size());
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).map_err(|_| Error::OutOfMemory { memory: "host", bytes: size })?;
        bytes.resize(size, 0);
        // SAFETY: a view stays within its buffer, and there is room for each element.
        unsafe { self.buffer.memory.read(&rows, bytes.as_mut_ptr())? };
        Ok(Snapshot { view: self, rows, bytes })
    }
}

impl Snapshot<'_> {
    pub fn restore(&self) -> Result<()> {
        // SAFETY: these are the rows that were read.
        unsafe { self.view.buffer.memory.write(&self.rows, self.bytes.as_ptr()) }
    }
}
