//! `tilegpt kernels`.

use std::io::{self, Write};

use tile_runtime::variants;

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Arguments {
    /// List only the variants whose names hold this
    #[arg(default_value = "", hide_default_value = true)]
    filter: String,

    /// Print the PTX of the variant with this name
    #[arg(long, value_name = "NAME", conflicts_with = "filter")]
    ptx: Option<String>,
}

pub fn run(Arguments { filter, ptx }: Arguments) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    if let Some(name) = ptx {
        let ptx = variants().iter().find(|variant| variant.name() == name).and_then(|variant| variant.ptx());
        return Ok(stdout.write_all(ptx.ok_or(Failure::NoPtx { name })?.as_bytes())?);
    }
    let mut variants = variants();
    variants.retain(|variant| variant.name().contains(&filter));
    if variants.is_empty() {
        return Err(Failure::NoVariant { filter });
    }
    let width = variants.iter().map(|variant| variant.to_string().len()).max().unwrap_or(0);
    for variant in variants {
        writeln!(stdout, "{:width$}  {}", variant.to_string(), variant.schedule())?;
    }
    Ok(())
}
