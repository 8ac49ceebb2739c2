//! The types that a model can be held in.

use tile_dsl::ElementType;

/// The type of weights and of matrix products' inputs. Sums, the residual stream and logits are always `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dtype {
    /// IEEE half precision, the closer of the two to `f32`'s results.
    #[default]
    F16,
    /// Less precise, but with the range of `f32`.
    Bf16,
}

impl Dtype {
    /// The type of activations, caches, the token table and the head.
    pub(crate) fn activations(self) -> ElementType {
        if self == Self::Bf16 { ElementType::Bf16 } else { ElementType::F16 }
    }
}
