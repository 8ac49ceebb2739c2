//! Matrices of short codes, in groups that share a scale.

use std::{ops::Range, sync::Arc};

use rayon::prelude::*;
use tile_dsl::launch::{CodeOrder, Format, interleave, pack_row};
use tile_dsl::lowering::{self, MAX_LENGTH};
use tile_dsl::{Coding, ElementType, Float, Packed, Storage};

use super::{Buffer, Layout, Tensor, View, quantise};
use crate::{Device, Error, Result};

const STRIP: usize = lowering::STRIP as usize;

impl Device {
    /// A packed matrix of zeros, whose rows have groups of `group` columns. The last may be short.
    ///
    /// ```
    /// use tile_dsl::{Coding, f16};
    ///
    /// let mut w = tile_runtime::Device::cpu()?.packed::<f16>(Coding::Int4, 32, [9, 64])?;
    /// w.write_rounded(&[0.5; 9 * 64])?;
    /// w.rows(8..9)?.write_codes(&[9; 64], &[0.25, 2.0])?;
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
        if rows.max(columns) > MAX_LENGTH {
            return Err(Error::TooLarge { shape: shape.to_vec() });
        }
        let (layout, bytes) = Layout::padded(
            &[rows.next_multiple_of(STRIP), format.row_bytes(columns as u32) / size_of::<T>()],
            size_of::<T>(),
        )?;
        let mut buffer = Buffer::zeros(self, bytes)?;
        buffer.format = Some(format);
        Ok(Tensor::new(Arc::new(buffer), layout.slice(0, 0..rows)?.unpacked(columns)))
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
    ///
    /// # Errors
    /// [`Error::Strip`] unless the range starts at a multiple of 8, and ends at one or with the matrix.
    pub fn rows(&self, range: Range<usize>) -> Result<Self> {
        let layout = self.view.layout.slice(self.shape().len() - 2, range.clone())?;
        [range.start, range.end].into_iter().try_for_each(|row| self.check_cut(row)).map(|()| self.with(layout))
    }

    /// The view in which the rows are several matrices, one below another. `lengths` are their count and their rows.
    ///
    /// # Errors
    /// [`Error::Strip`] if there are several, and their rows are no multiple of 8.
    pub fn split_rows(&self, lengths: [usize; 2]) -> Result<Self> {
        let layout = self.view.layout.split(self.shape().len() - 2, lengths)?;
        self.check_cut(lengths[1]).map(|()| self.with(layout))
    }

    fn check_cut(&self, row: usize) -> Result<()> {
        if row.is_multiple_of(STRIP) || row == self.shape()[self.shape().len() - 2] {
            Ok(())
        } else {
            Err(Error::Strip { row })
        }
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
        let (format, layout, is_gpu) = (self.format(), self.view.layout, self.view.device().is_gpu());
        if layout.is_empty() {
            return Ok(());
        }
        let (order, columns) = (if is_gpu { CodeOrder::Lanes } else { CodeOrder::Bytes }, self.columns() as u32);
        let (mut shape, strides): (Vec<_>, Vec<_>) = layout.axes().unzip();
        let (axis, size) = (shape.len() - 2, size_of::<T>());
        let (rows, pitch) = (shape[axis], strides[axis] * size);
        (shape[axis], shape[axis + 1]) = (rows.next_multiple_of(STRIP), strides[axis]);
        let mut strips = vec![0; shape.iter().product::<usize>() * size];
        strips.par_chunks_mut(STRIP * pitch).with_min_len(2).enumerate().for_each(|(index, strip)| {
            let (matrix, top) = (STRIP * index / shape[axis], STRIP * index % shape[axis]);
            for within in 0..STRIP.min(rows - top) {
                let mut row = vec![0; format.row_bytes(columns)];
                make(matrix * rows + top + within, &mut |codes, numbers| {
                    pack_row::<T>(format, order, codes, numbers, &mut row)
                });
                match is_gpu {
                    true => interleave(format, columns, &row, within as u32, strip),
                    false => strip[within * pitch..][..row.len()].copy_from_slice(&row),
                }
            }
        });
        let layout = Layout::strided(layout.offset(), &shape, &strides, size)?;
        View { layout, element: ElementType::F16, ..self.view.clone() }
            .write(&Vec::from_iter(strips.into_iter().map(u8::cast_signed)))
    }
}
