//! The types that tensors hold, and how they widen to the types that tiles compute in.

mod fp8;
pub(crate) mod packed;
pub(crate) mod sparse;

use half::{bf16, f16};

pub use fp8::e4m3;
pub use packed::Packed;
pub use sparse::Sparse;
pub use tile_plan::{Coding, ElementType};

/// What a tensor can be made of: an [`Element`], or a [`Sparse`] or [`Packed`] one.
pub trait Storage: Copy + Send + Sync + sealed::Sealed + 'static {
    /// This type's name at run time.
    const TYPE: ElementType;
}

/// A type that can be loaded and stored. Every bit pattern is a valid element, and all zeros is zero.
pub trait Element: Storage + Default + PartialEq + core::fmt::Debug {
    /// What a tile holds after loading this type: `f32` for all but `i32`.
    type Value: Copy + Default + core::ops::Add<Output = Self::Value>;

    /// Converts exactly to the type that tiles compute in.
    fn widen(self) -> Self::Value;
    /// Rounds to the nearest element, and ties to even. The 8-bit types saturate, and `i8` takes NaN to zero.
    fn narrow(value: Self::Value) -> Self;
}

/// The elements that load as `f32`: the floats, and `i8`, which holds quantised ones.
pub trait Float: Element<Value = f32> {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! element {
    ($type:ty, $name:ident, $value:ty, $widen:expr, $narrow:expr) => {
        impl sealed::Sealed for $type {}

        impl Storage for $type {
            const TYPE: ElementType = ElementType::$name;
        }

        impl Element for $type {
            type Value = $value;

            #[inline(always)]
            fn widen(self) -> $value {
                $widen(self)
            }

            #[inline(always)]
            fn narrow(value: $value) -> Self {
                $narrow(value)
            }
        }
    };
}

element!(f16, F16, f32, f16::to_f32, f16::from_f32);
element!(bf16, Bf16, f32, bf16::to_f32, bf16::from_f32);
element!(f32, F32, f32, core::convert::identity, core::convert::identity);
element!(i32, I32, i32, core::convert::identity, core::convert::identity);
element!(i8, I8, f32, f32::from, round_to_i8);
element!(e4m3, E4m3, f32, e4m3::to_f32, e4m3::from_f32);

impl Float for f16 {}
impl Float for bf16 {}
impl Float for f32 {}
impl Float for i8 {}
impl Float for e4m3 {}

#[inline(always)]
fn round_to_i8(value: f32) -> i8 {
    /// Sums of this size have no bits for a fraction.
    const INTEGERS: f32 = 1.5 * (1 << 23) as f32;
    (value.clamp(-128.0, 127.0) + INTEGERS - INTEGERS) as i8
}
