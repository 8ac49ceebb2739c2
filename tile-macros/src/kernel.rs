//! What holds for all of a kernel's variants: how blocks cover each axis, and which way it lies in a tile.

use crate::attribute::Attribute;
use crate::refuse;
use crate::signature::{Access, Parameter, Tensor};
use crate::usage::Usage;
use syn::{Ident, ItemFn, Result, ReturnType};

/// The length of `tile_dsl::lowering::Place`.
const MAX_AXES: usize = 8;

pub struct Kernel {
    pub function: ItemFn,
    pub parameters: Vec<Parameter>,
    pub axes: Vec<Axis>,
    /// The parameters that each product takes as views. Empty unless the kernel runs on the tensor cores.
    pub products: Vec<Vec<usize>>,
}

pub struct Axis {
    pub name: Ident,
    pub coverage: Coverage,
    /// `None` for an untiled grid axis, which only offsets the tensors.
    pub side: Option<Side>,
    /// Whether its live indices may end before the tensors do.
    pub cut: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    Grid,
    Looped,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Rows,
    Columns,
}

impl Kernel {
    pub fn new(function: ItemFn, attribute: &Attribute) -> Result<Self> {
        let signature = &function.sig;
        if !matches!(signature.output, ReturnType::Default) {
            refuse!(signature.output, "a kernel returns nothing; give it an `Out` parameter");
        }
        let mut names = Vec::new();
        let parameters: Vec<_> =
            signature.inputs.iter().map(|input| Parameter::new(input, &mut names)).collect::<Result<_>>()?;
        if names.len() > MAX_AXES {
            refuse!(names[MAX_AXES], "a kernel has at most {MAX_AXES} axes");
        }
        let Some(schedule) = attribute.groups[0].schedules.first() else {
            refuse!(signature.ident, "give the tile sizes, as in `#[kernel(tile(Row = 4, C = 256))]`");
        };
        let usage = Usage::of(&function.block);
        let has = |test: &dyn Fn(&Tensor) -> bool| parameters.iter().filter_map(Parameter::tensor).any(test);
        let axis = |(place, name): (usize, Ident)| {
            let size = schedule.sizes.iter().find(|size| size.axis == name);
            let in_output = has(&|tensor| tensor.access.writes() && tensor.axes.contains(&place))
                || first_output(&parameters).is_some_and(|tensor| tensor.axes.contains(&place));
            let coverage = match size {
                Some(size) if size.whole => Coverage::Whole,
                _ if in_output && !usage.looped.contains(&name) => Coverage::Grid,
                _ => Coverage::Looped,
            };
            let side =
                if size.is_some() { Some(Side::Columns) } else { (coverage == Coverage::Looped).then_some(Side::Rows) };
            let cut = usage.cut.contains(&name) || has(&|tensor| tensor.access == Access::Length(place));
            Axis { name, coverage, side, cut }
        };
        let axes = names.into_iter().enumerate().map(axis).collect();
        let named = |name: &Ident| {
            parameters.iter().position(|parameter| parameter.name == *name && parameter.tensor().is_some())
        };
        let products = usage.products.iter().map(|factors| factors.iter().filter_map(named).collect()).collect();
        let mut kernel = Self { function, parameters, axes, products };
        kernel.check()?;
        kernel.pick_rows()?;
        Ok(kernel)
    }

    /// The tensor parameters, with their places.
    pub fn tensors(&self) -> impl Iterator<Item = (usize, &Tensor)> {
        self.parameters.iter().enumerate().filter_map(|(place, parameter)| Some((place, parameter.tensor()?)))
    }

    /// A tensor's tiled axes, outermost first.
    pub fn tiled(&self, tensor: &Tensor) -> Vec<usize> {
        tensor.axes.iter().copied().filter(|&axis| self.axes[axis].side.is_some()).collect()
    }

    /// A tensor's untiled axes, innermost first.
    pub fn untiled(&self, tensor: &Tensor) -> Vec<usize> {
        tensor.axes.iter().rev().copied().filter(|&axis| self.axes[axis].side.is_none()).collect()
    }

    pub fn is_looped(&self, tensor: &Tensor) -> bool {
        tensor.axes.iter().any(|&axis| self.axes[axis].coverage == Coverage::Looped)
    }

    pub fn first_output(&self) -> &Tensor {
        first_output(&self.parameters).expect("checked on creation")
    }

    /// The grid's axes, the fastest first: the tiled ones, then the others, each as the first output has them.
    pub fn grid(&self) -> Vec<usize> {
        let output = self.first_output();
        let axes = self.tiled(output).into_iter().rev().chain(self.untiled(output));
        axes.filter(|&axis| self.axes[axis].coverage == Coverage::Grid).collect()
    }

    /// Whether a product takes this parameter as a view.
    pub fn is_operand(&self, place: usize) -> bool {
        self.products.iter().flatten().any(|&factor| factor == place)
    }

    pub fn uses_tensor_cores(&self) -> bool {
        !self.products.is_empty()
    }

    /// The rules that make a block the only owner of what it writes, and every axis's length known.
    fn check(&self) -> Result<()> {
        if first_output(&self.parameters).is_none_or(|tensor| self.uses_tensor_cores() && !tensor.access.writes()) {
            refuse!(self.function.sig.ident, "a kernel needs an `Out` or `InOut` parameter");
        }
        for (place, axis) in self.axes.iter().enumerate() {
            let lacks = |tensor: &Tensor| tensor.access.writes() && !tensor.axes.contains(&place);
            if let Some((output, _)) =
                self.tensors().find(|(_, tensor)| axis.coverage == Coverage::Grid && lacks(tensor))
            {
                refuse!(
                    self.parameters[output].name,
                    "this output lacks grid axis `{}`, so blocks would race to write it",
                    axis.name
                );
            }
            if !self.tensors().any(|(_, tensor)| tensor.axes.contains(&place)) {
                refuse!(axis.name, "no tensor has this axis");
            }
        }
        for (place, tensor) in self.tensors() {
            let (name, tiled) = (&self.parameters[place].name, self.tiled(tensor).len());
            match tensor.access {
                Access::Origin(axis) if self.axes[axis].coverage == Coverage::Looped => {
                    refuse!(name, "a looped axis starts at 0")
                }
                Access::Origin(_) | Access::Length(_) if tiled > 0 => {
                    refuse!(name, "this tensor may only have untiled grid axes")
                }
                _ if tiled > 2 => refuse!(name, "at most two of a tensor's axes may be tiled or looped"),
                _ => {}
            }
        }
        Ok(())
    }

    /// An axis lies across a tile, unless it comes first in a matrix that is loaded or stored.
    fn pick_rows(&mut self) -> Result<()> {
        let mut matrices: Vec<Vec<usize>> = if self.uses_tensor_cores() {
            let output = self.tiled(self.first_output());
            if output.len() != 2 || self.axes[output[0]].coverage != Coverage::Grid {
                refuse!(
                    self.function.sig.ident,
                    "a kernel with products needs a first output with two tiled axes, the first in the grid"
                );
            }
            vec![output]
        } else {
            self.tensors().map(|(_, tensor)| self.tiled(tensor)).filter(|axes| axes.len() == 2).collect()
        };
        // A matrix with an unsized axis is often only indexed along it, so the others choose first.
        matrices.sort_by_key(|axes| axes.iter().any(|&axis| self.axes[axis].side == Some(Side::Rows)));
        let mut columns = Vec::new();
        for axes in matrices {
            let transposed = columns.contains(&axes[0]) || self.axes[axes[1]].side == Some(Side::Rows);
            let (row, column) = if transposed { (axes[1], axes[0]) } else { (axes[0], axes[1]) };
            if !columns.contains(&row) {
                self.axes[row].side = Some(Side::Rows);
            }
            columns.push(column);
        }
        Ok(())
    }
}

/// The tensor that orders the grid. The first input stands in for it in a kernel that only adds atomically.
fn first_output(parameters: &[Parameter]) -> Option<&Tensor> {
    let first =
        |test: fn(Access) -> bool| parameters.iter().filter_map(Parameter::tensor).find(|each| test(each.access));
    first(Access::writes).or_else(|| first(Access::mutates).and(first(|access| access.is_view() && !access.mutates())))
}
