//! The types that a model can be held in.

use std::ops::Range;

use tile_dsl::{ElementType, Sparse, Storage};
use tile_runtime::{Device, Tensor};

use crate::checkpoint::weights::Weight;
use crate::families::Family;

/// The type of a model's weights on its device. Sums, the residual stream and logits are always `f32`.
///
/// The 8-bit types are for the layers' matrices, which are quantised as they load, with a scale for each output. The
/// token table, the head, activations and KV caches are then `f16`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dtype {
    /// IEEE half precision, the closest to `f32`'s results.
    #[default]
    F16,
    /// Less precise, but with the range of `f32`.
    Bf16,
    /// Integers from -127 to 127.
    Int8,
    /// Floats with 4 bits of exponent and 3 of mantissa (e4m3).
    Fp8,
    /// What suits the checkpoint: `Bf16` for a family that overflows `f16`, and otherwise `F16`.
    Auto,
}

impl Dtype {
    /// The type that this stands for in a family.
    pub(crate) fn resolved(self, family: &Family) -> Self {
        match self {
            Self::Auto if family.overflows_f16 => Self::Bf16,
            Self::Auto => Self::F16,
            chosen => chosen,
        }
    }

    /// The type of activations, caches, the token table and the head.
    pub(crate) fn activations(self) -> ElementType {
        if self == Self::Bf16 { ElementType::Bf16 } else { ElementType::F16 }
    }

    pub(crate) fn is_quantised(self) -> bool {
        matches!(self, Self::Int8 | Self::Fp8)
    }
}

/// A type of activations. Generic code reaches its 2:4 form through this, and needs no bound on [`Sparse`].
pub trait Half: Weight {
    /// `Sparse<Self>`.
    type Sparse: Storage;

    /// [`Device::sparse`].
    fn pack(device: &Device, shape: [usize; 2], values: &[Self]) -> tile_runtime::Result<Tensor<Self::Sparse>>;

    /// [`Tensor::rows`].
    fn rows(matrix: &Tensor<Self::Sparse>, range: Range<usize>) -> tile_runtime::Result<Tensor<Self::Sparse>>;
}

impl<T: Weight> Half for T
where
    Sparse<T>: Storage,
{
    type Sparse = Sparse<T>;

    fn pack(device: &Device, shape: [usize; 2], values: &[T]) -> tile_runtime::Result<Tensor<Sparse<T>>> {
        device.sparse(shape, values)
    }

    fn rows(matrix: &Tensor<Sparse<T>>, range: Range<usize>) -> tile_runtime::Result<Tensor<Sparse<T>>> {
        matrix.rows(range)
    }
}
