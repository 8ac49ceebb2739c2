//! Gives each loop over an axis's tiles a second copy of its body, for the tiles that are whole. The checks for dead
//! elements vanish from that copy, and with them the branches that keep ptxas from interleaving instructions.
//! On the way, it marks the closures that the body passes to functions for inlining.

use crate::kernel::{Coverage, Kernel};
use crate::usage::{TILES, root};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprCall, ExprForLoop, Pat, parse_quote};

pub fn specialised(kernel: &Kernel) -> Block {
    let mut body = (*kernel.function.block).clone();
    Loops(kernel).visit_block_mut(&mut body);
    body
}

struct Loops<'a>(&'a Kernel);

impl VisitMut for Loops<'_> {
    /// A closure that stayed a call would pass its tiles through memory.
    fn visit_expr_call_mut(&mut self, call: &mut ExprCall) {
        visit_mut::visit_expr_call_mut(self, call);
        for argument in &mut call.args {
            if let Expr::Closure(closure) = argument
                && closure.attrs.is_empty()
            {
                closure.attrs.push(parse_quote!(#[inline(always)]));
            }
        }
    }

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
