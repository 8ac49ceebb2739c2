//! A quantised matrix, in the terms that all of its file formats have in common.

use std::ops::Range;

use tile_dsl::{Coding, e4m3};

use crate::error::Result;

/// A matrix that is stored as codes.
pub struct Coded<'a> {
    /// How they stand for values.
    pub grouping: Grouping,
    /// Reads some of its rows.
    pub read: Box<dyn Fn(Range<usize>) -> Result<Codes> + Send + Sync + 'a>,
}

/// How each row of a quantised matrix falls into groups, and what their codes mean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grouping {
    /// What a code stands for.
    pub coding: Coding,
    /// The columns of a group. A row's last may be short.
    pub group: usize,
    /// If a group's columns are not neighbours, the column of each code in a row. Its codes are neighbours anyway.
    pub order: Option<Vec<i32>>,
}

/// Whole rows of a quantised matrix.
#[derive(Default)]
pub struct Codes {
    /// One for each element.
    pub codes: Vec<u8>,
    /// Each group's scale, and then its zero or its minimum if the coding has one.
    pub numbers: Vec<f32>,
}

impl Grouping {
    /// For groups of neighbouring columns.
    pub fn new(coding: Coding, group: usize) -> Self {
        Self { coding, group, order: None }
    }

    pub(crate) fn numbers_a_row(&self, columns: usize) -> usize {
        columns.div_ceil(self.group) * self.coding.numbers()
    }

    /// The values of rows with so many `columns`, in the order of those.
    pub(crate) fn widen(&self, Codes { codes, numbers }: &Codes, columns: usize) -> Vec<f32> {
        let (mut values, middle) = (vec![0.0; codes.len()], (1 << (self.coding.bits() - 1)) as f32);
        let rows = codes.chunks(columns).zip(numbers.chunks(self.numbers_a_row(columns)));
        for (values, (codes, numbers)) in values.chunks_mut(columns).zip(rows) {
            let groups = codes.chunks(self.group).zip(numbers.chunks(self.coding.numbers()));
            let widened = groups.flat_map(|(codes, numbers)| {
                codes.iter().map(move |&code| match (self.coding, numbers) {
                    (Coding::Fp8, _) => numbers[0] * e4m3::from_bits(code).to_f32(),
                    (Coding::Int4Zero, &[scale, zero]) => scale * (f32::from(code) - zero),
                    (_, &[scale, minimum]) => scale * f32::from(code) + minimum,
                    _ => numbers[0] * (f32::from(code) - middle),
                })
            });
            let column = |place: usize| self.order.as_ref().map_or(place, |order| order[place] as usize);
            widened.enumerate().for_each(|(place, value)| values[column(place)] = value);
        }
        values
    }
}
