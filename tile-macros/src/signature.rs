//! A kernel's parameters, as its signature declares them.

use crate::element::ElementName;
use crate::refuse;
use quote::ToTokens;
use syn::{FnArg, GenericArgument, Ident, Pat, Path, PathArguments, Result, Type};

pub struct Parameter {
    pub name: Ident,
    pub kind: Kind,
}

pub enum Kind {
    Scalar(Box<Type>),
    Tensor(Tensor),
}

pub struct Tensor {
    pub access: Access,
    /// The path by which the author named the access.
    pub marker: Path,
    pub optional: bool,
    pub element: ElementName,
    /// Places in the kernel's list of axes, outermost first.
    pub axes: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    In,
    Weights,
    Out,
    InOut,
    Atomic,
    /// Of the axis with this place.
    Origin(usize),
    Length(usize),
}

impl Access {
    /// Whether each block owns a tile of the tensor.
    pub fn writes(self) -> bool {
        matches!(self, Self::Out | Self::InOut)
    }

    pub fn mutates(self) -> bool {
        self.writes() || self == Self::Atomic
    }

    /// Whether the body sees the tensor, and not only its effect on an axis.
    pub fn is_view(self) -> bool {
        !matches!(self, Self::Origin(_) | Self::Length(_))
    }
}

impl Parameter {
    /// Adds the axes that the argument names to `axes`, if they are new.
    pub fn new(argument: &FnArg, axes: &mut Vec<Ident>) -> Result<Self> {
        let FnArg::Typed(argument) = argument else { refuse!(argument, "a kernel takes no `self`") };
        let Pat::Ident(pattern) = &*argument.pat else { refuse!(argument.pat, "expected a plain name") };
        let kind = tensor(&argument.ty, axes)?.map_or_else(|| Kind::Scalar(argument.ty.clone()), Kind::Tensor);
        Ok(Self { name: pattern.ident.clone(), kind })
    }

    pub fn tensor(&self) -> Option<&Tensor> {
        match &self.kind {
            Kind::Tensor(tensor) => Some(tensor),
            Kind::Scalar(_) => None,
        }
    }
}

fn tensor(ty: &Type, axes: &mut Vec<Ident>) -> Result<Option<Tensor>> {
    let Type::Path(path) = ty else { return Ok(None) };
    let mut marker = path.path.clone();
    let Some(last) = marker.segments.last_mut() else { return Ok(None) };
    let (name, arguments) = (last.ident.to_string(), type_arguments(std::mem::take(&mut last.arguments)));
    if let ("Option", [inner]) = (name.as_str(), &arguments[..]) {
        return Ok(tensor(inner, axes)?.map(|tensor| Tensor { optional: true, ..tensor }));
    }
    if !["In", "Weights", "Out", "InOut", "Atomic", "Origin", "Length"].contains(&name.as_str()) {
        return Ok(None);
    }
    let [first, shape] = &arguments[..] else { refuse!(ty, "expected two arguments, as in `In<f32, (Row, C)>`") };
    let element: ElementName = match syn::parse2(first.to_token_stream()) {
        Ok(element) => element,
        Err(_) => refuse!(first, "expected a plain name"),
    };
    let integer = ElementName { name: Ident::new("i32", element.name.span()), sparse: false };
    let (access, element) = match name.as_str() {
        "In" => (Access::In, element),
        "Weights" => (Access::Weights, element),
        "Out" => (Access::Out, element),
        "InOut" => (Access::InOut, element),
        "Atomic" => (Access::Atomic, element),
        "Origin" => (Access::Origin(place(plain_name(first)?, axes)), integer),
        _ => (Access::Length(place(plain_name(first)?, axes)), integer),
    };
    let names = match shape {
        Type::Tuple(tuple) => tuple.elems.iter().map(plain_name).collect::<Result<_>>()?,
        _ => vec![plain_name(shape)?],
    };
    let axes: Vec<usize> = names.into_iter().map(|name| place(name, axes)).collect();
    if !(1..=5).contains(&axes.len()) || (1..axes.len()).any(|next| axes[..next].contains(&axes[next])) {
        refuse!(shape, "a tensor has one to five different axes");
    }
    Ok(Some(Tensor { access, marker, optional: false, element, axes }))
}

fn type_arguments(arguments: PathArguments) -> Vec<Type> {
    let PathArguments::AngleBracketed(arguments) = arguments else { return Vec::new() };
    let as_type = |argument| if let GenericArgument::Type(ty) = argument { Some(ty) } else { None };
    arguments.args.into_iter().filter_map(as_type).collect()
}

fn plain_name(ty: &Type) -> Result<Ident> {
    match ty {
        Type::Path(path) => path.path.require_ident().cloned(),
        _ => refuse!(ty, "expected a plain name"),
    }
}

fn place(name: Ident, axes: &mut Vec<Ident>) -> usize {
    axes.iter().position(|axis| *axis == name).unwrap_or_else(|| {
        axes.push(name);
        axes.len() - 1
    })
}
