//! Lets `p.store(p.load() * 0.9)` compile. A store uses up its view, and Rust would move the view before it worked out
//! the tile.

use crate::usage::root;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, parse_quote};

pub fn reorder(body: &mut Block) {
    Stores.visit_block_mut(body);
}

struct Stores;

impl VisitMut for Stores {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        if let Expr::MethodCall(call) = expression
            && (call.method == "store" || call.method == "accumulate")
            && call.args.len() == 1
            && root(&call.receiver, &["t"]).is_some_and(|view| mentions(call.args.to_token_stream(), &view))
        {
            let name = Ident::new("tile", Span::mixed_site());
            let tile = std::mem::replace(&mut call.args[0], parse_quote!(#name));
            *expression = parse_quote!({ let #name = #tile; #call });
        }
    }
}

fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == *name,
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}
