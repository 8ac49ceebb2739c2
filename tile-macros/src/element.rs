//! Element types, as an author names them.

use crate::refuse;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Ident, Result, Token};
use tile_plan::ElementType;

/// A built-in type or a generic parameter, alone or in `Sparse<..>` or `Packed<..>`.
pub struct ElementName {
    pub name: Ident,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Dense,
    Sparse,
    Packed,
}

impl Parse for ElementName {
    fn parse(input: ParseStream) -> Result<Self> {
        let name: Ident = input.parse()?;
        let Some(form) = [Form::Sparse, Form::Packed].into_iter().find(|form| name == format!("{form:?}")) else {
            return Ok(Self { name, form: Form::Dense });
        };
        let (_, name, _): (Token![<], Ident, Token![>]) = (input.parse()?, input.parse()?, input.parse()?);
        Ok(Self { name, form })
    }
}

impl ElementName {
    pub fn of(element: ElementType) -> Self {
        let form = match element {
            _ if element.is_sparse() => Form::Sparse,
            _ if element.is_packed() => Form::Packed,
            _ => Form::Dense,
        };
        Self { name: format_ident!("{}", element.dense().to_string()), form }
    }

    /// `generic` is the type of the generic parameter that has this name, if one does.
    pub fn resolve(&self, generic: Option<ElementType>) -> Result<ElementType> {
        use ElementType::*;
        let named = [F16, Bf16, F32, I32, I8, E4m3].into_iter().find(|element| self.name == element.to_string());
        match (generic.or(named), self.form) {
            (Some(element), Form::Dense) => Ok(element),
            (Some(F16), Form::Sparse) => Ok(SparseF16),
            (Some(Bf16), Form::Sparse) => Ok(SparseBf16),
            (Some(F16), Form::Packed) => Ok(PackedF16),
            (Some(Bf16), Form::Packed) => Ok(PackedBf16),
            (Some(_), Form::Sparse) => refuse!(self.name, "only `f16` and `bf16` can be sparse"),
            (Some(_), Form::Packed) => refuse!(self.name, "packed codes stand for `f16` or `bf16`"),
            (None, _) => {
                refuse!(self.name, "an element is `f16`, `bf16`, `f32`, `i32`, `i8`, `e4m3` or a generic parameter")
            }
        }
    }
}

/// A built-in type by its full path, which needs no import and which no alias can change.
impl ToTokens for ElementName {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let name = &self.name;
        let module = match name.to_string().as_str() {
            "f16" | "bf16" | "e4m3" => quote!(::tile_dsl::),
            "f32" | "i32" | "i8" => quote!(::core::primitive::),
            _ => quote!(),
        };
        tokens.extend(match self.form {
            Form::Dense => quote!(#module #name),
            Form::Sparse => quote!(::tile_dsl::Sparse<#module #name>),
            Form::Packed => quote!(::tile_dsl::Packed<#module #name>),
        });
    }
}
