//! A kernel's plan for one target, one set of element types and one schedule.

use super::{Map, elements};
use crate::attribute::{Hints, Schedule, Target};
use crate::kernel::Kernel;
use crate::refuse;
use crate::signature::{Parameter, Tensor};
use std::fmt::Write;
use syn::Result;
use tile_plan::ElementType;
use tile_plan::plan::{Architecture, Coverage, Lowering, Path, Plan, Side};

pub struct Variant {
    /// The GPUs that it is for, the best first.
    pub architectures: &'static [Architecture],
    /// The GPU entry's name.
    pub name: String,
    /// The clause that makes this schedule alone.
    pub schedule: String,
    /// Each generic parameter's type.
    pub generics: Vec<ElementType>,
    /// Each parameter's element type.
    pub elements: Vec<Option<ElementType>>,
    /// Each axis's tile size.
    pub tiles: Vec<u32>,
    /// Whether the first output's two axes have swapped sides.
    pub flipped: bool,
    pub hints: Hints,
    /// The axis that `few` names.
    pub few: Option<usize>,
    pub plan: Plan,
    /// Each parameter's path, and the axis along which it moves in vectors.
    pub paths: Vec<Path>,
    pub vectors: Vec<Option<usize>>,
    pub shared_bytes: u32,
    pub maps: Vec<Map>,
}

impl Variant {
    /// A variant for one thread, which is all that the CPU needs.
    pub(super) fn new(kernel: &Kernel, schedule: &Schedule, generics: &[ElementType]) -> Result<Self> {
        let count = kernel.parameters.len();
        let Hints { prefetch, stream, keep, .. } = &schedule.hints;
        if let Some(unknown) =
            prefetch.iter().chain(stream).chain(keep).find(|name| kernel.tensor_named(name).is_none())
        {
            refuse!(unknown, "the kernel has no such tensor");
        }
        if let Some(both) = keep.iter().find(|name| stream.contains(name)) {
            refuse!(both, "a tensor is either streamed or kept");
        }
        let (elements, tiles) = (elements::of_parameters(kernel, generics)?, tiles(kernel, schedule)?);
        elements::check_sparse(kernel, &elements, &tiles)?;
        let packed_axis = |(parameter, element): (&Parameter, &Option<ElementType>)| {
            parameter.tensor().filter(|_| element.is_some_and(ElementType::is_sparse))?.axes.last().copied()
        };
        let vectors = kernel.parameters.iter().zip(&elements).map(packed_axis).collect();
        Ok(Self {
            architectures: &[],
            name: name(kernel, schedule, generics),
            schedule: schedule.to_string(),
            generics: generics.to_vec(),
            flipped: schedule.target == Target::Gpu && elements::flips(kernel, schedule, &elements)?,
            elements,
            tiles,
            hints: schedule.hints.clone(),
            few: schedule.hints.few.as_ref().map(|name| kernel.axis_named(name)).transpose()?,
            plan: Plan::SERIAL,
            paths: vec![Path::Direct; count],
            vectors,
            shared_bytes: 0,
            maps: Vec::new(),
        })
    }

    pub fn is_for_gpu(&self) -> bool {
        self.plan.lowering != Lowering::Cpu
    }

    /// The axes along an accumulator's rows and its columns.
    pub fn plane(&self, kernel: &Kernel) -> [usize; 2] {
        let output = kernel.tiled(&kernel.frame);
        if self.flipped { [output[1], output[0]] } else { [output[0], output[1]] }
    }

    /// The threads that an axis is dealt out over. Unless the variant is flipped, that is how it lies in a tile.
    pub fn side(&self, kernel: &Kernel, axis: usize) -> Side {
        match self.flipped.then(|| self.plane(kernel)) {
            Some([rows, _]) if axis == rows => Side::Rows,
            Some([_, columns]) if axis == columns => Side::Columns,
            _ => kernel.axes[axis].side.unwrap_or(Side::Neither),
        }
    }

    /// How many of an axis's indices one thread holds.
    pub fn slots(&self, kernel: &Kernel, axis: usize) -> u32 {
        self.plan.layout.slots(self.side(kernel, axis), self.tiles[axis])
    }

    /// The indices that all threads' slots cover.
    pub(super) fn capacity(&self, kernel: &Kernel, axis: usize) -> u32 {
        self.plan.layout.capacity(self.side(kernel, axis), self.tiles[axis])
    }

    /// Threads in a block, with the producer's warpgroup if there is one.
    pub fn threads(&self) -> u32 {
        self.plan.layout.threads() + if self.plan.lowering == Lowering::Wgmma { 128 } else { 0 }
    }

    /// The registers that each thread starts with. A multiprocessor has 64 Ki, and hands them out in eights.
    pub fn registers(&self) -> u32 {
        let threads = self.threads().next_multiple_of(128) * self.hints.occupancy.unwrap_or(1);
        (65536 / threads / 8 * 8).min(self.hints.registers.unwrap_or(255))
    }

    /// Whether each block's part of a parameter starts at a 16-byte unit of its vector axis, as bulk copies need.
    pub fn starts_at_units(&self, kernel: &Kernel, parameter: usize) -> bool {
        self.vectors[parameter].is_none_or(|axis| {
            kernel.axes[axis].coverage != Coverage::Grid || (self.tiles[axis] * self.size(parameter)).is_multiple_of(16)
        })
    }

    pub(super) fn size(&self, parameter: usize) -> u32 {
        self.elements[parameter].map_or(0, ElementType::index_bytes)
    }

    /// The bytes of one tile of a tensor.
    pub(super) fn tile_bytes(&self, kernel: &Kernel, parameter: usize) -> u32 {
        let axes = kernel.tiled_axes_of(parameter);
        axes.iter().fold(self.size(parameter), |bytes, &axis| bytes.saturating_mul(self.tiles[axis])).min(1 << 24)
    }

    /// In a kernel with products, the axis along which a parameter moves in 16-byte units, if any.
    pub(super) fn vector_axis(&self, kernel: &Kernel, place: usize, tensor: &Tensor) -> Option<usize> {
        let axis = *tensor.axes.last()?;
        let across = kernel.axes[axis].side == Some(Side::Columns) && self.tiles[axis].is_multiple_of(8);
        let is_aligned = kernel.axes[axis].side.is_some() && !kernel.axes[axis].is_placed();
        (is_aligned && (kernel.products.takes(place) || across)).then_some(axis)
    }

    /// Sets shared memory aside, and returns its offset.
    pub(super) fn reserve(&mut self, bytes: u32) -> u32 {
        let offset = self.shared_bytes;
        self.shared_bytes = offset.saturating_add(bytes.next_multiple_of(16));
        offset
    }
}

fn tiles(kernel: &Kernel, schedule: &Schedule) -> Result<Vec<u32>> {
    let mut tiles = vec![None; kernel.axes.len()];
    for size in &schedule.sizes {
        let place = kernel.axis_named(&size.axis)?;
        let axis = &kernel.axes[place];
        if axis.side.is_none() || size.whole != (axis.coverage == Coverage::Whole) || tiles[place].is_some() {
            refuse!(size.axis, "every schedule must size the same axes once, and hold the same ones whole");
        }
        tiles[place] = Some(size.tile);
    }
    let tile = |(tile, axis): (Option<u32>, &crate::kernel::Axis)| match (tile, axis.side, axis.coverage) {
        (Some(tile), ..) => Ok(tile),
        (None, None, _) | (None, Some(Side::Rows), Coverage::Looped) => Ok(1),
        _ => refuse!(schedule.clause, "this schedule has no size for axis `{}`", axis.name),
    };
    tiles.into_iter().zip(&kernel.axes).map(tile).collect()
}

/// For example `linear_f16_f32_m128n256k64_c2`.
fn name(kernel: &Kernel, schedule: &Schedule, generics: &[ElementType]) -> String {
    let mut name = format!("{}_", kernel.function.sig.ident);
    let mut push = |text: std::fmt::Arguments| name.write_fmt(text).expect("a string takes any text");
    generics.iter().for_each(|element| push(format_args!("{}_", format!("{element:?}").to_lowercase())));
    schedule.sizes.iter().for_each(|size| push(format_args!("{}{}", size.axis.to_string().to_lowercase(), size.tile)));
    let hints = &schedule.hints;
    if let Some((rows, columns)) = hints.warps {
        push(format_args!("_w{rows}x{columns}"));
    }
    let prefetched = (!hints.prefetch.is_empty()).then_some(hints.prefetch.len() as u32);
    for (letter, hint) in [('o', hints.occupancy), ('s', hints.stages), ('c', hints.cluster), ('p', prefetched)] {
        hint.into_iter().for_each(|value| push(format_args!("_{letter}{value}")));
    }
    hints.registers.into_iter().for_each(|cap| push(format_args!("_r{cap}")));
    for (word, axis) in [("rows", &hints.rows), ("split", &hints.split), ("balance", &hints.balance)] {
        axis.iter().for_each(|axis| push(format_args!("_{word}_{}", axis.to_string().to_lowercase())));
    }
    hints.stream.iter().for_each(|tensor| push(format_args!("_stream_{tensor}")));
    hints.keep.iter().for_each(|tensor| push(format_args!("_keep_{tensor}")));
    name
}
