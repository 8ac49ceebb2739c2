//! Random inputs for each kernel.

use tile_dsl::{Float, bf16, e4m3};
use tile_runtime::{Device, Error, Tensor};

use super::indices::{self, Indices};
use super::paged::Paged;
use crate::random::{Matrix, normal};
use crate::work::{Images, KernelWork, Product, Rows};

pub const EPSILON: f32 = 1e-5;

/// Every input and output is a matrix here: attention's have a row for each position of each head.
pub struct Problem {
    pub work: KernelWork,
    pub inputs: Vec<Matrix>,
    /// Gains and biases.
    pub parameters: Vec<Vec<f32>>,
    pub indices: Vec<Indices>,
    pub output_shape: [usize; 2],
}

impl Problem {
    pub fn random(work: KernelWork) -> Self {
        let (inputs, output_shape) = inputs(work);
        let parameters = match work {
            KernelWork::LinearGelu(Product { n, .. }) => vec![normal(n, 1.0)],
            KernelWork::LayerNorm(Rows { columns, .. }) => vec![normal(columns, 1.0), normal(columns, 1.0)],
            KernelWork::GroupNorm(Images { channels, .. }) => vec![normal(channels, 1.0), normal(channels, 1.0)],
            KernelWork::Stencil(_) => vec![normal(9, 1.0)],
            _ => Vec::new(),
        };
        Self { work, inputs, parameters, indices: indices::of(work), output_shape }
    }

    pub fn upload<T: Float, const INPUTS: usize>(&self, device: &Device) -> Result<[Tensor<T>; INPUTS], Error> {
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.upload(device)).collect::<Result<_, _>>()?;
        Ok(inputs.try_into().expect("a problem has as many inputs as its kernel"))
    }
}

/// The inputs, spread as the peers' are, and the output's shape.
fn inputs(work: KernelWork) -> (Vec<Matrix>, [usize; 2]) {
    let unit = |shape| Matrix::normal::<bf16>(shape, 1.0);
    let weights = |n, k: usize| Matrix::normal::<bf16>([n, k], (k as f32).sqrt().recip());
    let paged = |sizes: Paged| (sizes.shapes().map(unit).into(), sizes.shapes()[0]);
    match work {
        KernelWork::Linear(Product { m, n, k })
        | KernelWork::LinearFewRows(Product { m, n, k })
        | KernelWork::LinearGelu(Product { m, n, k })
        | KernelWork::LinearTf32(Product { m, n, k })
        | KernelWork::PlainLinear(Product { m, n, k })
        | KernelWork::Matvec(Product { m, n, k }) => (vec![unit([m, k]), weights(n, k)], [m, n]),
        KernelWork::LinearSparse(Product { m, n, k }) => (vec![unit([m, k]), weights(n, k).pruned()], [m, n]),
        KernelWork::LinearGrouped(groups) => {
            let Product { m, n, k } = groups.product();
            (vec![unit([m, k]), weights(groups.rows.len() * n, k)], [m, n])
        }
        KernelWork::LinearFp8(Product { m, n, k }) => {
            ([m, n].map(|rows| Matrix::normal::<e4m3>([rows, k], 1.0)).into(), [m, n])
        }
        KernelWork::LinearInt8(Product { m, n, k }) => {
            ([m, n].map(|rows| Matrix::normal::<i8>([rows, k], 30.0)).into(), [m, n])
        }
        KernelWork::Attention(sizes) | KernelWork::AttentionSparse(sizes) => {
            let shape = [sizes.batch * sizes.heads * sizes.length, sizes.width];
            ([shape; 3].map(unit).into(), shape)
        }
        // The fourth is the output's gradient, and the result that is checked the queries'.
        KernelWork::AttentionBackward(sizes) => {
            let shape = [sizes.batch * sizes.heads * sizes.length, sizes.width];
            ([shape; 4].map(unit).into(), shape)
        }
        KernelWork::GroupNorm(images) => inputs(KernelWork::LayerNorm(images.matrix())),
        KernelWork::AttentionPaged(sizes) => paged(sizes.into()),
        KernelWork::AttentionStep(sizes) => paged(sizes.into()),
        KernelWork::LayerNorm(Rows { rows, columns })
        | KernelWork::Gelu(Rows { rows, columns })
        | KernelWork::Softmax(Rows { rows, columns })
        | KernelWork::Stencil(Rows { rows, columns })
        | KernelWork::PlainGelu(Rows { rows, columns })
        | KernelWork::PlainSoftmax(Rows { rows, columns })
        | KernelWork::Gather(Rows { rows, columns }) => (vec![unit([rows, columns])], [rows, columns]),
        KernelWork::Transpose(Rows { rows, columns }) => (vec![unit([rows, columns])], [columns, rows]),
        KernelWork::CrossEntropy(Rows { rows, columns }) => (vec![unit([rows, columns])], [1, rows]),
    }
}
