//! The host's side of the matvec twin.

use tile_dsl::bf16;
use tile_dsl::launch::Access::{Read, Scalar, Write};
use tile_dsl::launch::Coverage::{Grid, Whole};
use tile_dsl::launch::{Argument, Kernel, Launcher, Variant};

use super::descriptor::{BF16, Entry, F32, VectorAxes, axis, entry, parameter, plain};
use super::{launch, optional, tensor};
use crate::handwritten::geometry::matvec::{ROWS, THREADS};
use crate::{Epilogue, MATVEC_MAX};

/// The twin of [`matvec`](crate::matvec()).
pub fn matvec<L: Launcher>(
    device: &L,
    y: &mut L::Tensor<bf16>,
    x: &L::Tensor<bf16>,
    w: &L::Tensor<bf16>,
    bias: Option<&L::Tensor<f32>>,
    epilogue: Epilogue,
) -> Result<(), L::Error> {
    let [y, x, w] = [&*y, x, w].map(tensor::<L, _>);
    launch(device, &MATVEC, &[y, x, w, optional::<L, _>(bias), Argument::Scalar(epilogue as u64)])
}

const B: usize = 0;
const N: usize = 1;
const K: usize = 2;

static MATVEC: Kernel = Kernel {
    name: "handwritten::matvec",
    repack: None,
    axes: &[axis("B", Grid), axis("N", Grid), axis("K", Whole)],
    parameters: &[
        parameter("y", Write, &[B, N]),
        parameter("x", Read, &[B, K]),
        parameter("w", Read, &[N, K]),
        parameter("bias", Read, &[N]),
        parameter("epilogue", Scalar, &[]),
    ],
    variants: &[
        variant(entry!("matvec"), &[None, Some(K), Some(K), None, None]),
        variant(entry!("matvec_strided"), &[None; 5]),
    ],
};

const fn variant(entry: Entry, vector_axes: VectorAxes) -> Variant {
    let code = plain(entry, THREADS, 0, vector_axes);
    Variant { elements: &[BF16, BF16, BF16, F32, None], tiles: &[1, ROWS, MATVEC_MAX as u32], few: None, code }
}
