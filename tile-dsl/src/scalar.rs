//! The values that kernels take beside tensors.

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
