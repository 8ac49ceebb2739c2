//! Marks the closures that a body names, or passes to functions, for inlining. One that stayed a call would pass its
//! tiles through memory, and on the CPU it would be compiled without the processor's vector instructions.

use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprCall, ExprMethodCall, LocalInit, parse_quote};

pub fn inline(body: &mut Block) {
    Closures.visit_block_mut(body);
}

struct Closures;

impl VisitMut for Closures {
    fn visit_local_init_mut(&mut self, init: &mut LocalInit) {
        visit_mut::visit_local_init_mut(self, init);
        if let closure @ Expr::Closure(_) = &mut *init.expr {
            mark(closure);
            // Stable Rust takes an attribute on a block's last expression, but not after `=`.
            *closure = parse_quote!({ #closure });
        }
    }

    fn visit_expr_call_mut(&mut self, call: &mut ExprCall) {
        visit_mut::visit_expr_call_mut(self, call);
        call.args.iter_mut().for_each(mark);
    }

    fn visit_expr_method_call_mut(&mut self, call: &mut ExprMethodCall) {
        visit_mut::visit_expr_method_call_mut(self, call);
        if call.method == "reduce_rows" {
            call.args.iter_mut().for_each(mark);
        }
    }
}

fn mark(argument: &mut Expr) {
    if let Expr::Closure(closure) = argument
        && closure.attrs.is_empty()
    {
        closure.attrs.push(parse_quote!(#[inline(always)]));
    }
}
