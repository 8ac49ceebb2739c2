//! The element types that a kernel is compiled for.

use crate::attribute::Attribute;
use crate::kernel::Kernel;
use crate::refuse;
use crate::signature::Parameter;
use syn::{Ident, Result};

/// Mirrors `tile_dsl::ElementType`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    F16,
    Bf16,
    F32,
    I32,
}

impl Element {
    fn named(name: &Ident) -> Result<Self> {
        match [Self::F16, Self::Bf16, Self::F32, Self::I32].into_iter().find(|element| name == &element.name()) {
            Some(element) => Ok(element),
            None => refuse!(name, "an element is `f16`, `bf16`, `f32`, `i32` or a generic parameter"),
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn size(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
        }
    }
}

/// Each set of types to put for the generic parameters.
pub fn combinations(kernel: &Kernel, attribute: &Attribute) -> Result<Vec<Vec<Element>>> {
    let generics = &kernel.function.sig.generics;
    let count = generics.type_params().count();
    if count != generics.params.len() {
        refuse!(generics, "a kernel is generic only over element types");
    }
    let combination = |names: &Vec<Ident>| match names.len() == count {
        true => names.iter().map(Element::named).collect(),
        false => refuse!(names[0], "expected a type for each of the kernel's {count} generic parameters"),
    };
    match (count, &attribute.types[..]) {
        (0, []) => Ok(vec![vec![]]),
        (1, []) if kernel.uses_tensor_cores() => Ok(vec![vec![Element::F16], vec![Element::Bf16]]),
        (1, []) => Ok(vec![vec![Element::F16], vec![Element::Bf16], vec![Element::F32]]),
        (_, []) => refuse!(generics, "list the types to compile, as in `types((f16, f32), (bf16, f32))`"),
        (_, listed) => listed.iter().map(combination).collect(),
    }
}

pub fn of_parameters(kernel: &Kernel, generics: &[Element]) -> Result<Vec<Option<Element>>> {
    let resolve = |name: &Ident| {
        let generic = kernel.function.sig.generics.type_params().position(|generic| generic.ident == *name);
        generic.map_or_else(|| Element::named(name), |place| Ok(generics[place]))
    };
    let element = |parameter: &Parameter| parameter.tensor().map(|tensor| resolve(&tensor.element)).transpose();
    let elements: Vec<_> = kernel.parameters.iter().map(element).collect::<Result<_>>()?;
    for factors in &kernel.products {
        if let &[left, right] = &factors[..]
            && let (Some(a), Some(b)) = (elements[left], elements[right])
            && a != b
        {
            let [left, right] = [left, right].map(|place| &kernel.parameters[place].name);
            refuse!(
                right,
                "a product's sides hold one type, but `{left}` holds `{}` and `{right}` holds `{}`",
                a.name(),
                b.name()
            );
        }
    }
    Ok(elements)
}
