//! Element types, as an author names them.

use crate::refuse;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Ident, Result, Token};
use tile_plan::ElementType;

/// A built-in type or a generic parameter, alone or in `Sparse<..>`.
pub struct ElementName {
    pub name: Ident,
    pub sparse: bool,
}

impl Parse for ElementName {
    fn parse(input: ParseStream) -> Result<Self> {
        let name: Ident = input.parse()?;
        if name != "Sparse" {
            return Ok(Self { name, sparse: false });
        }
        let (_, name, _): (Token![<], Ident, Token![>]) = (input.parse()?, input.parse()?, input.parse()?);
        Ok(Self { name, sparse: true })
    }
}

impl ElementName {
    pub fn of(element: ElementType) -> Self {
        Self { name: format_ident!("{}", element.dense().to_string()), sparse: element.is_sparse() }
    }

    /// `generic` is the type of the generic parameter that has this name, if one does.
    pub fn resolve(&self, generic: Option<ElementType>) -> Result<ElementType> {
        use ElementType::*;
        let named = [F16, Bf16, F32, I32, I8, E4m3].into_iter().find(|element| self.name == element.to_string());
        match (generic.or(named), self.sparse) {
            (Some(element), false) => Ok(element),
            (Some(F16), true) => Ok(SparseF16),
            (Some(Bf16), true) => Ok(SparseBf16),
            (Some(_), true) => refuse!(self.name, "only `f16` and `bf16` can be sparse"),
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
        tokens.extend(if self.sparse { quote!(::tile_dsl::Sparse<#module #name>) } else { quote!(#module #name) });
    }
}
