//! The host's side of the attention twin.

use tile_dsl::bf16;
use tile_dsl::launch::Access::{Read, Scalar, Write};
use tile_dsl::launch::Coverage::{Grid, Looped, Whole};
use tile_dsl::launch::{Argument, Kernel, Launcher, TensorMap, Variant};

use super::descriptor::{BF16, Entry, I32, axis, entry, map, parameter, pipelined};
use super::{launch, optional, tensor};
use crate::handwritten::geometry::attention::KEYS;
use crate::handwritten::geometry::pipeline::ROWS;

/// The twin of [`attention`](crate::attention()).
pub fn attention<L: Launcher>(
    device: &L,
    out: &mut L::Tensor<bf16>,
    q: &L::Tensor<bf16>,
    k: &L::Tensor<bf16>,
    v: &L::Tensor<bf16>,
    past: Option<&L::Tensor<i32>>,
    scale: f32,
) -> Result<(), L::Error> {
    let [out, q, k, v] = [&*out, q, k, v].map(tensor::<L, _>);
    let scale = Argument::Scalar(scale.to_bits().into());
    launch(device, &ATTENTION, &[out, q, k, v, optional::<L, _>(past), scale])
}

const B: usize = 0;
const H: usize = 1;
const Q: usize = 2;
const D: usize = 3;
const S: usize = 4;

static ATTENTION: Kernel = Kernel {
    name: "handwritten::attention",
    repack: None,
    axes: &[axis("B", Grid), axis("H", Grid), axis("Q", Grid), axis("D", Whole), axis("S", Looped)],
    parameters: &[
        parameter("out", Write, &[B, H, Q, D]),
        parameter("q", Read, &[B, H, Q, D]),
        parameter("k", Read, &[B, H, S, D]),
        parameter("v", Read, &[B, H, S, D]),
        parameter("past", Read, &[B]),
        parameter("scale", Scalar, &[]),
    ],
    variants: &[
        variant(entry!("attention_64"), &[1, 1, ROWS, 64, KEYS]),
        variant(entry!("attention_128"), &[1, 1, ROWS, 128, KEYS]),
    ],
};

const fn variant(entry: Entry, tiles: &'static [u32]) -> Variant {
    const MAPS: &[TensorMap] = &[
        map(0, &[D, Q, H, B], ROWS / 2),
        map(1, &[D, Q, H, B], ROWS),
        map(2, &[D, S, H, B], KEYS),
        map(3, &[D, S, H, B], KEYS),
    ];
    let code = pipelined(entry, [Q, D], MAPS, &[Some(D), Some(D), Some(D), Some(D), None, None]);
    Variant { elements: &[BF16, BF16, BF16, BF16, I32, None], tiles, few: None, code }
}
