//! A kernel's plan for one target, one set of element types and one schedule.

use super::{Pipeline, Ring, elements};
use crate::attribute::{Hints, Schedule, Target};
use crate::element::Element;
use crate::kernel::{Coverage, Kernel, Side};
use crate::refuse;
use crate::signature::Parameter;
use std::fmt::Write;
use syn::{Ident, Result};

/// The GPUs that a variant is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Architectures {
    Hopper,
    Sm80,
    Both,
}

pub struct Variant {
    pub target: Target,
    pub architectures: Architectures,
    /// The GPU entry's name.
    pub name: String,
    /// The clause that makes this schedule alone.
    pub schedule: String,
    /// Each generic parameter's type.
    pub generics: Vec<Element>,
    /// Each parameter's element type.
    pub elements: Vec<Option<Element>>,
    /// Each axis's tile size.
    pub tiles: Vec<u32>,
    /// Whether the first output's two axes have swapped sides.
    pub flipped: bool,
    pub hints: Hints,
    pub layout: Layout,
    /// Each parameter's path, and the axis along which it moves in vectors.
    pub paths: Vec<Path>,
    pub vectors: Vec<Option<usize>>,
    /// The offsets of a reduction's partial results and totals.
    pub scratch: (u32, u32),
    pub shared_bytes: u32,
    pub pipeline: Option<Pipeline>,
}

/// Mirrors the fields of `tile_dsl::lowering::Plan`.
#[derive(Clone, Copy)]
pub struct Layout {
    pub run: u32,
    pub column_lanes: u32,
    pub column_warps: u32,
    pub row_warps: u32,
}

/// Mirrors `tile_dsl::lowering::Path`.
#[derive(Clone, Copy, PartialEq)]
pub enum Path {
    Direct,
    Staged { offset: u32 },
    Transposed { offset: u32 },
    Streamed { map: u32, multicast: bool },
    Resident { map: u32, offset: u32, slot: u32 },
    Posted { map: u32 },
    Buffered(Ring),
}

impl Variant {
    /// A variant for one thread, which is all that the CPU needs.
    pub(super) fn new(kernel: &Kernel, schedule: &Schedule, generics: &[Element]) -> Result<Self> {
        let count = kernel.parameters.len();
        let known = |name: &Ident| {
            kernel.parameters.iter().any(|parameter| parameter.name == *name && parameter.tensor().is_some())
        };
        let Hints { prefetch, stream, keep, .. } = &schedule.hints;
        if let Some(unknown) = prefetch.iter().chain(stream).chain(keep).find(|name| !known(name)) {
            refuse!(unknown, "the kernel has no such tensor");
        }
        if let Some(both) = keep.iter().find(|name| stream.contains(name)) {
            refuse!(both, "a tensor is either streamed or kept");
        }
        let (elements, tiles) = (elements::of_parameters(kernel, generics)?, tiles(kernel, schedule)?);
        elements::check_sparse(kernel, &elements, &tiles)?;
        let packed_axis = |(parameter, element): (&Parameter, &Option<Element>)| {
            parameter.tensor().filter(|_| element.is_some_and(Element::is_sparse))?.axes.last().copied()
        };
        let vectors = kernel.parameters.iter().zip(&elements).map(packed_axis).collect();
        Ok(Self {
            target: schedule.target,
            architectures: Architectures::Both,
            name: name(kernel, schedule, generics),
            schedule: schedule.to_string(),
            generics: generics.to_vec(),
            flipped: schedule.target == Target::Gpu && elements::flips(kernel, &elements)?,
            elements,
            tiles,
            hints: schedule.hints.clone(),
            layout: Layout { run: 1, column_lanes: 1, column_warps: 1, row_warps: 1 },
            paths: vec![Path::Direct; count],
            vectors,
            scratch: (0, 0),
            shared_bytes: 0,
            pipeline: None,
        })
    }

    /// The axes along an accumulator's rows and its columns.
    pub fn plane(&self, kernel: &Kernel) -> [usize; 2] {
        let output = kernel.tiled(kernel.first_output());
        if self.flipped { [output[1], output[0]] } else { [output[0], output[1]] }
    }

    /// The threads that an axis is dealt out over. Unless the variant is flipped, that is how it lies in a tile.
    pub fn side(&self, kernel: &Kernel, axis: usize) -> Option<Side> {
        match self.flipped.then(|| self.plane(kernel)) {
            Some([rows, _]) if axis == rows => Some(Side::Rows),
            Some([_, columns]) if axis == columns => Some(Side::Columns),
            _ => kernel.axes[axis].side,
        }
    }

    /// How many threads share out an axis on this side.
    fn threads_along(&self, side: Side) -> u32 {
        match (self.target, side) {
            (Target::Cpu, _) => 1,
            (Target::Gpu, Side::Rows) => 32 / self.layout.column_lanes * self.layout.row_warps,
            (Target::Gpu, Side::Columns) => self.layout.column_lanes * self.layout.column_warps,
        }
    }

    /// How many of an axis's indices one thread holds.
    pub fn slots(&self, kernel: &Kernel, axis: usize) -> u32 {
        let Some(side) = self.side(kernel, axis) else { return 1 };
        let run = if side == Side::Columns { self.layout.run } else { 1 };
        self.tiles[axis].div_ceil(self.threads_along(side) * run) * run
    }

    /// The indices that all threads' slots cover.
    pub(super) fn capacity(&self, kernel: &Kernel, axis: usize) -> u32 {
        self.slots(kernel, axis) * self.side(kernel, axis).map_or(1, |side| self.threads_along(side))
    }

    /// Threads in a block, with the copying warpgroup if there is one.
    pub fn threads(&self) -> u32 {
        32 * self.layout.row_warps * self.layout.column_warps + if self.pipeline.is_some() { 128 } else { 0 }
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
        self.elements[parameter].map_or(0, Element::size)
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
        let Some(place) = kernel.axes.iter().position(|axis| axis.name == size.axis) else {
            refuse!(size.axis, "no parameter has this axis");
        };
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
fn name(kernel: &Kernel, schedule: &Schedule, generics: &[Element]) -> String {
    let mut name = format!("{}_", kernel.function.sig.ident);
    let mut push = |text: std::fmt::Arguments| name.write_fmt(text).expect("a string takes any text");
    generics.iter().for_each(|element| push(format_args!("{}_", element.label())));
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
    hints.stream.iter().for_each(|tensor| push(format_args!("_stream_{tensor}")));
    hints.keep.iter().for_each(|tensor| push(format_args!("_keep_{tensor}")));
    name
}
