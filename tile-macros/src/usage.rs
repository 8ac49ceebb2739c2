//! What a plan must know of a body. The types reject any use that this reading misses.

use syn::visit::{self, Visit};
use syn::{Block, Expr, ExprCall, ExprLit, ExprMethodCall, GenericArgument, Ident, Lit, LitInt};

/// The methods that give the tiles of a looped axis.
pub const TILES: &[&str] = &["tiles", "from", "through", "in_blocks"];

#[derive(Default)]
pub struct Usage {
    /// The axes `K` of `K.tiles()`, `K.indices()` and `K.end()`.
    pub looped: Vec<Ident>,
    /// The axes `S` of `S.tiles().from(..)`, `.through(..)` and `.in_blocks(..)`.
    pub cut: Vec<Ident>,
    /// Each literal size in `S.tiles().in_blocks::<SIZE>(table, Q)`, with `S` and with `Q`.
    pub blocks: Vec<(LitInt, Ident)>,
    /// The views `x` of `x.load()` and `x.at(..).load()`.
    pub loaded: Vec<Ident>,
    /// The names that each product multiplies as views.
    pub products: Vec<Vec<Ident>>,
    /// The views that `matmul_chain` walks, which it does backwards.
    pub chained: Vec<Ident>,
}

impl Usage {
    pub fn of(body: &Block) -> Self {
        let mut usage = Self::default();
        usage.visit_block(body);
        usage
    }
}

impl Visit<'_> for Usage {
    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        match call.method.to_string().as_str() {
            "load" => self.loaded.extend(root(&call.receiver, &["at", "t"])),
            "tiles" | "indices" | "end" => self.looped.extend(root(&call.receiver, &[])),
            "from" | "through" | "in_blocks" => self.cut.extend(root(&call.receiver, TILES)),
            _ => {}
        }
        if call.method == "in_blocks"
            && let Some(GenericArgument::Const(size)) = call.turbofish.as_ref().and_then(|list| list.args.first())
            && let Expr::Lit(ExprLit { lit: Lit::Int(size), .. }) = size
        {
            let axes = [root(&call.receiver, TILES), call.args.last().and_then(|rows| root(rows, &[]))];
            self.blocks.extend(axes.into_iter().flatten().map(|axis| (size.clone(), axis)));
        }
        visit::visit_expr_method_call(self, call);
    }

    fn visit_expr_call(&mut self, call: &ExprCall) {
        let views = |skip, count| {
            call.args.iter().skip(skip).take(count).filter_map(|factor| root(factor, &["at", "t"])).collect()
        };
        let function = if let Expr::Path(function) = &*call.func { function.path.segments.last() } else { None };
        match function.map(|function| function.ident.to_string()).as_deref() {
            Some("mma" | "matmul") => self.products.push(views(0, 2)),
            Some("matmul_chain") => {
                self.products.extend([views(1, 2), views(3, 1)]);
                self.chained.extend(views(2, 2));
            }
            _ => {}
        }
        visit::visit_expr_call(self, call);
    }
}

/// The name at the start of a chain of `methods`.
pub fn root(expression: &Expr, methods: &[&str]) -> Option<Ident> {
    match expression {
        Expr::Path(path) => path.path.get_ident().cloned(),
        Expr::MethodCall(call) if methods.iter().any(|method| call.method == method) => root(&call.receiver, methods),
        _ => None,
    }
}
