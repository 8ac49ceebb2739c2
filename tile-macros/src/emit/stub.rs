//! A launcher as Python declares it. Both the function in a Python module and its type stub are made from this.

use crate::kernel::Kernel;
use crate::signature::{Kind, Parameter};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Expr, ExprLit, FnArg, Ident, Lit};

const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except finally \
    for from global if import in is lambda nonlocal not or pass raise return try while with yield";

/// A function whose body is its docstring: the kernel's documentation, and its parameters as Rust has them.
pub fn stub(kernel: &Kernel) -> String {
    let is_optional = |parameter: &&Parameter| parameter.tensor().is_some_and(|tensor| tensor.optional);
    let required = kernel.parameters.len() - kernel.parameters.iter().rev().take_while(is_optional).count();
    let parameters = kernel.parameters.iter().enumerate().map(|(place, parameter)| {
        let default = if place < required { "" } else { " = None" };
        format!("{}: {}{default}", name(&parameter.name), annotation(parameter))
    });
    let (name, parameters) = (name(&kernel.function.sig.ident), Vec::from_iter(parameters).join(", "));

    let text = [documentation(kernel), rust_parameters(kernel)].join("\n\n").replace('\\', r"\\").replace('"', "\\\"");
    let indented = text.trim().lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n");
    format!("def {name}({parameters}) -> None:\n    \"\"\"{}    \"\"\"\n", String::from_iter(indented).trim_start())
}

/// One of Python's keywords gains an underscore.
fn name(name: &Ident) -> String {
    let name = name.unraw().to_string();
    if KEYWORDS.split(' ').any(|keyword| keyword == name) { name + "_" } else { name }
}

fn annotation(parameter: &Parameter) -> &'static str {
    match &parameter.kind {
        Kind::Tensor(tensor) if tensor.optional => "Array | None",
        Kind::Tensor(_) => "Array",
        Kind::Scalar(ty) => match ty.to_token_stream().to_string().as_str() {
            "f32" => "float",
            "i32" => "int",
            "bool" => "bool",
            _ => "Any",
        },
    }
}

fn documentation(kernel: &Kernel) -> String {
    let comments = kernel.function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let lines = comments.filter_map(|comment| match &comment.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
        _ => None,
    });
    Vec::from_iter(lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned())).join("\n")
}

/// A line each, as in `y: Out<T, (Row, C)>`.
fn rust_parameters(kernel: &Kernel) -> String {
    let line = |(parameter, argument): (&Parameter, &FnArg)| {
        let FnArg::Typed(argument) = argument else { return String::new() };
        let ty = argument.ty.to_token_stream().to_string().replace(' ', "").replace(',', ", ");
        format!("{}: {ty}\n", name(&parameter.name))
    };
    kernel.parameters.iter().zip(&kernel.function.sig.inputs).map(line).collect()
}
