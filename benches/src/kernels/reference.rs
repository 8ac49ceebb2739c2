//! Any one of a problem's outputs, worked out plainly in f64.

use super::paged::Paged;
use super::problem::{EPSILON, Problem};
use crate::work::{BLOCK, Groups, Heads, KernelWork, Rows, blocks_meet};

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
            KernelWork::LayerNorm(Rows { columns, .. }) => {
                let mean = values(0, row).sum::<f64>() / columns as f64;
                let variance = values(0, row).map(|value| (value - mean).powi(2)).sum::<f64>() / columns as f64;
                (at(0, row, column) - mean) / (variance + f64::from(EPSILON)).sqrt() * parameter(0) + parameter(1)
            }
            KernelWork::Gelu(_) => gelu(at(0, row, column)),
            KernelWork::Softmax(_) => at(0, row, column).exp() / values(0, row).map(f64::exp).sum::<f64>(),
            KernelWork::Transpose(_) => at(0, column, row),
            KernelWork::Gather(_) => at(0, index(row), column),
            KernelWork::CrossEntropy(_) => {
                values(0, column).map(f64::exp).sum::<f64>().ln() - at(0, column, index(column))
            }
        }
    }
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
}
