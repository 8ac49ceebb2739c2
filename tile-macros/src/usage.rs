//! A reading of a body, by its names. It only gives defaults: the attribute can state what it misses, and each lowering
//! asserts what it relies on.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Block, Expr, ExprCall, ExprLit, ExprMethodCall, GenericArgument, Ident, Lit, LitInt};

/// The methods that give the tiles of a looped axis.
pub const TILES: &[&str] = &["tiles", "from", "through", "in_blocks"];
/// The methods that give another view of the same tensor.
const VIEWS: &[&str] = &["at", "t"];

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
    /// The three views of each `dual_matmul`.
    pub duals: Vec<Vec<Ident>>,
    /// The views that `matmul_chain` walks, which it does backwards.
    pub chained: Vec<Ident>,
    /// The parameters and axes that are used other than by reading or multiplying them on the spot. A view among them
    /// may reach a product under another name.
    pub handed_on: Vec<Ident>,
    /// The names that the body has bound itself, in the scopes around the place that is being read.
    bound: Vec<Ident>,
}

impl Usage {
    pub fn of(body: &Block) -> Self {
        let mut usage = Self::default();
        usage.visit_block(body);
        usage
    }

    fn hand_on(&mut self, name: Ident) {
        if !self.bound.contains(&name) {
            self.handed_on.push(name);
        }
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        visit(self);
        self.bound.truncate(outer);
    }

    /// Visits a view that is used on the spot, but not the name that it starts with.
    fn visit_view(&mut self, view: &Expr) {
        match view {
            Expr::Path(_) => {}
            Expr::MethodCall(call) if VIEWS.iter().any(|method| call.method == method) => {
                self.visit_view(&call.receiver);
                call.args.iter().for_each(|argument| self.visit_expr(argument));
            }
            _ => self.visit_expr(view),
        }
    }

    fn visit_tokens(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Ident(name) => self.hand_on(name),
                TokenTree::Group(group) => self.visit_tokens(group.stream()),
                _ => {}
            }
        }
    }
}

impl Visit<'_> for Usage {
    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        let method = call.method.to_string();
        match method.as_str() {
            "load" => self.loaded.extend(root(&call.receiver, VIEWS)),
            "tiles" | "indices" | "end" => self.looped.extend(root(&call.receiver, &[])),
            "from" | "through" | "in_blocks" => self.cut.extend(root(&call.receiver, TILES)),
            _ => {}
        }
        if method == "in_blocks"
            && let Some(GenericArgument::Const(size)) = call.turbofish.as_ref().and_then(|list| list.args.first())
            && let Expr::Lit(ExprLit { lit: Lit::Int(size), .. }) = size
        {
            let axes = [root(&call.receiver, TILES), call.args.last().and_then(|rows| root(rows, &[]))];
            self.blocks.extend(axes.into_iter().flatten().map(|axis| (size.clone(), axis)));
        }
        if !["load", "gather", "dot", "dot_as"].contains(&method.as_str()) {
            return visit::visit_expr_method_call(self, call);
        }
        self.visit_view(&call.receiver);
        call.args.iter().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_expr_call(&mut self, call: &ExprCall) {
        let views = |places: std::ops::Range<usize>| {
            places.filter_map(|place| root(call.args.get(place)?, VIEWS)).collect::<Vec<_>>()
        };
        let function = if let Expr::Path(function) = &*call.func { function.path.segments.last() } else { None };
        let factors = match function.map(|function| function.ident.to_string()).as_deref() {
            Some("mma" | "matmul") => {
                self.products.push(views(0..2));
                0..2
            }
            Some("dual_matmul") => {
                self.products.extend([views(0..2), [views(0..1), views(2..3)].concat()]);
                self.duals.push(views(0..3));
                0..3
            }
            Some("matmul_chain") => {
                self.products.extend([views(1..3), views(3..4)]);
                self.chained.extend(views(2..4));
                1..4
            }
            _ => return visit::visit_expr_call(self, call),
        };
        for (place, argument) in call.args.iter().enumerate() {
            if factors.contains(&place) { self.visit_view(argument) } else { self.visit_expr(argument) }
        }
    }

    fn visit_expr_path(&mut self, path: &syn::ExprPath) {
        path.path.get_ident().into_iter().for_each(|name| self.hand_on(name.clone()));
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_tokens(call.tokens.clone());
    }

    /// Only `let` counts as binding a name. To miss a binding errs on the side of planning too much.
    fn visit_local(&mut self, local: &syn::Local) {
        struct Names<'a>(&'a mut Vec<Ident>);

        impl Visit<'_> for Names<'_> {
            fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
                self.0.push(pattern.ident.clone());
            }
        }

        local.init.iter().for_each(|value| self.visit_local_init(value));
        Names(&mut self.bound).visit_pat(&local.pat);
    }

    fn visit_block(&mut self, block: &Block) {
        self.scoped(|usage| visit::visit_block(usage, block));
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
