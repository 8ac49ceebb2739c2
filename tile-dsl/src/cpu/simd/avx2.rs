//! AVX2 with FMA and F16C: 16 registers of 8 lanes.

use core::arch::x86_64::*;
use core::mem::transmute;
use std::is_x86_feature_detected as detected;

use super::lanes::Lanes;
use super::level::Job;
use crate::{ElementType, Float};

pub(super) fn is_available() -> bool {
    detected!("avx2") && detected!("fma") && detected!("f16c")
}

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) unsafe fn run(job: impl Job) {
    unsafe { job.run::<Avx2>() }
}

#[derive(Clone, Copy)]
pub(super) struct Avx2(__m256);

impl Lanes for Avx2 {
    const WIDTH: usize = 8;
    const BLOCK_VECTORS: usize = 2;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        unsafe { Self(_mm256_set1_ps(value)) }
    }

    #[inline(always)]
    unsafe fn load<T: Float>(from: *const T) -> Self {
        unsafe {
            Self(match T::TYPE {
                ElementType::F16 => _mm256_cvtph_ps(_mm_loadu_si128(from.cast())),
                ElementType::Bf16 => {
                    _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))))
                }
                ElementType::I8 => _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64(from.cast()))),
                ElementType::E4m3 => {
                    let halves = _mm256_castsi256_si128(e4m3_to_small_f16(_mm_loadl_epi64(from.cast())));
                    _mm256_mul_ps(_mm256_cvtph_ps(halves), _mm256_set1_ps(E4M3_SCALE))
                }
                _ => _mm256_loadu_ps(from.cast()),
            })
        }
    }

    #[inline(always)]
    unsafe fn store<T: Float>(self, to: *mut T) {
        unsafe {
            match T::TYPE {
                ElementType::F16 => _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0)),
                ElementType::Bf16 => _mm_storeu_si128(to.cast(), round_to_bf16(self.0)),
                ElementType::F32 => _mm256_storeu_ps(to.cast(), self.0),
                _ => to.cast::<[T; 8]>().write(transmute::<__m256, [f32; 8]>(self.0).map(T::narrow)),
            }
        }
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        unsafe { Self(_mm256_add_ps(self.0, other.0)) }
    }

    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
        unsafe { Self(_mm256_fmadd_ps(self.0, factor.0, addend.0)) }
    }

    #[inline(always)]
    unsafe fn sum(self) -> f32 {
        unsafe {
            let four = _mm_add_ps(_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }

    #[inline(always)]
    unsafe fn interleave(self, other: Self) -> [Self; 2] {
        unsafe {
            // Unpacking works within each 128-bit half.
            let (low, high) = (_mm256_unpacklo_ps(self.0, other.0), _mm256_unpackhi_ps(self.0, other.0));
            [Self(_mm256_permute2f128_ps::<0x20>(low, high)), Self(_mm256_permute2f128_ps::<0x31>(low, high))]
        }
    }
}

/// How many times smaller the results of [`e4m3_to_small_f16`] are than its inputs.
pub(super) const E4M3_SCALE: f32 = 256.0;

/// Moves each byte's fields to where an `f16` has them. Only NaN carries into the exponent's top bit, which it needs.
#[inline(always)]
pub(super) unsafe fn e4m3_to_small_f16(bytes: __m128i) -> __m256i {
    unsafe {
        let top = _mm256_set1_epi16(0x4000);
        let halves = _mm256_andnot_si256(top, _mm256_slli_epi16::<7>(_mm256_cvtepi8_epi16(bytes)));
        _mm256_or_si256(halves, _mm256_and_si256(_mm256_add_epi16(halves, _mm256_set1_epi16(0x80)), top))
    }
}

/// Adds just under half a unit, and one more to an odd result. That could carry a NaN away, so it is quieted instead.
#[inline(always)]
unsafe fn round_to_bf16(values: __m256) -> __m128i {
    unsafe {
        let bits = _mm256_castps_si256(values);
        let odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), _mm256_set1_epi32(1));
        let rounded = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)));
        let is_nan = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_UNORD_Q>(values, values));
        let quiet = _mm256_or_si256(bits, _mm256_set1_epi32(0x40_0000));
        let halves = _mm256_srli_epi32::<16>(_mm256_blendv_epi8(rounded, quiet, is_nan));
        _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves))
    }
}
