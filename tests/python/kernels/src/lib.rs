//! A kernel for each thing that a call from Python has to get right.
#![no_std]

use tile_dsl::{Float, In, InOut, Out, Scalar, Weights, kernel, matmul};

tile_dsl::python_module!(test_kernels);

/// `y = a + b`.
#[kernel(types(f32), tile(N = 1024))]
pub fn add<T: Float>(y: Out<T, N>, a: In<T, N>, b: In<T, N>) {
    y.store(a.load() + b.load());
}

/// Whether [`rescale`] rounds down.
#[derive(Clone, Copy, PartialEq)]
pub struct Floors(bool);

impl Scalar for Floors {
    fn to_word(self) -> u64 {
        self.0.into()
    }

    fn from_word(word: u64) -> Self {
        Self(word != 0)
    }
}

/// Takes "every" kind of scalar, and names that Python keeps: \n is not a new line.
///
/// `x = ±(x * lambda + from) + bias`.
#[kernel(types(f32, bf16), tile(Row = 4, C = 128))]
pub fn rescale<T: Float>(
    x: InOut<T, (Row, C)>,
    lambda: f32,
    from: i32,
    negates: bool,
    floors: Floors,
    bias: Option<In<T, (Row, C)>>,
) {
    let scaled = (x.load() * lambda + from as f32) * if negates { -1.0 } else { 1.0 };
    let scaled = if floors.0 { scaled.map(tile_dsl::math::floor) } else { scaled };
    x.store(bias.map_or(scaled, |bias| scaled + bias.load()));
}

/// `y = x wᵀ`. It reads `w` early, splits a long sum among blocks, and copies views that are not aligned.
#[kernel(types(f16), gpu(M = 16, N = 64, K = 256, rows = N, split = K, prefetch = w), cpu(M = 16, N = 64, K = 256))]
pub fn project<T: Float>(y: Out<f32, (M, N)>, x: In<T, (M, K)>, w: Weights<T, (N, K)>) {
    y.store(matmul(x, w.t()));
}
