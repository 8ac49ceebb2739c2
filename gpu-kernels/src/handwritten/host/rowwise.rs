//! The host's side of the LayerNorm and softmax twins, which share a geometry.

use tile_dsl::bf16;
use tile_dsl::launch::Access::{Read, Scalar, Write};
use tile_dsl::launch::Coverage::{Grid, Whole};
use tile_dsl::launch::{Argument, Axis, Code, Kernel, Launcher, Variant};

use super::descriptor::{BF16, Entry, F32, VectorAxes, axis, entry, parameter, plain};
use super::{launch, tensor};
use crate::handwritten::geometry::rowwise::{SHARED_BYTES, threads};

/// The twin of [`layer_norm`](crate::layer_norm()).
pub fn layer_norm<L: Launcher>(
    device: &L,
    y: &mut L::Tensor<bf16>,
    x: &L::Tensor<bf16>,
    gain: &L::Tensor<f32>,
    bias: &L::Tensor<f32>,
    epsilon: f32,
) -> Result<(), L::Error> {
    let ([y, x], [gain, bias]) = ([&*y, x].map(tensor::<L, _>), [gain, bias].map(tensor::<L, _>));
    launch(device, &LAYER_NORM, &[y, x, gain, bias, Argument::Scalar(epsilon.to_bits().into())])
}

/// The twin of [`softmax`](crate::softmax()).
pub fn softmax<L: Launcher>(device: &L, y: &mut L::Tensor<bf16>, x: &L::Tensor<bf16>) -> Result<(), L::Error> {
    launch(device, &SOFTMAX, &[&*y, x].map(tensor::<L, _>))
}

const ROW: usize = 0;
const C: usize = 1;
const AXES: &[Axis] = &[axis("Row", Grid), axis("C", Whole)];

static LAYER_NORM: Kernel = {
    const VECTORS: VectorAxes = &[Some(C), Some(C), Some(C), Some(C), None];
    let elements = &[BF16, BF16, F32, F32, None];
    Kernel {
        name: "handwritten::layer_norm",
        repack: None,
        axes: AXES,
        parameters: &[
            parameter("y", Write, &[ROW, C]),
            parameter("x", Read, &[ROW, C]),
            parameter("gain", Read, &[C]),
            parameter("bias", Read, &[C]),
            parameter("epsilon", Scalar, &[]),
        ],
        variants: &[
            Variant { elements, tiles: &[4, 768], few: None, code: code(entry!("layer_norm_768"), 1, VECTORS) },
            Variant { elements, tiles: &[1, 2048], few: None, code: code(entry!("layer_norm_2048"), 2, VECTORS) },
            Variant { elements, tiles: &[1, 8192], few: None, code: code(entry!("layer_norm_8192"), 8, VECTORS) },
            Variant { elements, tiles: &[1, 8192], few: None, code: code(entry!("layer_norm_strided"), 8, &[None; 5]) },
        ],
    }
};

static SOFTMAX: Kernel = {
    let elements = &[BF16, BF16];
    Kernel {
        name: "handwritten::softmax",
        repack: None,
        axes: AXES,
        parameters: &[parameter("y", Write, &[ROW, C]), parameter("x", Read, &[ROW, C])],
        variants: &[
            Variant { elements, tiles: &[2, 768], few: None, code: code(entry!("softmax_768"), 1, &[Some(C); 2]) },
            Variant { elements, tiles: &[1, 2048], few: None, code: code(entry!("softmax_2048"), 2, &[Some(C); 2]) },
            Variant { elements, tiles: &[1, 8192], few: None, code: code(entry!("softmax_8192"), 8, &[Some(C); 2]) },
            Variant { elements, tiles: &[1, 8192], few: None, code: code(entry!("softmax_strided"), 8, &[None; 2]) },
        ],
    }
};

/// Code in which `warps` share a row.
const fn code(entry: Entry, warps: u32, vector_axes: VectorAxes) -> Code {
    plain(entry, threads(warps), SHARED_BYTES, vector_axes)
}
