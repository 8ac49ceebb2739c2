//! AVX-512: 32 registers of 16 lanes.

use core::arch::x86_64::*;
use core::mem::transmute;
use std::is_x86_feature_detected as detected;

use super::avx2::{E4M3_SCALE, e4m3_to_small_f16};
use super::lanes::Lanes;
use super::level::Job;
use crate::{ElementType, Float};

pub(super) fn is_available() -> bool {
    detected!("avx512f") && detected!("avx512bw") && detected!("avx512dq") && detected!("avx512vl")
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
pub(super) unsafe fn run(job: impl Job) {
    unsafe { job.run::<Avx512>() }
}

#[derive(Clone, Copy)]
pub(super) struct Avx512(__m512);

impl Lanes for Avx512 {
    const WIDTH: usize = 16;
    const BLOCK_VECTORS: usize = 4;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        unsafe { Self(_mm512_set1_ps(value)) }
    }

    #[inline(always)]
    unsafe fn load<T: Float>(from: *const T) -> Self {
        unsafe {
            Self(match T::TYPE {
                ElementType::F16 => _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())),
                ElementType::Bf16 => {
                    _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))))
                }
                ElementType::I8 => _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast()))),
                ElementType::E4m3 => _mm512_mul_ps(
                    _mm512_cvtph_ps(e4m3_to_small_f16(_mm_loadu_si128(from.cast()))),
                    _mm512_set1_ps(E4M3_SCALE),
                ),
                _ => _mm512_loadu_ps(from.cast()),
            })
        }
    }

    #[inline(always)]
    unsafe fn load_first<T: Float>(from: *const T, count: usize) -> Self {
        unsafe {
            let elements = _mm256_maskz_loadu_epi16(((1u32 << count) - 1) as u16, from.cast());
            Self::load((&raw const elements).cast::<T>())
        }
    }

    #[inline(always)]
    unsafe fn store<T: Float>(self, to: *mut T) {
        unsafe {
            match T::TYPE {
                ElementType::F16 => {
                    _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0))
                }
                ElementType::Bf16 => _mm256_storeu_si256(to.cast(), round_to_bf16(self.0)),
                ElementType::F32 => _mm512_storeu_ps(to.cast(), self.0),
                _ => to.cast::<[T; 16]>().write(transmute::<__m512, [f32; 16]>(self.0).map(T::narrow)),
            }
        }
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        unsafe { Self(_mm512_add_ps(self.0, other.0)) }
    }

    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
        unsafe { Self(_mm512_fmadd_ps(self.0, factor.0, addend.0)) }
    }

    #[inline(always)]
    unsafe fn sum(self) -> f32 {
        unsafe { _mm512_reduce_add_ps(self.0) }
    }

    #[inline(always)]
    unsafe fn interleave(self, other: Self) -> [Self; 2] {
        unsafe {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            [Self(_mm512_permutex2var_ps(self.0, low, other.0)), Self(_mm512_permutex2var_ps(self.0, high, other.0))]
        }
    }
}

/// Adds just under half a unit, and one more to an odd result. That could carry a NaN away, so it is quieted instead.
#[inline(always)]
unsafe fn round_to_bf16(values: __m512) -> __m256i {
    unsafe {
        let bits = _mm512_castps_si512(values);
        let odd = _mm512_and_si512(_mm512_srli_epi32::<16>(bits), _mm512_set1_epi32(1));
        let rounded = _mm512_add_epi32(bits, _mm512_add_epi32(odd, _mm512_set1_epi32(0x7fff)));
        let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(values, values);
        let chosen = _mm512_mask_or_epi32(rounded, is_nan, bits, _mm512_set1_epi32(0x40_0000));
        _mm512_cvtepi32_epi16(_mm512_srli_epi32::<16>(chosen))
    }
}
