//! Products of 8-bit and sparse matrices. Their sums are exact, even in the 14 bits that Hopper's FP8 cores keep.

use crate::test_rig::{Number, Operand, dot};
use compat_0_1_0::examples::operations::{cut_product, stepwise_product, tile_product};
use tile_dsl::{ElementType, Float, e4m3};
use tile_runtime::Result;

use super::eight_bit::EightBit;
use super::rig::{CASES, Rig};

/// The values of `x` and `w` in `x wᵀ`.
struct Factors {
    /// M, N and K.
    sizes: [usize; 3],
    x: Vec<f64>,
    w: Vec<f64>,
}

impl Factors {
    /// Whole numbers, as large as each type's sums allow.
    fn random<X: Operand, W: Operand>(rig: &mut Rig, sizes @ [m, n, k]: [usize; 3]) -> Self {
        let mut draw =
            |count, element| rig.whole_numbers(count, if element == ElementType::E4m3 { -4..=4 } else { -128..=128 });
        Self { sizes, x: draw(m * k, X::TYPE), w: draw(n * k, W::TYPE) }
    }

    /// A matrix on each side of the identity in turn, so that a wrong result shows what was read in its place.
    fn beside_identity(name: &str, values: Vec<f64>, depth: usize) -> impl Iterator<Item = Self> {
        let identity = Vec::from_iter((0..depth * depth).map(|i| f64::from(i / depth == i % depth)));
        let rows = values.len() / depth;
        let left = Self { sizes: [rows, depth, depth], x: values.clone(), w: identity.clone() };
        let right = Self { sizes: [depth, rows, depth], x: identity, w: values };
        [("y[row, k] = x[row, k]", left), ("y[k, row] = w[row, k]", right)].into_iter().map(move |(result, factors)| {
            println!("{result} = {name}");
            factors
        })
    }

    /// Matrices that each hold a digit of their elements' indices, since `e4m3` counts only to 16.
    fn numbered() -> impl Iterator<Item = Self> {
        let digits = [("k % 16 + 1", 1), ("k / 16 + 1", 16), ("row % 16 + 1", 256), ("row / 16 + 1", 4096)];
        digits.into_iter().flat_map(|(name, unit)| {
            Self::beside_identity(name, (0..144 * 256).map(|i| f64::from(i / unit % 16 + 1)).collect(), 256)
        })
    }

    fn multiply<Y: Number, X: Operand, W: Operand>(&self, rig: &mut Rig) -> Result<()> {
        let [m, n, k] = self.sizes;
        let (x, w) = (rig.matrix::<X>([m, k], &self.x)?, rig.matrix::<W>([n, k], &self.w)?);
        let mut y = rig.output::<Y>(&[m, n])?;
        stepwise_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.equals(|i| dot(x.row(i / n), w.row(i % n)).0)
    }

    fn multiply_a_tile<Y: Number, W: Number + Float>(&self, rig: &mut Rig) -> Result<()> {
        let [m, n, k] = self.sizes;
        let (x, w) = (rig.matrix::<f32>([m, k], &self.x)?, rig.matrix::<W>([n, k], &self.w)?);
        let (rounded, mut y) = (rig.matrix::<W>([m, k], &self.x)?, rig.output::<Y>(&[m, n])?);
        tile_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.equals(|i| dot(rounded.row(i / n), w.row(i % n)).0)
    }
}

pub fn layout<Y: Number, X: Operand, W: Operand>(rig: &mut Rig) -> Result<()> {
    Factors::numbered().try_for_each(|factors| factors.multiply::<Y, X, W>(rig))
}

pub fn every_number<Y: Number, X: Operand, W: Operand>(rig: &mut Rig) -> Result<()> {
    let numbers = <e4m3 as EightBit>::numbers().chain(<i8 as EightBit>::numbers()).map(|(number, _)| number);
    // Each number comes at each place of four.
    let values = numbers.chain([0.0]).collect::<Vec<_>>().into_iter().cycle().take(16 * 128).collect();
    let mut cases = Factors::beside_identity("each number of 8 bits", values, 128);
    cases.try_for_each(|factors| factors.multiply::<Y, X, W>(rig))
}

pub fn nan_spreads<Y: Number, X: Operand, W: Operand>(rig: &mut Rig) -> Result<()> {
    let mut factors = Factors::random::<X, W>(rig, [20, 30, 100]);
    (factors.x[303], factors.w[1770]) = (f64::NAN, f64::NAN);
    factors.multiply::<Y, X, W>(rig)
}

pub fn ragged_sizes<Y: Number, X: Operand, W: Operand>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let sizes = rig.aligned_case([270, 270, 400]);
        Factors::random::<X, W>(rig, sizes).multiply::<Y, X, W>(rig)?;
    }
    // The last goes round the copy pipeline.
    for k in [0, 2, 3, 4, 31, 33, 128, 130, 1023] {
        println!("a depth of {k}");
        Factors::random::<X, W>(rig, [50, 70, k]).multiply::<Y, X, W>(rig)?;
    }
    Ok(())
}

/// Both sides hold NaN beyond the longest length, where their types have it.
pub fn cut_by_lengths<Y: Number, X: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let sizes @ [m, n, k] = [50, 70, 300];
    for lengths in [&[256, 128, 0, -5][..], &[192, 64, 32, 16], &[131, 130, 129, 127, 37, 1], &[259], &[1000, 299]] {
        println!("lengths {lengths:?}");
        let live = |batch: usize| lengths[batch].clamp(0, k as i32) as usize;
        let Factors { mut x, mut w, .. } = Factors::random::<X, W>(rig, sizes);
        x.chunks_mut(k).chain(w.chunks_mut(k)).for_each(|row| row[live(0)..].fill(f64::NAN));
        let (x, w) = (rig.matrix::<X>([m, k], &x)?, rig.matrix::<W>([n, k], &w)?);
        let (mut y, lengths) =
            (rig.output::<Y>(&[lengths.len(), m, n])?, rig.device.tensor(&[lengths.len()], lengths)?);
        cut_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, &lengths)?;
        y.equals(|i| dot(&x.row(i / n % m)[..live(i / n / m)], w.row(i % n)).0)?;
    }
    Ok(())
}

pub fn tile_layout<Y: Number, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    Factors::numbered().try_for_each(|factors| factors.multiply_a_tile::<Y, W>(rig))
}

pub fn tile_is_rounded<Y: Number, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let sizes = rig.aligned_case([150, 170, 400]);
        let mut factors = Factors::random::<W, W>(rig, sizes);
        factors.x.iter_mut().for_each(|x| *x *= 1.02);
        factors.multiply_a_tile::<Y, W>(rig)?;
    }
    Ok(())
}
