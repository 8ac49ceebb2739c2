//! Element types, as an author names them and as a variant has them.

use crate::refuse;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use std::fmt;
use syn::parse::{Parse, ParseStream};
use syn::{Ident, Result, Token};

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
    /// `generic` is the type of the generic parameter that has this name, if one does.
    pub fn resolve(&self, generic: Option<Element>) -> Result<Element> {
        use Element::*;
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

/// The type, by a path that needs no import.
impl ToTokens for ElementName {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let name = &self.name;
        let module = (name == "f16" || name == "bf16" || name == "e4m3").then(|| quote!(::tile_dsl::));
        tokens.extend(if self.sparse { quote!(::tile_dsl::Sparse<#module #name>) } else { quote!(#module #name) });
    }
}

/// Mirrors `tile_dsl::ElementType`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    F16,
    Bf16,
    F32,
    I32,
    I8,
    E4m3,
    SparseF16,
    SparseBf16,
}

impl Element {
    /// The type of the values that are stored.
    pub fn dense(self) -> Self {
        match self {
            Self::SparseF16 => Self::F16,
            Self::SparseBf16 => Self::Bf16,
            _ => self,
        }
    }

    pub fn is_sparse(self) -> bool {
        self != self.dense()
    }

    /// The bytes for each index along a row. A sparse row has 16 bits for every two.
    pub fn size(self) -> u32 {
        match self {
            Self::I8 | Self::E4m3 | Self::SparseF16 | Self::SparseBf16 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
        }
    }

    /// For an entry's name.
    pub fn label(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn name(self) -> ElementName {
        ElementName { name: format_ident!("{}", self.dense().label()), sparse: self.is_sparse() }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_sparse() {
            write!(formatter, "Sparse<{}>", self.dense())
        } else {
            formatter.write_str(&self.label())
        }
    }
}
