//! A device, and random cases on it: their lengths, their placement and their values.

use std::ops::{Range, RangeInclusive};

use rand::seq::IndexedRandom;
use rand::{Rng, rngs::StdRng};
use test_rig::{Array, Matrix, Number, Operand, Placement};
use tile_runtime::{Device, Result};

/// The random cases of one property.
pub const CASES: usize = 12;
/// The launches of a case whose loop may be split. A later one finds the counters that an earlier one left.
pub const LAUNCHES: usize = 2;
/// The largest relative error of rounding to `f32`.
pub const UNIT: f64 = f32::UNIT;

pub struct Rig {
    pub device: Device,
    pub random: StdRng,
    /// Where new arrays go. Scattered ones each get a seed of their own.
    pub placement: Placement,
}

impl Rig {
    pub fn new(device: Device, random: StdRng) -> Self {
        Self { device, random, placement: Placement::Framed }
    }

    /// Starts a case: draws a placement, and lengths up to `longest` with many at either end.
    pub fn case<const N: usize>(&mut self, longest: [usize; N]) -> [usize; N] {
        let lengths = self.aligned_case(longest);
        if self.random.random_bool(0.4) {
            println!("scattered");
            self.placement = Placement::Scattered(0);
        }
        lengths
    }

    /// Starts a case with rows that the tensor cores can take.
    pub fn aligned_case<const N: usize>(&mut self, longest: [usize; N]) -> [usize; N] {
        self.placement = Placement::Framed;
        let lengths = longest.map(|longest| match self.random.random_range(0..8) {
            0 => 1,
            1 => longest,
            _ => self.random.random_range(1..=longest),
        });
        println!("{lengths:?}");
        lengths
    }

    pub fn uniform<T: Number>(&mut self, shape: &[usize], range: RangeInclusive<f64>) -> Result<Array<T>> {
        self.draw(shape, |random| random.random_range(range.clone()))
    }

    pub fn whole<T: Number>(&mut self, shape: &[usize], range: RangeInclusive<i32>) -> Result<Array<T>> {
        let values = self.whole_numbers(shape.iter().product(), range);
        self.array(shape, &values)
    }

    /// Whole numbers among NaNs.
    pub fn operand<T: Number>(&mut self, shape: &[usize], range: RangeInclusive<i32>) -> Result<Array<T>> {
        self.whole_where(shape, range, |_| true)
    }

    /// Whole numbers at the places that are used, and NaN at the others and around them.
    pub fn whole_where<T: Number>(
        &mut self,
        shape: &[usize],
        range: RangeInclusive<i32>,
        is_used: impl Fn(usize) -> bool,
    ) -> Result<Array<T>> {
        let value = |place| if is_used(place) { self.random.random_range(range.clone()).into() } else { f64::NAN };
        let values: Vec<f64> = (0..shape.iter().product()).map(value).collect();
        self.input(shape, &values)
    }

    pub fn whole_numbers(&mut self, count: usize, range: RangeInclusive<i32>) -> Vec<f64> {
        (0..count).map(|_| self.random.random_range(range.clone()).into()).collect()
    }

    /// Indices into an axis of `length`, of which a quarter miss it: narrowly, or by as much as they can.
    pub fn indices(&mut self, shape: &[usize], length: usize) -> Result<Array<i32>> {
        let length = length as i32;
        let misses = [i32::MIN, -1, length, length + 1, 1 << 30, i32::MAX];
        self.draw(shape, |random| match misses.choose(random) {
            Some(&miss) if random.random_bool(0.25) => miss.into(),
            _ => random.random_range(0..length).into(),
        })
    }

    /// So many hostile counts for an axis of `length`, and the segments that they make.
    pub fn segments(&mut self, number: usize, length: usize) -> Result<(Array<i32>, Vec<Range<usize>>)> {
        let counts = test_rig::hostile_counts(&mut self.random, number, length);
        println!("counts {:?} of {length}", &counts[..number.min(140)]);
        Ok((self.integers(&[number], &counts)?, test_rig::segments(&counts, length)))
    }

    pub fn integers(&mut self, shape: &[usize], values: &[i32]) -> Result<Array<i32>> {
        self.array(shape, &Vec::from_iter(values.iter().copied().map(f64::from)))
    }

    pub fn output<T: Number>(&mut self, shape: &[usize]) -> Result<Array<T>> {
        self.draw(shape, |_| -T::MARKER)
    }

    fn draw<T: Number>(&mut self, shape: &[usize], mut value: impl FnMut(&mut StdRng) -> f64) -> Result<Array<T>> {
        let values: Vec<f64> = (0..shape.iter().product()).map(|_| value(&mut self.random)).collect();
        self.array(shape, &values)
    }

    pub fn array<T: Number>(&mut self, shape: &[usize], values: &[f64]) -> Result<Array<T>> {
        let placement = self.next_placement();
        Array::state(&self.device, shape, placement, values)
    }

    /// An array among NaNs.
    pub fn input<T: Number>(&mut self, shape: &[usize], values: &[f64]) -> Result<Array<T>> {
        let placement = self.next_placement();
        Array::input(&self.device, shape, placement, values)
    }

    fn next_placement(&mut self) -> Placement {
        if let Placement::Scattered(seed) = &mut self.placement {
            *seed = self.random.random();
        }
        self.placement
    }

    /// A side of a product. It lies among NaNs, which show even where the other side is zero.
    pub fn matrix<W: Operand>(&mut self, shape: [usize; 2], values: &[f64]) -> Result<Matrix<W>> {
        W::matrix(&self.device, &mut self.random, shape, self.placement, values)
    }
}

/// The place that `index` names on an axis of `length`, if any.
pub fn place(index: f64, length: usize) -> Option<usize> {
    (0.0..length as f64).contains(&index).then_some(index as usize)
}

/// How much of an axis of `length` is live, given the value of its `Length`.
pub fn live(value: f64, length: usize) -> usize {
    value.clamp(0.0, length as f64) as usize
}
