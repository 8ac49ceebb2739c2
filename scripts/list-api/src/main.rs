//! `cargo metadata --no-deps | list-api FOLDER` writes `FOLDER/NAME.txt` for each published crate, from the JSON that
//! rustdoc has left in the target folder.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use serde_json::Value;

fn main() -> Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).context("name a folder for the listings")?);
    let metadata: Value = serde_json::from_reader(io::stdin().lock())?;
    let target = Path::new(metadata["target_directory"].as_str().context("the metadata has no target folder")?);
    let packages = metadata["packages"].as_array().context("the metadata has no packages")?;
    let published = packages.iter().filter(|package| package["publish"].is_null());
    for name in published.filter_map(|package| package["name"].as_str()) {
        let json = target.join("doc").join(name.replace('-', "_") + ".json");
        let api = public_api::Builder::from_rustdoc_json(&json)
            .omit_blanket_impls(true)
            .omit_auto_trait_impls(true)
            .include_function_parameter_names(true)
            .build()
            .with_context(|| format!("cannot read {}: does `public-api` know this Rust's format?", json.display()))?;
        fs::write(folder.join(format!("{name}.txt")), api.to_string())?;
    }
    Ok(())
}
