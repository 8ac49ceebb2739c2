//! The ways in which a view can lie in a larger tensor.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use tile_runtime::{Result, Tensor};

use super::Number;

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
    /// Some columns of wider rows. Of the other axes only the first has margins.
    Columns {
        /// The first column.
        start: usize,
        /// The length of the frame's rows.
        pitch: usize,
    },
    /// Axes in an order and at offsets that this seed draws, and perhaps none of them contiguous.
    Scattered(u64),
}

impl Placement {
    /// Those that take no numbers.
    pub const ALL: [Self; 5] = [Self::Alone, Self::Framed, Self::Interleaved, Self::Shifted, Self::Transposed];

    /// Whether the tensor cores are sure to take such a view.
    pub fn is_aligned(self) -> bool {
        matches!(self, Self::Alone | Self::Framed | Self::Interleaved)
    }

    /// Each of [`Self::ALL`] for `N` arrays at once, then the unaligned ones for each array in turn.
    pub fn mixes<const N: usize>() -> impl Iterator<Item = [Self; N]> {
        let only = |odd, placement| std::array::from_fn(|index| if index == odd { placement } else { Self::Framed });
        let singly = (0..N).flat_map(move |odd| [only(odd, Self::Shifted), only(odd, Self::Transposed)]);
        Self::ALL.map(|placement| [placement; N]).into_iter().chain(singly)
    }
}

/// A placement worked out for one shape and type.
pub struct Frame {
    pub shape: Vec<usize>,
    /// For each axis of the array: the frame's axis, the first index along it, and the length.
    axes: Vec<(usize, usize, usize)>,
    /// The array takes the last of each this many elements of the frame's rows.
    step: usize,
}

impl Frame {
    pub fn new<T>(shape: &[usize], placement: Placement) -> Self {
        let (rank, mut order, mut step) = (shape.len(), Vec::from_iter(0..shape.len()), 1);
        // The elements before and after the array, along each axis of the frame.
        let mut margins = vec![(1, 1); rank];
        let unit = (16 / size_of::<T>()).max(8);
        margins[rank - 1] = (unit, unit + 1);
        match placement {
            Placement::Alone => margins.fill((0, 0)),
            Placement::Interleaved if rank >= 3 => order.swap(rank - 3, rank - 2),
            Placement::Framed | Placement::Interleaved => {}
            Placement::Shifted => margins[rank - 1].0 = 1,
            Placement::Transposed if rank >= 2 => order.swap(rank - 2, rank - 1),
            Placement::Transposed => step = 3,
            Placement::Columns { start, pitch } => {
                margins[1..].fill((0, 0));
                margins[rank - 1] = (start, pitch - start - shape[rank - 1]);
            }
            Placement::Scattered(seed) => {
                let mut random = StdRng::seed_from_u64(seed);
                order.shuffle(&mut random);
                margins.iter_mut().for_each(|(before, _)| *before = random.random_range(0..2));
                // A step takes an axis of its own, and a tensor has at most five.
                step = if rank < 5 { random.random_range(1..=3) } else { 1 };
            }
        }
        let axes: Vec<_> = order.iter().zip(shape).map(|(&axis, &length)| (axis, margins[axis].0, length)).collect();
        let mut outer = vec![0; rank];
        for &(axis, start, length) in &axes {
            outer[axis] = start + length + margins[axis].1;
        }
        outer[rank - 1] *= step;
        Self { shape: outer, axes, step }
    }

    /// Where each of the array's elements lies in a row-major copy of the frame.
    pub fn places(&self) -> Vec<usize> {
        let mut places = vec![self.step - 1];
        for &(axis, start, length) in &self.axes {
            let is_last = axis + 1 == self.shape.len();
            let stride = if is_last { self.step } else { self.shape[axis + 1..].iter().product() };
            let along = |place: usize| (start..start + length).map(move |index| place + index * stride);
            places = places.into_iter().flat_map(along).collect();
        }
        places
    }

    /// The array's part of a tensor of the frame's shape.
    pub fn view<T: Number>(&self, frame: &Tensor<T>) -> Result<Tensor<T>> {
        let (last, mut view) = (self.shape.len() - 1, frame.clone());
        if self.step > 1 {
            view = view.split(last, [self.shape[last] / self.step, self.step])?.select(last + 1, self.step - 1)?;
        }
        for &(axis, start, length) in &self.axes {
            view = view.slice(axis, start..start + length)?;
        }
        view.permute(&Vec::from_iter(self.axes.iter().map(|&(axis, ..)| axis)))
    }
}
