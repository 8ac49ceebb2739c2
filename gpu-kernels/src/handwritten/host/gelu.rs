//! The host's side of the GELU twin.

use tile_dsl::bf16;
use tile_dsl::launch::Access::{Read, Write};
use tile_dsl::launch::Coverage::Grid;
use tile_dsl::launch::{Kernel, Launcher, Variant};

use super::descriptor::{BF16, Entry, VectorAxes, axis, entry, parameter, plain};
use super::{launch, tensor};
use crate::handwritten::geometry::gelu::{COLUMNS, ROWS, THREADS};

/// The twin of [`gelu`](crate::gelu()).
pub fn gelu<L: Launcher>(device: &L, y: &mut L::Tensor<bf16>, x: &L::Tensor<bf16>) -> Result<(), L::Error> {
    launch(device, &GELU, &[&*y, x].map(tensor::<L, _>))
}

const ROW: usize = 0;
const C: usize = 1;

static GELU: Kernel = Kernel {
    name: "handwritten::gelu",
    repack: None,
    axes: &[axis("Row", Grid), axis("C", Grid)],
    parameters: &[parameter("y", Write, &[ROW, C]), parameter("x", Read, &[ROW, C])],
    variants: &[variant(entry!("gelu"), &[Some(C); 2]), variant(entry!("gelu_strided"), &[None; 2])],
};

const fn variant(entry: Entry, vector_axes: VectorAxes) -> Variant {
    Variant { elements: &[BF16, BF16], tiles: &[ROWS, COLUMNS], few: None, code: plain(entry, THREADS, 0, vector_axes) }
}
