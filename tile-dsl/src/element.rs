//! The types that tensors hold, and how they widen to the types that tiles compute in.

use half::{bf16, f16};

/// Names an [`Element`] at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ElementType {
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
    /// IEEE single precision.
    F32,
    /// A signed integer, for tokens and indices.
    I32,
}

impl ElementType {
    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
        }
    }
}

impl core::fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.write_str(match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::I32 => "i32",
        })
    }
}

/// A type that a tensor can hold. Every bit pattern is a valid element, and all zeros is zero.
pub trait Element: Copy + Default + PartialEq + core::fmt::Debug + Send + Sync + sealed::Sealed + 'static {
    /// What a tile holds after loading this type: `f32` for every float.
    type Value: Copy + Default + core::ops::Add<Output = Self::Value>;
    /// This type's name at run time.
    const TYPE: ElementType;

    /// Converts exactly to the type that tiles compute in.
    fn widen(self) -> Self::Value;
    /// Rounds to the nearest element.
    fn narrow(value: Self::Value) -> Self;
}

/// The elements that load as `f32`.
pub trait Float: Element<Value = f32> {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! element {
    ($type:ty, $name:ident, $value:ty, $widen:expr, $narrow:expr) => {
        impl sealed::Sealed for $type {}

        impl Element for $type {
            type Value = $value;
            const TYPE: ElementType = ElementType::$name;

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

impl Float for f16 {}
impl Float for bf16 {}
impl Float for f32 {}

/// A value that a kernel can take as an argument. Implement it to pass an enum or a small struct.
pub trait Scalar: Copy {
    /// Packs the value on the host.
    fn to_word(self) -> u64;
    /// Unpacks what [`Scalar::to_word`] returned.
    fn from_word(word: u64) -> Self;
}

macro_rules! scalar {
    ($type:ty, $to:expr, $from:expr) => {
        impl Scalar for $type {
            fn to_word(self) -> u64 {
                u64::from($to(self))
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                $from(word as u32)
            }
        }
    };
}

scalar!(f32, f32::to_bits, f32::from_bits);
scalar!(i32, i32::cast_unsigned, u32::cast_signed);
scalar!(bool, u32::from, |bits| bits != 0);
