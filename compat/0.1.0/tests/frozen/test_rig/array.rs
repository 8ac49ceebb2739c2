//! A tensor inside a larger one, with a copy on the host of what it first held.

use rayon::prelude::*;
use tile_runtime::{Device, Result, Tensor};

use super::{
    Bound, Number, Placement,
    faults::{self, Fault},
    placement::Frame,
};

/// A view whose surroundings are watched. Each check panics if they have changed.
pub struct Array<T> {
    /// What a kernel is given.
    pub tensor: Tensor<T>,
    /// What it first held, after rounding to `T`, in row-major order.
    pub values: Vec<f64>,
    frame: Tensor<T>,
    /// Where each element lies in a row-major copy of the frame.
    places: Vec<usize>,
    surround: Bound,
}

impl<T: Number> Array<T> {
    /// An array among NaNs, which spoil any result that they reach.
    pub fn input(device: &Device, shape: &[usize], placement: Placement, values: &[f64]) -> Result<Self> {
        Self::among(f64::NAN, device, shape, placement, values)
    }

    /// An array among markers, which any store changes.
    pub fn state(device: &Device, shape: &[usize], placement: Placement, values: &[f64]) -> Result<Self> {
        Self::among(T::MARKER, device, shape, placement, values)
    }

    pub(crate) fn among(
        surround: f64,
        device: &Device,
        shape: &[usize],
        at: Placement,
        values: &[f64],
    ) -> Result<Self> {
        let (layout, surround) = (Frame::new::<T>(shape, at), T::from_f64(surround));
        let (places, mut contents) = (layout.places(), vec![surround; layout.shape.iter().product()]);
        assert_eq!(values.len(), places.len(), "values for shape {shape:?}");
        for (&place, &value) in places.iter().zip(values) {
            contents[place] = T::from_f64(value);
        }
        let frame = device.tensor(&layout.shape, &contents)?;
        let values = places.iter().map(|&place| contents[place].to_f64()).collect();
        Ok(Self { tensor: layout.view(&frame)?, values, frame, places, surround: Bound::exact(surround.to_f64()) })
    }

    /// An existing tensor as it is now, with no frame.
    pub fn snapshot(tensor: &Tensor<T>) -> Result<Self> {
        let values: Vec<_> = tensor.to_vec()?.into_iter().map(T::to_f64).collect();
        let places = (0..values.len()).collect();
        Ok(Self { tensor: tensor.clone(), values, frame: tensor.clone(), places, surround: Bound::exact(0.0) })
    }

    /// One run of [`Self::values`] along the last axis.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width()..][..self.width()]
    }

    /// Panics unless each row is within what `reference` gives for its number.
    #[track_caller]
    pub fn check(&self, case: &str, reference: impl Fn(usize) -> Vec<Bound> + Sync) -> Result<()> {
        self.check_sample(case, 1, &reference)
    }

    /// Checks the last row and one in `every`. The others need only be finite, and so written.
    #[track_caller]
    pub fn check_sample(
        &self,
        case: &str,
        every: usize,
        reference: &(dyn Fn(usize) -> Vec<Bound> + Sync),
    ) -> Result<()> {
        let mut contents = Vec::from_iter(self.frame.to_vec()?.into_iter().map(T::to_f64));
        let take = |&place: &usize| std::mem::replace(&mut contents[place], self.surround.value);
        let got = Vec::from_iter(self.places.iter().map(take));
        faults::assert_none(case, self.tensor.shape(), &wrong_elements(&got, self.width().max(1), every, reference));

        let strays = contents.into_iter().enumerate().filter(|&(_, got)| !self.surround.admits(got));
        let strays = Vec::from_iter(strays.map(|(place, got)| Fault { place, got, wanted: self.surround }));
        faults::assert_none(&format!("{case}, in the frame around it"), self.frame.shape(), &strays);
        Ok(())
    }

    /// Panics if anything was written.
    #[track_caller]
    pub fn check_unchanged(&self, case: &str) -> Result<()> {
        self.check_each(case, |index| Bound::exact(self.values[index]))
    }

    /// Panics unless each element is what `expected` gives for its place in row-major order, rounded.
    #[track_caller]
    pub fn equals(&self, expected: impl Fn(usize) -> f64 + Sync) -> Result<()> {
        self.check_each(&format!("{:?}", self.tensor), |index| Bound::exact(T::from_f64(expected(index)).to_f64()))
    }

    /// As [`Self::equals`], given a value and the error that it may have before it is rounded.
    #[track_caller]
    pub fn close_to(&self, expected: impl Fn(usize) -> (f64, f64) + Sync) -> Result<()> {
        self.check_each(&format!("{:?}", self.tensor), |index| {
            let (value, error) = expected(index);
            Bound { value, error }.rounded::<T>()
        })
    }

    #[track_caller]
    fn check_each(&self, case: &str, reference: impl Fn(usize) -> Bound + Sync) -> Result<()> {
        self.check(case, |row| (row * self.width()..).take(self.width()).map(&reference).collect())
    }

    fn width(&self) -> usize {
        self.tensor.shape().last().copied().unwrap_or(1)
    }
}

fn wrong_elements(
    got: &[f64],
    width: usize,
    every: usize,
    reference: &(dyn Fn(usize) -> Vec<Bound> + Sync),
) -> Vec<Fault> {
    let in_row = |(row, values): (usize, &[f64])| {
        let is_sampled = row % every == 0 || (row + 1) * width == got.len();
        let bounds = if is_sampled { reference(row) } else { vec![Bound { value: 0.0, error: f64::MAX }; width] };
        assert_eq!(bounds.len(), width, "the length of the reference's row");
        let elements =
            (row * width..).zip(values).zip(bounds).map(|((place, &got), wanted)| Fault { place, got, wanted });
        Vec::from_iter(elements.filter(|element| !element.wanted.admits(element.got)))
    };
    got.par_chunks(width).enumerate().flat_map_iter(in_row).collect()
}
