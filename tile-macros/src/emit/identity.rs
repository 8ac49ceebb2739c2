//! What tells a variant from a namesake. `tile-build` compiles only the library, and yet a package's tests and programs
//! see its modules too.

use crate::kernel::Kernel;
use crate::plan::Variant;
use quote::ToTokens;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A hash of the kernel's text, its schedule and its place, on which the host's build and the GPU's agree.
pub fn identity(kernel: &Kernel, variant: &Variant) -> String {
    let syn::ItemFn { sig, block, .. } = &kernel.function;
    let mut hasher = DefaultHasher::new();
    (sig.to_token_stream().to_string(), block.to_token_stream().to_string(), &variant.schedule).hash(&mut hasher);
    // The same text may call other helpers in another place. Unit tests have no compiler to ask for places.
    if proc_macro::is_available() {
        let span = sig.ident.span().unwrap();
        // The two builds run in different folders.
        let file = span.local_file().and_then(|file| file.canonicalize().ok());
        (file, span.line(), span.column()).hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}
