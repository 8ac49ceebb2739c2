//! A kernel's parameters, as its signature declares them.

use crate::element::{ElementName, Form};
use crate::refuse;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, GenericArgument, Ident, LitInt, Pat, Path, PathArguments, Result, Type};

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
    Scatter,
    /// These bound or place the axis with this place.
    Origin(usize),
    Length(usize),
    Segments(usize),
    /// With the size of a page.
    Pages(usize, u32),
    Pick(usize),
}

const ACCESSES: [&str; 11] =
    ["In", "Weights", "Out", "InOut", "Atomic", "Scatter", "Origin", "Length", "Segments", "Pages", "Pick"];

impl Access {
    /// Whether each block owns a tile of the tensor.
    pub fn writes(self) -> bool {
        matches!(self, Self::Out | Self::InOut)
    }

    pub fn mutates(self) -> bool {
        self.writes() || matches!(self, Self::Atomic | Self::Scatter)
    }

    pub fn is_input(self) -> bool {
        matches!(self, Self::In | Self::Weights)
    }

    /// Whether the body sees the tensor, and not only its effect on an axis.
    pub fn is_view(self) -> bool {
        self.axis().is_none()
    }

    /// The axis that the tensor bounds or places.
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::Origin(axis)
            | Self::Length(axis)
            | Self::Segments(axis)
            | Self::Pages(axis, _)
            | Self::Pick(axis) => Some(axis),
            _ => None,
        }
    }
}

impl Tensor {
    /// The DSL's type of the name that the author spelt.
    pub fn meant(&self) -> TokenStream {
        let name = self.marker.segments.last().map(|last| format_ident!("{}", last.ident.to_string()));
        quote!(::tile_dsl::#name)
    }

    /// Such a table has one more axis than its author names: the last, along which it lists pages.
    pub fn is_table_of_pages(&self) -> bool {
        matches!(self.access, Access::Pages(..))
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
    let (name, mut arguments) = (last.ident.to_string(), arguments(std::mem::take(&mut last.arguments)));
    if let ("Option", [GenericArgument::Type(inner)]) = (name.as_str(), &arguments[..]) {
        return Ok(tensor(inner, axes)?.map(|tensor| Tensor { optional: true, ..tensor }));
    }
    // An author's own scalar may have one of these names.
    if !ACCESSES.contains(&name.as_str()) || arguments.is_empty() {
        return Ok(None);
    }
    let page = if name == "Pages" { page_size(ty, arguments.pop())? } else { 0 };
    let [GenericArgument::Type(first), GenericArgument::Type(shape)] = &arguments[..] else {
        refuse!(ty, "expected two arguments, as in `In<f32, (Row, C)>`")
    };
    let element: ElementName = match syn::parse2(first.to_token_stream()) {
        Ok(element) => element,
        Err(_) => refuse!(first, "expected a plain name"),
    };
    let integer = ElementName { name: Ident::new("i32", element.name.span()), form: Form::Dense };
    let (access, element) = match name.as_str() {
        "In" => (Access::In, element),
        "Weights" => (Access::Weights, element),
        "Out" => (Access::Out, element),
        "InOut" => (Access::InOut, element),
        "Atomic" => (Access::Atomic, element),
        "Scatter" => (Access::Scatter, element),
        "Origin" => (Access::Origin(place(plain_name(first)?, axes)), integer),
        "Length" => (Access::Length(place(plain_name(first)?, axes)), integer),
        "Segments" => (Access::Segments(place(plain_name(first)?, axes)), integer),
        "Pages" => (Access::Pages(place(plain_name(first)?, axes), page), integer),
        _ => (Access::Pick(place(plain_name(first)?, axes)), integer),
    };
    let mut names: Vec<Ident> = match shape {
        Type::Tuple(tuple) => tuple.elems.iter().map(plain_name).collect::<Result<_>>()?,
        _ => vec![plain_name(shape)?],
    };
    match access {
        Access::Pages(axis, _) => names.push(format_ident!("PagesOf{}", axes[axis])),
        Access::Segments(_) if names.len() != 1 => refuse!(shape, "segments are numbered by one axis"),
        _ => {}
    }
    let axes: Vec<usize> = names.into_iter().map(|name| place(name, axes)).collect();
    if !(1..=5).contains(&axes.len()) || (1..axes.len()).any(|next| axes[..next].contains(&axes[next])) {
        refuse!(shape, "a tensor has one to five different axes");
    }
    Ok(Some(Tensor { access, marker, optional: false, element, axes }))
}

fn arguments(arguments: PathArguments) -> Vec<GenericArgument> {
    let PathArguments::AngleBracketed(arguments) = arguments else { return Vec::new() };
    arguments.args.into_iter().collect()
}

fn page_size(ty: &Type, argument: Option<GenericArgument>) -> Result<u32> {
    match syn::parse2::<LitInt>(argument.to_token_stream()).and_then(|size| size.base10_parse::<u16>()) {
        Ok(size) if size.is_power_of_two() => Ok(size.into()),
        _ => refuse!(ty, "expected a page's size, a power of two up to 32768, as in `Pages<S, B, 16>`"),
    }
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
