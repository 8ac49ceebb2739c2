//! Gives each loop over an axis's tiles a second copy of its body, for the tiles that are whole. The checks for dead
//! elements vanish from that copy, and with them the branches that keep ptxas from interleaving instructions.

use crate::kernel::Kernel;
use crate::usage::{TILES, root};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, ExprForLoop, Pat, parse_quote};
use tile_plan::plan::Coverage;

pub fn specialise(kernel: &Kernel, body: &mut Block) {
    Loops(kernel).visit_block_mut(body);
}

struct Loops<'a>(&'a Kernel);

impl VisitMut for Loops<'_> {
    fn visit_expr_for_loop_mut(&mut self, each: &mut ExprForLoop) {
        visit_mut::visit_expr_for_loop_mut(self, each);
        let is_looped = |name| self.0.axes.iter().any(|axis| axis.name == name && axis.coverage == Coverage::Looped);
        if let Pat::Ident(pattern) = &*each.pat
            && root(&each.expr, TILES).is_some_and(is_looped)
        {
            let (span, body) = (&pattern.ident, &each.body);
            each.body = parse_quote!({ if let Some(#pattern) = ::tile_dsl::lowering::full(#span) #body else #body });
        }
    }
}
