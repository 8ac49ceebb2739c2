//! A device, and random views on it whose surroundings are watched.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng, rngs::StdRng};
use tile_dsl::{Element, bf16, f16};
use tile_runtime::{Device, Result, Tensor};

/// The random cases of one property.
pub const CASES: usize = 12;
/// The largest relative error of rounding to `f32`.
pub const UNIT: f64 = f32::EPSILON as f64 / 2.0;
/// Exact in every type, and far from any result.
const MARKER: f64 = -7168.0;

pub trait Number: Element {
    /// The largest relative error of rounding to this type.
    const UNIT: f64;

    fn new(value: f64) -> Self;
    fn get(self) -> f64;
}

macro_rules! number {
    ($($type:ty, $unit:expr;)*) => {$(
        impl Number for $type {
            const UNIT: f64 = $unit;

            fn new(value: f64) -> Self {
                Self::narrow(value as _)
            }

            fn get(self) -> f64 {
                self.widen().into()
            }
        }
    )*};
}

number! { f16, 1.0 / 2048.0; bf16, 1.0 / 256.0; f32, UNIT; i32, 0.0; }

#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// Rows that start at multiples of 16 bytes, as the fastest variants need.
    Aligned,
    /// The columns from `start` of rows that are `pitch` long.
    Columns { start: usize, pitch: usize },
    /// Axes in any order, with any offsets, and perhaps none of them contiguous.
    Scattered,
}

pub struct Rig {
    pub device: Device,
    random: StdRng,
    /// Where new arrays go.
    pub placement: Placement,
}

/// A view, and the values that it started with.
pub struct Array<T> {
    pub tensor: Tensor<T>,
    pub values: Vec<f64>,
    parent: Tensor<T>,
}

impl Rig {
    pub fn cpu(test: &str) -> Self {
        static CPU: LazyLock<Result<Device>> = LazyLock::new(Device::cpu);
        Self::new(&CPU, test)
    }

    pub fn gpu(test: &str) -> Self {
        static GPU: LazyLock<Result<Device>> = LazyLock::new(|| Device::cuda(0));
        Self::new(&GPU, test)
    }

    fn new(device: &Result<Device>, test: &str) -> Self {
        let mut seed = DefaultHasher::new();
        test.hash(&mut seed);
        let device = device.clone().unwrap_or_else(|error| panic!("{error}"));
        Self { device, random: StdRng::seed_from_u64(seed.finish()), placement: Placement::Aligned }
    }

    /// Starts a case: draws a placement, and lengths up to `longest` with many at either end.
    pub fn case<const N: usize>(&mut self, longest: [usize; N]) -> [usize; N] {
        self.placement = if self.random.random_bool(0.6) { Placement::Aligned } else { Placement::Scattered };
        let lengths = longest.map(|longest| match self.random.random_range(0..8) {
            0 => 1,
            1 => longest,
            _ => self.random.random_range(1..=longest),
        });
        println!("{lengths:?}, {:?}", self.placement);
        lengths
    }

    pub fn uniform<T: Number>(&mut self, shape: &[usize], range: RangeInclusive<f64>) -> Result<Array<T>> {
        self.draw(shape, |random| random.random_range(range.clone()))
    }

    pub fn whole<T: Number>(&mut self, shape: &[usize], range: RangeInclusive<i32>) -> Result<Array<T>> {
        self.draw(shape, |random| random.random_range(range.clone()).into())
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

    pub fn output<T: Number>(&mut self, shape: &[usize]) -> Result<Array<T>> {
        self.draw(shape, |_| -MARKER)
    }

    fn draw<T: Number>(&mut self, shape: &[usize], mut value: impl FnMut(&mut StdRng) -> f64) -> Result<Array<T>> {
        let values: Vec<f64> = (0..shape.iter().product()).map(|_| value(&mut self.random)).collect();
        self.array(shape, &values)
    }

    pub fn array<T: Number>(&mut self, shape: &[usize], values: &[f64]) -> Result<Array<T>> {
        let (parent, mut tensor) = match self.placement {
            Placement::Aligned => self.columns(shape, 8, shape[shape.len() - 1].next_multiple_of(8) + 16)?,
            Placement::Columns { start, pitch } => self.columns(shape, start, pitch)?,
            Placement::Scattered => self.scattered(shape)?,
        };
        let elements: Vec<T> = values.iter().map(|&value| T::new(value)).collect();
        tensor.write(&elements)?;
        Ok(Array { tensor, values: elements.into_iter().map(T::get).collect(), parent })
    }

    fn markers<T: Number>(&self, shape: &[usize]) -> Result<Tensor<T>> {
        self.device.tensor(shape, &vec![T::new(MARKER); shape.iter().product()])
    }

    /// A spare index at each end of the outermost axis catches what overruns the first row or the last.
    fn columns<T: Number>(&self, shape: &[usize], start: usize, pitch: usize) -> Result<(Tensor<T>, Tensor<T>)> {
        let (last, mut lengths) = (shape.len() - 1, shape.to_vec());
        lengths[0] += 2;
        lengths[last] = pitch;
        let parent = self.markers(&lengths)?;
        let rows = if last > 0 { parent.slice(0, 1..1 + shape[0])? } else { parent.clone() };
        Ok((parent, rows.slice(last, start..start + shape[last])?))
    }

    fn scattered<T: Number>(&mut self, shape: &[usize]) -> Result<(Tensor<T>, Tensor<T>)> {
        let (rank, mut order): (_, Vec<usize>) = (shape.len(), (0..shape.len()).collect());
        order.shuffle(&mut self.random);
        let starts: Vec<usize> = order.iter().map(|_| self.random.random_range(0..2)).collect();
        let mut lengths: Vec<usize> = (0..rank).map(|axis| starts[axis] + shape[order[axis]] + 1).collect();
        // A length that needs no padding leaves no memory unwatched.
        let (step, padded) =
            (if rank < 5 { self.random.random_range(1..=3) } else { 1 }, lengths[rank - 1].next_multiple_of(8));
        lengths[rank - 1] = padded * step;
        let parent = self.markers(&lengths)?;
        let mut view = if step > 1 { parent.split(rank - 1, [padded, step])?.select(rank, 1)? } else { parent.clone() };
        let mut inverse = vec![0; rank];
        for axis in 0..rank {
            view = view.slice(axis, starts[axis]..starts[axis] + shape[order[axis]])?;
            inverse[order[axis]] = axis;
        }
        Ok((parent, view.permute(&inverse)?))
    }
}

impl<T: Number> Array<T> {
    /// The values that a row started with.
    pub fn row(&self, row: usize) -> &[f64] {
        let width = self.tensor.shape()[self.tensor.shape().len() - 1];
        &self.values[row * width..][..width]
    }

    /// Checks that the view holds exactly `expected(index)`, rounded, and that nothing around it has changed.
    #[track_caller]
    pub fn equals(self, expected: impl Fn(usize) -> f64) -> Result<()> {
        self.within(|index| (T::new(expected(index)).get(), 0.0))
    }

    /// The same, given a value and the error allowed before it is rounded.
    #[track_caller]
    pub fn close_to(self, expected: impl Fn(usize) -> (f64, f64)) -> Result<()> {
        self.within(|index| {
            let (value, error) = expected(index);
            (value, error + (value.abs() + error) * T::UNIT)
        })
    }

    #[track_caller]
    fn within(mut self, expected: impl Fn(usize) -> (f64, f64)) -> Result<()> {
        for (index, found) in self.tensor.to_vec()?.into_iter().map(T::get).enumerate() {
            let (value, error) = expected(index);
            let close = value.is_finite() && (found - value).abs() <= error;
            let right = close || found == value || found.is_nan() && value.is_nan();
            assert!(right, "element {index} of {:?} is {found}, not {value} ± {error:.1e}", self.tensor);
        }
        self.tensor.write(&vec![T::new(MARKER); self.values.len()])?;
        let stray = self.parent.to_vec()?.into_iter().position(|element| element.get() != MARKER);
        assert_eq!(stray, None, "an element outside {:?} was written", self.tensor);
        Ok(())
    }
}

/// The place that `index` names on an axis of `length`, if any.
pub fn place(index: f64, length: usize) -> Option<usize> {
    (0.0..length as f64).contains(&index).then_some(index as usize)
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
