//! The element types that a kernel is compiled for, and which of them its products can take.

use crate::attribute::{Group, Schedule};
use crate::element::ElementName;
use crate::kernel::Kernel;
use crate::refuse;
use crate::signature::Parameter;
use syn::Result;
use tile_plan::ElementType;
use tile_plan::plan::{Coverage, Indexing};

/// Each set of types to put for the generic parameters.
pub fn combinations(kernel: &Kernel, group: &Group) -> Result<Vec<Vec<ElementType>>> {
    let generics = &kernel.function.sig.generics;
    let count = generics.type_params().count();
    if count != generics.params.len() {
        refuse!(generics, "a kernel is generic only over element types");
    }
    let combination = |names: &Vec<ElementName>| match names.len() == count {
        true => names.iter().map(|name| name.resolve(None)).collect(),
        false => refuse!(names[0].name, "expected a type for each of the kernel's {count} generic parameters"),
    };
    match (count, &group.types[..]) {
        (0, []) => Ok(vec![vec![]]),
        (1, []) if kernel.products.exist() => Ok(vec![vec![ElementType::F16], vec![ElementType::Bf16]]),
        (1, []) => Ok(vec![vec![ElementType::F16], vec![ElementType::Bf16], vec![ElementType::F32]]),
        (_, []) => refuse!(generics, "list the types to compile, as in `types((f16, f32), (bf16, f32))`"),
        (_, listed) => listed.iter().map(combination).collect(),
    }
}

pub fn of_parameters(kernel: &Kernel, generics: &[ElementType]) -> Result<Vec<Option<ElementType>>> {
    let resolve =
        |element: &ElementName| element.resolve(kernel.generic_named(&element.name).map(|place| generics[place]));
    let element = |parameter: &Parameter| parameter.tensor().map(|tensor| resolve(&tensor.element)).transpose();
    let elements: Vec<_> = kernel.parameters.iter().map(element).collect::<Result<_>>()?;
    for ([left, right], [a, b]) in pairs(kernel, &elements) {
        let same = a.dense() == b.dense() && (a.is_dense() || b.is_dense());
        if !same && (a.index_bytes() + b.index_bytes() != 3 || !a.is_dense() || !b.is_dense()) {
            let [left, right] = [left, right].map(|place| &kernel.parameters[place].name);
            refuse!(right, "a product cannot multiply `{left}`, which holds `{a}`, by `{right}`, which holds `{b}`");
        }
        let axes = |place: usize| kernel.parameters[place].tensor().map_or(&[][..], |tensor| &tensor.axes);
        for (place, element, other) in [(left, a, right), (right, b, left)] {
            if element.dense().size() == 1 && !axes(place).last().is_some_and(|axis| axes(other).contains(axis)) {
                refuse!(kernel.parameters[place].name, "an 8-bit side of a product must have the summed axis last");
            }
        }
    }
    Ok(elements)
}

/// A sparse or packed tensor is an input whose rows a product sums along, in whole blocks and with another view. Only
/// a packed one has other uses.
pub fn check_forms(kernel: &Kernel, elements: &[Option<ElementType>], tiles: &[u32]) -> Result<()> {
    for (place, tensor) in kernel.tensors() {
        let Some(element) = elements[place].filter(|element| !element.is_dense()) else { continue };
        let (name, summed) = (&kernel.parameters[place].name, tensor.axes[tensor.axes.len() - 1]);
        let (form, axis) = (if element.is_sparse() { "sparse" } else { "packed" }, &kernel.axes[summed]);
        let has_it = |&factor: &usize| kernel.parameters[factor].tensor().is_some_and(|it| it.axes.contains(&summed));
        let mut products = kernel.products.factors.iter().filter(|factors| factors.contains(&place));
        let is_operand = kernel.products.takes(place);
        if element.is_packed() && (tensor.access.mutates() || axis.side.is_none() || axis.is_placed()) {
            refuse!(name, "a packed tensor is an input, whose last axis has a tile size and no segments");
        }
        if element.is_sparse() && (tensor.access.mutates() || !is_operand)
            || !products.all(|factors| factors.len() == 2 && factors.iter().all(has_it))
        {
            refuse!(name, "a {form} tensor can only be multiplied by another view, summing along its last axis");
        }
        if kernel.indexing(tensor) != Indexing::Linear {
            refuse!(name, "a {form} tensor has neither pages nor groups");
        }
        if is_operand && (tiles[summed] != 128 || axis.cut) {
            refuse!(name, "a {form} tensor's last axis has tiles of 128, and runs to its end");
        }
    }
    Ok(())
}

/// Whether the first output's columns lie along the tensor cores' rows: if the schedule says so, or if they belong to a
/// narrow, sparse or packed side, which the tensor cores take only there.
pub fn flips(kernel: &Kernel, schedule: &Schedule, elements: &[Option<ElementType>]) -> Result<bool> {
    let output = kernel.plane().map_or_else(Vec::new, Vec::from);
    let mut narrow_sides = pairs(kernel, elements)
        .filter(|(_, [a, b])| a.index_bytes() != b.index_bytes())
        .map(|([left, right], [a, b])| if a.index_bytes() < b.index_bytes() { left } else { right });
    let (cause, flipped) = match (&schedule.hints.rows, narrow_sides.next()) {
        (Some(name), _) if !kernel.products.exist() || !output.contains(&kernel.axis_named(name)?) => {
            refuse!(name, "`rows` names one of the two axes of a product's result")
        }
        (Some(name), _) => (name, kernel.axis_named(name)? == output[1]),
        (None, Some(place)) => (&kernel.parameters[place].name, !kernel.tiled_axes_of(place).contains(&output[0])),
        (None, None) => return Ok(false),
    };
    if flipped && (kernel.axes[output[1]].coverage != Coverage::Grid || kernel.products.take_a_tile()) {
        refuse!(
            cause,
            "with `rows`, or a narrow, sparse or packed side, every product is of two views, \
             and both axes of the result are in the grid"
        );
    }
    Ok(flipped)
}

/// The places and the types of the sides of each product of two views.
fn pairs(kernel: &Kernel, elements: &[Option<ElementType>]) -> impl Iterator<Item = ([usize; 2], [ElementType; 2])> {
    kernel.products.factors.iter().filter_map(|factors| {
        let [left, right] = factors[..].try_into().ok()?;
        Some(([left, right], [elements[left]?, elements[right]?]))
    })
}
