//! From a kernel and its arguments to a launch that a backend can run without further checks.

mod call;
mod cost;
mod grid;
pub mod repack;
#[cfg(test)]
mod tests;
mod variant;

use std::{env, sync::atomic::Ordering::Relaxed};

use smallvec::SmallVec;
use tile_dsl::launch::{Access, Argument, Coverage, Kernel, Variant};

use crate::{Device, Error, Result, code, tensor::View};
pub use call::Call;
use call::Operand;
pub use grid::{slots, tile_length};
pub use variant::Target;

/// The most tiles in a grid, which is the most blocks that a GPU launches along one side.
const MAX_TILES: u64 = i32::MAX as u64;

/// One for each of a kernel's axes, parameters or variants. Allocating these would be much of a launch's time on the host.
type Few<T> = SmallVec<[T; 16]>;
/// A launch's arguments.
pub type Words = SmallVec<[u64; 64]>;

/// A checked call and the variant that will run it. It keeps its tensors alive.
#[derive(Clone)]
pub struct Launch {
    pub call: Call,
    pub variant: &'static Variant,
    /// How far apart the tiles are along the variant's balanced axis, if it has one.
    pub step: u32,
    /// The most tiles that the grid can have: at least one, and at most [`MAX_TILES`].
    pub tiles: u32,
    /// Whether the device's setting let launches overlap when this one was made.
    pub overlap: bool,
}

impl Launch {
    /// Checks a call and picks its variant. There is no launch if there is nothing to write.
    ///
    /// # Safety
    /// `kernel` must describe its code truthfully.
    pub unsafe fn prepare(
        device: &Device,
        kernel: &'static Kernel,
        arguments: &[Argument<'_, View>],
    ) -> Result<Option<Self>> {
        let call = Call::check(device, kernel, arguments)?;
        let preferred = env::var("TILE_VARIANT").unwrap_or_default();
        let variant = variant::choose(&call, device.0.backend.target(), &preferred)?;
        let step = cost::best(&call, variant, device.0.backend.target()).step;
        let tiles = call.tiles(variant, step);
        if tiles == 0 || call.tensors(Access::Write).all(|output| output.layout.is_empty()) {
            return Ok(None);
        }
        if tiles > MAX_TILES {
            let grid = kernel.axes.iter().filter(|axis| axis.coverage == Coverage::Grid);
            return Err(Error::GridTooLarge { kernel: kernel.name, axes: grid.map(|axis| axis.name).collect() });
        }
        Ok(Some(Self { call, variant, step, tiles: tiles as u32, overlap: device.0.overlap.load(Relaxed) }))
    }

    /// The same call with each variant that can run it.
    pub fn alternatives(&self, device: &Device) -> Result<Vec<Self>> {
        let with = |variant| {
            let step = cost::best(&self.call, variant, device.0.backend.target()).step;
            let tiles = self.call.tiles(variant, step);
            (tiles <= MAX_TILES).then(|| Self { variant, step, tiles: tiles as u32, ..self.clone() })
        };
        Ok(variant::eligible(&self.call, device.0.backend.target())?.into_iter().filter_map(with).collect())
    }

    /// The arguments in the form that every variant takes.
    pub fn words(&self) -> Words {
        let mut words: Words = self.call.lengths.iter().map(|&length| length as u64).collect();
        for (index, (parameter, operand)) in self.call.operands().enumerate() {
            match operand {
                Operand::Scalar(bits) => words.push(*bits),
                Operand::Absent => words.extend(std::iter::repeat_n(0, 1 + parameter.axes.len())),
                Operand::Tensor(view) => {
                    let vector_axis = code::gpu(self.variant).and_then(|code| code.vector_axes[index]);
                    // A stride that is never stepped is free, and gets the value that the fastest code expects.
                    let contiguous = vector_axis.or(parameter.axes.last().copied());
                    let stride = |&axis| self.call.stride(index, axis).unwrap_or((Some(axis) == contiguous).into());
                    words.push(view.address());
                    words.extend(parameter.axes.iter().map(|axis| stride(axis) as u64));
                    if let (Some(format), Some(last)) = (view.format(), words.last_mut()) {
                        *last = format.to_word();
                    }
                }
            }
        }
        words.extend(code::persistent(self.variant).and_then(|blocks| blocks.balanced).map(|_| u64::from(self.step)));
        words
    }
}
