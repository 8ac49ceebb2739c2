//! A tensor inside a larger one, with a copy on the host of what it first held.

use rayon::prelude::*;
use tile_runtime::{Device, Result, Tensor};

use crate::bound::{Bound, Number};

/// How an array lies in the tensor that frames it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// A tensor of its own, so that an access past its end leaves the allocation.
    Alone,
    /// With a margin on every side, and rows that start at multiples of 16 bytes.
    Framed,
    /// Framed, and with the two axes before the last swapped, as heads are in a projection.
    Interleaved,
    /// Framed, and starting one element into each row.
    Shifted,
    /// Framed, and not contiguous along its last axis.
    Transposed,
}

impl Placement {
    pub const ALL: [Self; 5] = [Self::Alone, Self::Framed, Self::Interleaved, Self::Shifted, Self::Transposed];

    pub fn is_aligned(self) -> bool {
        !matches!(self, Self::Shifted | Self::Transposed)
    }

    /// Every placement for all of `N` arrays at once, then the unaligned ones for each array in turn.
    pub fn mixes<const N: usize>() -> impl Iterator<Item = [Self; N]> {
        let only = |odd, placement| std::array::from_fn(|index| if index == odd { placement } else { Self::Framed });
        let singly = (0..N).flat_map(move |odd| [only(odd, Self::Shifted), only(odd, Self::Transposed)]);
        Self::ALL.map(|placement| [placement; N]).into_iter().chain(singly)
    }

    /// The frame's axis for each of the array's. Any axis of the frame beyond those has length 1 before its margins.
    fn frame_axes(self, rank: usize) -> Vec<usize> {
        let mut axes: Vec<_> = (0..rank).collect();
        match self {
            Self::Transposed if rank >= 2 => axes.swap(rank - 2, rank - 1),
            Self::Interleaved if rank >= 3 => axes.swap(rank - 3, rank - 2),
            _ => {}
        }
        axes
    }

    /// The elements before and after the array, along one axis of the frame.
    fn margins(self, is_last: bool) -> (usize, usize) {
        match (self, is_last) {
            (Self::Alone, _) => (0, 0),
            (_, false) => (1, 1),
            (Self::Shifted, true) => (1, 9),
            (_, true) => (8, 9),
        }
    }
}

pub struct Array<T> {
    pub tensor: Tensor<T>,
    /// What it first held, after rounding to `T`, in row-major order.
    values: Vec<f64>,
    frame: Tensor<T>,
    /// Where each element lies in a row-major copy of the frame.
    places: Vec<usize>,
    surround: T,
}

impl<T: Number> Array<T> {
    pub fn new(device: &Device, shape: &[usize], placement: Placement, values: &[f64], surround: f64) -> Result<Self> {
        let (rank, axes) = (shape.len(), placement.frame_axes(shape.len()));
        let mut inner: Vec<_> = axes.iter().map(|&axis| shape[axis]).collect();
        if placement == Placement::Transposed && rank == 1 {
            inner.push(1);
        }
        let margins: Vec<_> = (1..=inner.len()).map(|count| placement.margins(count == inner.len())).collect();
        let outer: Vec<_> =
            inner.iter().zip(&margins).map(|(length, (before, after))| before + length + after).collect();

        let stride = |axis: usize| outer[axis + 1..].iter().product::<usize>();
        let mut places = vec![margins.iter().enumerate().map(|(axis, (before, _))| before * stride(axis)).sum()];
        for (&length, &axis) in shape.iter().zip(&axes) {
            let stride = stride(axis);
            places = places.into_iter().flat_map(|start: usize| (0..length).map(move |i| start + i * stride)).collect();
        }

        assert_eq!(values.len(), places.len(), "values for shape {shape:?}");
        let surround = T::from_f64(surround);
        let mut contents = vec![surround; outer.iter().product()];
        for (&place, &value) in places.iter().zip(values) {
            contents[place] = T::from_f64(value);
        }
        let frame = device.tensor(&outer, &contents)?;

        let mut view = frame.clone();
        for (axis, (length, &(before, _))) in inner.iter().zip(&margins).enumerate() {
            view = if axis < rank { view.slice(axis, before..before + length)? } else { view.select(axis, before)? };
        }
        let values = places.iter().map(|&place| contents[place].to_f64()).collect();
        Ok(Self { tensor: view.permute(&axes)?, values, frame, places, surround })
    }

    /// An existing tensor as it is now, with no frame.
    pub fn snapshot(tensor: &Tensor<T>) -> Result<Self> {
        let values: Vec<_> = tensor.to_vec()?.into_iter().map(T::to_f64).collect();
        let places = (0..values.len()).collect();
        Ok(Self { tensor: tensor.clone(), values, frame: tensor.clone(), places, surround: T::default() })
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// One run of [`Self::values`] along the last axis.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width()..][..self.width()]
    }

    /// Panics unless each row is within what `reference` gives for its number, and the margins are as they were.
    pub fn check(&self, case: &str, reference: impl Fn(usize) -> Vec<Bound> + Sync) -> Result<()> {
        self.check_sample(case, 1, reference)
    }

    /// Checks the last row and one in `every`. The others need only be finite, and so written.
    pub fn check_sample(&self, case: &str, every: usize, reference: impl Fn(usize) -> Vec<Bound> + Sync) -> Result<()> {
        let (got, shape, width) = (self.read(case)?, self.tensor.shape(), self.width().max(1));
        let failure = got.par_chunks(width).enumerate().find_map_first(|(row, values)| {
            let (column, wanted) = if row % every == 0 || (row + 1) * width == got.len() {
                let bounds = reference(row);
                assert_eq!(bounds.len(), width, "{case}: the reference's row");
                let column = bounds.iter().zip(values).position(|(bound, &got)| !bound.admits(got))?;
                (column, format!("{} ± {:.2e}", bounds[column].value, bounds[column].error))
            } else {
                (values.iter().position(|got| !got.is_finite())?, "a finite number".into())
            };
            Some((index_of(row * width + column, shape), values[column], wanted))
        });
        match failure {
            Some((index, got, wanted)) => panic!("{case}: at {index:?} of {shape:?}, got {got}, wanted {wanted}"),
            None => Ok(()),
        }
    }

    /// Panics if anything was written.
    pub fn check_unchanged(&self, case: &str) -> Result<()> {
        self.check(case, |row| self.row(row).iter().copied().map(Bound::exact).collect())
    }

    /// Reads the elements, and panics if a margin has changed.
    fn read(&self, case: &str) -> Result<Vec<f64>> {
        let mut contents = self.frame.to_vec()?;
        let take = |&place: &usize| std::mem::replace(&mut contents[place], self.surround).to_f64();
        let values = self.places.iter().map(take).collect();
        if let Some(place) = contents.iter().position(|&element| element != self.surround) {
            let (frame, got, wanted) = (self.frame.shape(), contents[place], self.surround);
            let (index, shape) = (index_of(place, frame), self.tensor.shape());
            panic!("{case}: at {index:?} of the frame {frame:?} around {shape:?}, got {got:?}, wanted {wanted:?}");
        }
        Ok(values)
    }

    fn width(&self) -> usize {
        self.tensor.shape().last().copied().unwrap_or(1)
    }
}

/// The index of the element at `place` in row-major order.
pub fn index_of(place: usize, shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| place / shape[axis + 1..].iter().product::<usize>() % shape[axis]).collect()
}
