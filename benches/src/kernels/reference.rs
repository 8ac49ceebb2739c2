//! Any one of a problem's outputs, worked out plainly in f64.

use super::problem::{EPSILON, Problem};
use crate::work::{BLOCK, Heads, KernelWork, Rows, blocks_meet};

impl Problem {
    pub fn expected(&self, row: usize, column: usize) -> f64 {
        let values = |input: usize, row| self.inputs[input].row(row).iter().map(|value| value.to_f64());
        let at = |input: usize, row, column: usize| self.inputs[input].row(row)[column].to_f64();
        let parameter = |which: usize| f64::from(self.parameters[which][column]);
        let index = |place: usize| self.indices[0].values[place] as usize;
        let product = |other_row| values(0, row).zip(values(1, other_row)).map(|(a, b)| a * b).sum::<f64>();
        let attend = |Heads { length, width, .. }, meet: fn(usize, usize) -> bool| {
            let (block, mut sum, mut total) = (|row| row % length / BLOCK, 0.0, 0.0);
            for key in (row - row % length..=row).filter(|&key| meet(block(row), block(key))) {
                let weight = (product(key) / (width as f64).sqrt()).exp();
                sum += weight * at(2, key, column);
                total += weight;
            }
            sum / total
        };
        match self.work {
            KernelWork::Linear(_)
            | KernelWork::LinearFewRows(_)
            | KernelWork::LinearFp8(_)
            | KernelWork::LinearInt8(_)
            | KernelWork::LinearSparse(_)
            | KernelWork::Matvec(_) => product(column),
            KernelWork::LinearGelu(_) => gelu(product(column) + parameter(0)),
            KernelWork::Attention(heads) => attend(heads, |_, _| true),
            KernelWork::AttentionSparse(heads) => attend(heads, blocks_meet),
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
