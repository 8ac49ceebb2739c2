//! Loads a band of a projection in the form that was chosen for it.

use std::ops::Range;

use rayon::prelude::*;
use tile_dsl::launch::Format;
use tile_dsl::{Coding, e4m3};
use tile_runtime::Tensor;

use super::Loader;
use crate::checkpoint::weights::{Codes, Grouping, Weight, WeightSource};
use crate::error::Result;
use crate::families::StoredProjection;
use crate::model::Half;
use crate::model::band::{Band, Matrix};
use crate::model::layout::{BandLayout, Form, Piece};
use crate::model::quantise::{Quantised, quantise};

type Stored = tile_runtime::Result<()>;

impl<Source: WeightSource> Loader<'_, Source> {
    pub(super) fn band<T: Half>(&self, stored: &StoredProjection, layout: &BandLayout) -> Result<Band<T>> {
        let (shape, mut order) = ([layout.outputs, stored.inputs], None);
        let packed = |format: Format| T::packed(self.device, format.coding, format.group(), shape);
        let (matrix, scales) = match &layout.form {
            Form::Wide => {
                let mut matrix = self.device.zeros(&shape)?;
                if !self.source.make(self.device, &mut matrix)? {
                    self.values(stored, layout, |rows, weights| matrix.slice(0, rows)?.write(weights))?;
                }
                (Matrix::Wide(matrix), None)
            }
            Form::Int8 => self.rounded(stored, layout).map(|(matrix, scales)| (Matrix::Int8(matrix), Some(scales)))?,
            Form::Fp8 => self.rounded(stored, layout).map(|(matrix, scales)| (Matrix::Fp8(matrix), Some(scales)))?,
            Form::Rounded(format) => {
                let matrix = packed(*format)?;
                self.values(stored, layout, |rows, values| matrix.rows(rows)?.write_rounded(values))?;
                (Matrix::Packed(matrix), None)
            }
            Form::StoredFp8 => {
                let (matrix, scales) = (self.device.zeros(&shape)?, self.device.zeros(&shape[..1])?);
                self.codes(stored, layout, |rows, _, Codes { codes, numbers }| {
                    matrix.slice(0, rows.clone())?.write(&Vec::from_iter(codes.into_iter().map(e4m3::from_bits)))?;
                    scales.slice(0, rows)?.write(&numbers)
                })?;
                (Matrix::Fp8(matrix), Some(scales))
            }
            Form::Stored(format, columns) => {
                let matrix = packed(*format)?;
                let scales = (format.coding == Coding::Fp8).then(|| self.device.zeros(&shape[..1])).transpose()?;
                self.codes(stored, layout, |rows, grouping, Codes { codes, numbers }| {
                    let mut numbers = regrouped(numbers, grouping, format.group(), stored.inputs);
                    if let Some(scales) = &scales {
                        scales.slice(0, rows.clone())?.write(&take_peaks(&mut numbers, rows.len()))?;
                    }
                    matrix.rows(rows)?.write_codes(&codes, &numbers)
                })?;
                order = columns.as_ref().map(|columns| self.device.tensor(&shape[1..], columns)).transpose()?;
                (Matrix::Packed(matrix), scales)
            }
        };
        Ok(Band { matrix, scales, bias: None, order, sparse: None, row_bytes: layout.bytes(shape[1]) / shape[0] })
    }

    /// The matrix in 8 bits, and its scales.
    fn rounded<Q: Quantised>(
        &self,
        stored: &StoredProjection,
        layout: &BandLayout,
    ) -> Result<(Tensor<Q>, Tensor<f32>)> {
        let (matrix, scales) =
            (self.device.zeros(&[layout.outputs, stored.inputs])?, self.device.zeros(&[layout.outputs])?);
        self.values(stored, layout, |rows, values| {
            let (weights, their_scales) = quantise(values, stored.inputs);
            matrix.slice(0, rows.clone())?.write(&weights)?;
            scales.slice(0, rows)?.write(&their_scales)
        })?;
        Ok((matrix, scales))
    }

    /// Hands `store` the weights of all of a band's outputs, a row for each and some rows at a time.
    fn values<T: Weight>(
        &self,
        stored @ &StoredProjection { inputs, .. }: &StoredProjection,
        layout: &BandLayout,
        store: impl Fn(Range<usize>, &[T]) -> Stored + Sync,
    ) -> Result<()> {
        layout.pieces.par_iter().try_for_each(|piece @ Piece { part, coded, .. }| {
            let store = |rows: Range<usize>, weights: &mut [T]| {
                if part.rotated {
                    self.reorder(weights, inputs);
                }
                Ok(store(piece.in_band(rows), weights)?)
            };
            if stored.transposed && coded.is_none() {
                return store(
                    part.outputs.clone(),
                    &mut self.source.read_transposed(&part.name, [part.outputs.len(), inputs])?,
                );
            }
            self.chunks(part.outputs.clone(), inputs, |rows, weights| {
                weights.resize(rows.len() * inputs, T::default());
                match coded {
                    Some(coded) => T::round(weights, &coded.grouping.widen(&(coded.read)(rows.clone())?, inputs)),
                    None => self.source.read(&part.name, &stored.shape_of(part), rows.start * inputs, weights)?,
                }
                store(rows, weights)
            })
        })
    }

    /// The same with their codes, which all the parts must have.
    fn codes(
        &self,
        &StoredProjection { inputs, .. }: &StoredProjection,
        layout: &BandLayout,
        store: impl Fn(Range<usize>, &Grouping, Codes) -> Stored + Sync,
    ) -> Result<()> {
        layout.pieces.par_iter().try_for_each(|piece @ Piece { part, coded, .. }| {
            let coded = coded.as_ref().expect("only codes stay as they are stored");
            self.chunks::<()>(part.outputs.clone(), inputs, |rows, _| {
                let mut all = (coded.read)(rows.clone())?;
                if part.rotated {
                    self.reorder(&mut all.codes, inputs);
                    self.reorder(&mut all.numbers, coded.grouping.numbers_a_row(inputs));
                }
                Ok(store(piece.in_band(rows), &coded.grouping, all)?)
            })
        })
    }
}

/// The numbers of rows with so many `columns`, for groups that each lie within one of the stored ones.
fn regrouped(numbers: Vec<f32>, stored: &Grouping, group: usize, columns: usize) -> Vec<f32> {
    if group == stored.group {
        return numbers;
    }
    let count = stored.coding.numbers();
    let starts = (0..columns).step_by(group).map(|column| column / stored.group * count);
    let rows = numbers.chunks(stored.numbers_a_row(columns));
    rows.flat_map(|row| starts.clone().flat_map(move |start| &row[start..][..count])).copied().collect()
}

/// Divides each row's scales by the largest, and returns those. Scales of 8-bit floats are too small for `f16`.
fn take_peaks(scales: &mut [f32], rows: usize) -> Vec<f32> {
    let take = |row: &mut [f32]| {
        let peak = row.iter().fold(f32::MIN_POSITIVE, |peak, scale| peak.max(scale.abs()));
        row.iter_mut().for_each(|scale| *scale /= peak);
        peak
    };
    scales.chunks_mut(scales.len() / rows).map(take).collect()
}
