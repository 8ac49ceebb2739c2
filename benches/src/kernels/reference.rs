//! Any one of a problem's outputs, worked out plainly in f64.

use super::paged::Paged;
use super::problem::{EPSILON, Problem};
use crate::work::{BLOCK, Groups, Heads, Images, KernelWork, Rows, blocks_meet};

impl Problem {
    pub fn expected(&self, row: usize, column: usize) -> f64 {
        let values = |input: usize, row| self.inputs[input].row(row).iter().map(|value| value.to_f64());
        let at = |input: usize, row, column: usize| self.inputs[input].row(row)[column].to_f64();
        let parameter = |which: usize| f64::from(self.parameters[which][column]);
        let index = |place: usize| self.indices[0].values[place] as usize;
        let product = |other_row| values(0, row).zip(values(1, other_row)).map(|(a, b)| a * b).sum::<f64>();
        let attend = |keys: &mut dyn Iterator<Item = usize>| {
            let (width, mut sum, mut total) = (self.output_shape[1] as f64, 0.0, 0.0);
            for key in keys {
                let weight = (product(key) / width.sqrt()).exp();
                sum += weight * at(2, key, column);
                total += weight;
            }
            sum / total
        };
        let dense = |Heads { length, .. }, meet: fn(usize, usize) -> bool| {
            let block = |row| row % length / BLOCK;
            attend(&mut (row - row % length..=row).filter(|&key| meet(block(row), block(key))))
        };
        let paged = |sizes: Paged| attend(&mut sizes.visible_rows(row, &self.indices[1].values));
        match self.work {
            KernelWork::Linear(_)
            | KernelWork::LinearFewRows(_)
            | KernelWork::LinearFp8(_)
            | KernelWork::LinearInt8(_)
            | KernelWork::LinearSparse(_)
            | KernelWork::LinearTf32(_)
            | KernelWork::PlainLinear(_)
            | KernelWork::Matvec(_) => product(column),
            KernelWork::LinearGelu(_) => gelu(product(column) + parameter(0)),
            KernelWork::LinearGrouped(Groups { rows, n, .. }) => {
                let group = (1..=rows.len()).take_while(|&groups| rows[..groups].iter().sum::<usize>() <= row).count();
                product(group * n + column)
            }
            KernelWork::Attention(heads) => dense(heads, |_, _| true),
            KernelWork::AttentionSparse(heads) => dense(heads, blocks_meet),
            KernelWork::AttentionPaged(sizes) => paged(sizes.into()),
            KernelWork::AttentionStep(sizes) => paged(sizes.into()),
            KernelWork::AttentionBackward(Heads { length, width, .. }) => {
                let (keys, scale) = (row - row % length..=row, (width as f64).sqrt().recip());
                let dweight = |key| values(3, row).zip(values(2, key)).map(|(a, b)| a * b).sum::<f64>();
                let terms =
                    Vec::from_iter(keys.map(|key| ((product(key) * scale).exp(), dweight(key), at(1, key, column))));
                let total: f64 = terms.iter().map(|(weight, ..)| weight).sum();
                let delta: f64 = terms.iter().map(|(weight, dweight, _)| weight / total * dweight).sum();
                terms.iter().map(|(weight, dweight, key)| weight / total * (dweight - delta) * key * scale).sum()
            }
            KernelWork::GroupNorm(Images { side, channels, groups, .. }) => {
                let (pixels, size) = (side * side, channels / groups);
                let rows = (0..pixels).map(|pixel| self.inputs[0].row(row - row % pixels + pixel));
                let group =
                    Vec::from_iter(rows.flat_map(|row| &row[column - column % size..][..size]).map(|it| it.to_f64()));
                normalised(at(0, row, column), &group) * parameter(0) + parameter(1)
            }
            KernelWork::Stencil(Rows { rows, columns }) => {
                let near = |index: usize, tap: usize, length| (index + tap).checked_sub(1).filter(|&it| it < length);
                let value = |tap| Some(at(0, near(row, tap / 3, rows)?, near(column, tap % 3, columns)?));
                (0..9).filter_map(|tap| Some(value(tap)? * f64::from(self.parameters[0][tap]))).sum()
            }
            KernelWork::LayerNorm(_) => {
                normalised(at(0, row, column), &Vec::from_iter(values(0, row))) * parameter(0) + parameter(1)
            }
            KernelWork::Gelu(_) | KernelWork::PlainGelu(_) => gelu(at(0, row, column)),
            KernelWork::Softmax(_) | KernelWork::PlainSoftmax(_) => {
                at(0, row, column).exp() / values(0, row).map(f64::exp).sum::<f64>()
            }
            KernelWork::Transpose(_) => at(0, column, row),
            KernelWork::Gather(_) => at(0, index(row), column),
            KernelWork::CrossEntropy(_) => {
                values(0, column).map(f64::exp).sum::<f64>().ln() - at(0, column, index(column))
            }
        }
    }
}

fn normalised(x: f64, among: &[f64]) -> f64 {
    let mean = among.iter().sum::<f64>() / among.len() as f64;
    let variance = among.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / among.len() as f64;
    (x - mean) / (variance + f64::from(EPSILON)).sqrt()
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
}
