//! The host's side of the linear twin.

use tile_dsl::bf16;
use tile_dsl::launch::Access::{Read, Scalar, Write};
use tile_dsl::launch::Coverage::{Grid, Looped};
use tile_dsl::launch::{Argument, Kernel, Launcher, Variant};

use super::descriptor::{BF16, F32, axis, entry, map, parameter, pipelined};
use super::{launch, optional, tensor};
use crate::Epilogue;
use crate::handwritten::geometry::pipeline::{BOX_COLUMNS, ROWS};

/// The twin of [`linear`](crate::linear()).
pub fn linear<L: Launcher>(
    device: &L,
    y: &mut L::Tensor<bf16>,
    x: &L::Tensor<bf16>,
    w: &L::Tensor<bf16>,
    bias: Option<&L::Tensor<f32>>,
    epilogue: Epilogue,
) -> Result<(), L::Error> {
    let [y, x, w] = [&*y, x, w].map(tensor::<L, _>);
    launch(device, &LINEAR, &[y, x, w, optional::<L, _>(bias), Argument::Scalar(epilogue as u64)])
}

const B: usize = 0;
const M: usize = 1;
const N: usize = 2;
const K: usize = 3;

macro_rules! variant {
    ($name:literal, width = $width:literal) => {
        Variant {
            elements: &[BF16, BF16, BF16, F32, None],
            tiles: &[1, ROWS, $width, BOX_COLUMNS],
            few: None,
            code: pipelined(
                entry!($name),
                [M, N],
                &[map(0, &[N, M, B], ROWS / 2), map(1, &[K, M, B], ROWS), map(2, &[K, N], $width)],
                &[Some(N), Some(K), Some(K), None, None],
            ),
        }
    };
}

static LINEAR: Kernel = Kernel {
    name: "handwritten::linear",
    repack: None,
    axes: &[axis("B", Grid), axis("M", Grid), axis("N", Grid), axis("K", Looped)],
    parameters: &[
        parameter("y", Write, &[B, M, N]),
        parameter("x", Read, &[B, M, K]),
        parameter("w", Read, &[N, K]),
        parameter("bias", Read, &[N]),
        parameter("epilogue", Scalar, &[]),
    ],
    variants: &[
        variant!("linear_256", width = 256),
        variant!("linear_192", width = 192),
        variant!("linear_128", width = 128),
    ],
};
