//! The examples on the 8-bit tensor cores.

use std::ops::RangeInclusive;

use crate::test_rig::{dot, sum_error};
use compat_0_1_0::examples::{fp8_matmul, int8_matmul};
use tile_dsl::e4m3;
use tile_runtime::Result;

use super::rig::{CASES, Rig};

/// Grids in which each block takes several tiles, with an odd count of them along each axis.
const LARGE: [[usize; 3]; 2] = [[2100, 2700, 140], [300, 520, 2200]];

/// Hopper's FP8 cores truncate each term at 2^-13 of the largest so far. Those errors add up like a random walk, over
/// the 128 terms that go into one product.
const FP8_ERROR: f64 = 11.4 / 8192.0;

fn int8(rig: &mut Rig, [m, n, k]: [usize; 3], left: RangeInclusive<i32>, right: RangeInclusive<i32>) -> Result<()> {
    let (x, w, mut y) = (rig.whole(&[m, k], left)?, rig.whole(&[n, k], right)?, rig.output(&[m, n])?);
    int8_matmul(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
    y.equals(|i| dot(x.row(i / n), w.row(i % n)).0)
}

fn fp8(rig: &mut Rig, [m, n, k]: [usize; 3], x: &[f64], w: &[f64]) -> Result<()> {
    let (x, w, mut y) = (rig.matrix::<e4m3>([m, k], x)?, rig.matrix::<e4m3>([n, k], w)?, rig.output(&[m, n])?);
    fp8_matmul(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, 0.375)?;
    y.close_to(|i| {
        let (sum, magnitude) = dot(x.row(i / n), w.row(i % n));
        (0.375 * sum, 0.375 * magnitude * (FP8_ERROR + sum_error(k)))
    })
}

fn random_fp8(rig: &mut Rig, sizes @ [m, n, k]: [usize; 3]) -> Result<()> {
    let (x, w) = (rig.whole_numbers(m * k, -448..=448), rig.whole_numbers(n * k, -448..=448));
    fp8(rig, sizes, &x, &Vec::from_iter(w.iter().map(|w| w / 512.0)))
}

pub fn int8_matmul_is_exact(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let sizes = rig.aligned_case([300, 300, 300]);
        int8(rig, sizes, -128..=127, -128..=127)?;
    }
    Ok(())
}

/// The sums pass 2^24, beyond which `f32` skips odd numbers. The last is the largest that `i32` holds.
pub fn int8_matmul_of_extremes(rig: &mut Rig) -> Result<()> {
    int8(rig, [37, 41, 2051], 120..=127, -128..=-120)?;
    int8(rig, [37, 41, 2051], 120..=127, 120..=127)?;
    int8(rig, [2, 3, (1 << 17) - 1], -128..=-128, -128..=-128)
}

pub fn fp8_matmul_of_any_size(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let sizes = rig.aligned_case([300, 300, 300]);
        random_fp8(rig, sizes)?;
    }
    Ok(())
}

/// After a first tile that sums to 2^16, the tensor cores would drop every later 1 from a running sum.
pub fn fp8_matmul_keeps_small_terms(rig: &mut Rig) -> Result<()> {
    let row = [&[256.0][..], &[0.0; 255], &[1.0; 4000]].concat();
    fp8(rig, [3, 5, row.len()], &row.repeat(3), &row.repeat(5))
}

pub fn int8_matmul_of_many_tiles(rig: &mut Rig) -> Result<()> {
    LARGE.into_iter().try_for_each(|sizes| int8(rig, sizes, -128..=127, -128..=127))
}

pub fn fp8_matmul_of_many_tiles(rig: &mut Rig) -> Result<()> {
    LARGE.into_iter().try_for_each(|sizes| random_fp8(rig, sizes))
}
