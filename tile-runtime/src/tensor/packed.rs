//! Matrices of short codes, in groups that share a scale.

use std::{ops::Range, sync::Arc};

use rayon::prelude::*;
use tile_dsl::launch::{CodeOrder, Format, pack_row};
use tile_dsl::lowering::MAX_LENGTH;
use tile_dsl::{Coding, ElementType, Float, Packed, Storage};

use super::{Buffer, Layout, Tensor, View, quantise};
use crate::{Device, Error, Result};

impl Device {
    /// A packed matrix of zeros, whose rows have groups of `group` columns. The last may be short.
    ///
    /// ```
    /// use tile_dsl::{Coding, f16};
    ///
    /// let mut w = tile_runtime::Device::cpu()?.packed::<f16>(Coding::Int4, 32, [2, 64])?;
    /// w.write_rounded(&[0.5; 128])?;
    /// w.rows(1..2)?.write_codes(&[9; 64], &[0.25, 2.0])?;
    /// # Ok::<(), tile_runtime::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Group`] unless `group` is 16 for [`Coding::Int6`], or a power of two from 32 for another.
    pub fn packed<T: Float>(&self, coding: Coding, group: usize, shape: [usize; 2]) -> Result<Tensor<Packed<T>>>
    where
        Packed<T>: Storage,
    {
        let (format, [rows, columns]) = (Format::new(coding, group).ok_or(Error::Group { coding, group })?, shape);
        if columns > MAX_LENGTH {
            return Err(Error::TooLarge { shape: shape.to_vec() });
        }
        let (layout, bytes) =
            Layout::padded(&[rows, format.row_bytes(columns as u32) / size_of::<T>()], size_of::<T>())?;
        let mut buffer = Buffer::zeros(self, bytes)?;
        buffer.format = Some(format);
        Ok(Tensor::new(Arc::new(buffer), layout.unpacked(columns)))
    }
}

impl<T: Float> Tensor<Packed<T>> {
    /// Replaces the rows with these `codes`, one for each element in row-major order. `numbers` has those of each group
    /// in the same order, as many as [`Coding::numbers`] says, and they are rounded to `T`.
    pub fn write_codes(&mut self, codes: &[u8], numbers: &[f32]) -> Result<()> {
        let (columns, each) = (self.columns(), self.numbers_a_row());
        self.check_count(codes.len(), columns)?;
        self.check_count(numbers.len(), each)?;
        self.write_rows(|row, pack| pack(&codes[row * columns..][..columns], &numbers[row * each..][..each]))
    }

    /// Replaces the rows with the codes that come nearest to `values`, given in row-major order.
    pub fn write_rounded(&mut self, values: &[f32]) -> Result<()> {
        let (columns, format) = (self.columns(), self.format());
        self.check_count(values.len(), columns)?;
        self.write_rows(|row, pack| {
            let (codes, numbers) = quantise::row::<T>(format, &values[row * columns..][..columns]);
            pack(&codes, &numbers);
        })
    }

    /// The view that keeps these rows of each matrix.
    pub fn rows(&self, range: Range<usize>) -> Result<Self> {
        Ok(self.with(self.view.layout.slice(self.shape().len() - 2, range)?))
    }

    /// The view in which the rows are several matrices, one below another. `lengths` are their count and their rows.
    pub fn split_rows(&self, lengths: [usize; 2]) -> Result<Self> {
        Ok(self.with(self.view.layout.split(self.shape().len() - 2, lengths)?))
    }

    fn format(&self) -> Format {
        self.view.format().expect("a packed tensor has one")
    }

    fn columns(&self) -> usize {
        self.shape()[self.shape().len() - 1]
    }

    fn numbers_a_row(&self) -> usize {
        self.columns().div_ceil(self.format().group()) * self.format().coding.numbers()
    }

    fn check_count(&self, count: usize, a_row: usize) -> Result<()> {
        let shape = [&self.shape()[..self.shape().len() - 1], &[a_row]].concat();
        if shape.iter().product::<usize>() == count { Ok(()) } else { Err(Error::ValueCount { shape, count }) }
    }

    /// `make` hands the codes and the numbers of the row with this number to the function that it is given.
    fn write_rows(&self, make: impl Fn(usize, &mut dyn FnMut(&[u8], &[f32])) + Sync) -> Result<()> {
        let (format, layout) = (self.format(), self.view.layout);
        let order = if self.view.device().is_gpu() { CodeOrder::Lanes } else { CodeOrder::Bytes };
        let bytes = format.row_bytes(self.columns() as u32);
        let mut rows = vec![0; layout.count() / self.columns().max(1) * bytes];
        rows.par_chunks_mut(bytes.max(1)).with_min_len(16).enumerate().for_each(|(number, row)| {
            make(number, &mut |codes, numbers| pack_row::<T>(format, order, codes, numbers, row));
        });
        let stored =
            View { layout: layout.unpacked(bytes / size_of::<T>()), element: ElementType::F16, ..self.view.clone() };
        stored.write(&Vec::from_iter(rows.into_iter().map(u8::cast_signed)))
    }
}
