//! The element types that a kernel is compiled for, and which of them its products can take.

use crate::attribute::Group;
use crate::element::{Element, ElementName};
use crate::kernel::{Coverage, Kernel};
use crate::refuse;
use crate::signature::Parameter;
use syn::Result;

/// Each set of types to put for the generic parameters.
pub fn combinations(kernel: &Kernel, group: &Group) -> Result<Vec<Vec<Element>>> {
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
        (1, []) if kernel.uses_tensor_cores() => Ok(vec![vec![Element::F16], vec![Element::Bf16]]),
        (1, []) => Ok(vec![vec![Element::F16], vec![Element::Bf16], vec![Element::F32]]),
        (_, []) => refuse!(generics, "list the types to compile, as in `types((f16, f32), (bf16, f32))`"),
        (_, listed) => listed.iter().map(combination).collect(),
    }
}

pub fn of_parameters(kernel: &Kernel, generics: &[Element]) -> Result<Vec<Option<Element>>> {
    let resolve = |element: &ElementName| {
        let generic = kernel.function.sig.generics.type_params().position(|generic| generic.ident == element.name);
        element.resolve(generic.map(|place| generics[place]))
    };
    let element = |parameter: &Parameter| parameter.tensor().map(|tensor| resolve(&tensor.element)).transpose();
    let elements: Vec<_> = kernel.parameters.iter().map(element).collect::<Result<_>>()?;
    for ([left, right], [a, b]) in pairs(kernel, &elements) {
        let same = a.dense() == b.dense() && !(a.is_sparse() && b.is_sparse());
        if !same && (a.size() + b.size() != 3 || a.is_sparse() || b.is_sparse()) {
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

/// A sparse tensor is an input whose rows are summed along, in whole groups, in products with another view.
pub fn check_sparse(kernel: &Kernel, elements: &[Option<Element>], tiles: &[u32]) -> Result<()> {
    for (place, tensor) in kernel.tensors().filter(|&(place, _)| elements[place].is_some_and(Element::is_sparse)) {
        let (name, summed) = (&kernel.parameters[place].name, tensor.axes[tensor.axes.len() - 1]);
        let has_it = |&factor: &usize| kernel.parameters[factor].tensor().is_some_and(|it| it.axes.contains(&summed));
        let mut products = kernel.products.iter().filter(|factors| factors.contains(&place)).peekable();
        if tensor.access.mutates()
            || products.peek().is_none()
            || !products.all(|factors| factors.len() == 2 && factors.iter().all(has_it))
        {
            refuse!(name, "a sparse tensor can only be multiplied by another view, summing along its last axis");
        }
        if tiles[summed] != 128 || kernel.axes[summed].cut {
            refuse!(name, "a sparse tensor's last axis has tiles of 128, and runs to its end");
        }
    }
    Ok(())
}

/// Whether the first output's columns must lie along the tensor cores' rows, which alone can be widened or sparse.
pub fn flips(kernel: &Kernel, elements: &[Option<Element>]) -> Result<bool> {
    let narrow_sides: Vec<usize> = pairs(kernel, elements)
        .filter(|(_, [a, b])| a.size() != b.size())
        .map(|([left, right], [a, b])| if a.size() < b.size() { left } else { right })
        .collect();
    let Some(&place) = narrow_sides.first() else { return Ok(false) };
    let output = kernel.tiled(kernel.first_output());
    let flipped = kernel.parameters[place].tensor().is_some_and(|tensor| !tensor.axes.contains(&output[0]));
    if flipped && (kernel.axes[output[1]].coverage != Coverage::Grid || kernel.products.iter().any(|it| it.len() < 2)) {
        refuse!(
            kernel.parameters[place].name,
            "with this narrow or sparse side, every product is of two views, \
             and both axes of the result are in the grid"
        );
    }
    Ok(flipped)
}

/// The places and the types of the sides of each product of two views.
fn pairs(kernel: &Kernel, elements: &[Option<Element>]) -> impl Iterator<Item = ([usize; 2], [Element; 2])> {
    kernel.products.iter().filter_map(|factors| {
        let [left, right] = factors[..].try_into().ok()?;
        Some(([left, right], [elements[left]?, elements[right]?]))
    })
}
