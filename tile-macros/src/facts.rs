//! The attribute's clauses that hold for all of a kernel's variants. All but `group` state outright what a reading of
//! the body may miss, as when it happens in a helper function.

use crate::refuse;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Ident, Result, Token};

#[derive(Default)]
pub struct Facts {
    /// The views that products take, in place of those that the body is seen to multiply.
    pub operands: Option<Vec<Ident>>,
    /// Axes that the body walks, and those among them whose loops start late, end early or skip.
    pub looped: Vec<Ident>,
    pub cut: Vec<Ident>,
    /// A grid axis, and the axis whose indices lie side by side in each of its own.
    pub group: Option<[Ident; 2]>,
    /// Each clause, as it would be written again.
    pub written: Vec<String>,
}

impl Facts {
    pub fn parse(&mut self, clause: &Ident, input: ParseStream) -> Result<()> {
        let names = Vec::from_iter(Punctuated::<Ident, Token![,]>::parse_terminated(input)?);
        self.written.push(format!("{clause}({})", Vec::from_iter(names.iter().map(Ident::to_string)).join(", ")));
        match clause.to_string().as_str() {
            "operands" => self.operands.get_or_insert_default().extend(names),
            "looped" => self.looped.extend(names),
            "cut" => self.cut.extend(names),
            _ => match names.try_into() {
                Ok(axes) if self.group.is_none() => self.group = Some(axes),
                _ => refuse!(clause, "expected one such clause, with two axes, as in `group(Q, G)`"),
            },
        }
        Ok(())
    }
}
