//! The crate whose build script is running, and the package that stands for it in the GPU's build.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::cargo::{query, variable};
use crate::error::{Error, Result};

pub(crate) struct KernelCrate {
    name: String,
    edition: String,
    source: String,
    dsl: Dsl,
    declared_features: Vec<String>,
    /// Separated by commas.
    pub enabled_features: String,
    pub workspace: PathBuf,
}

/// The folders of the `tile-dsl`, `tile-macros` and `tile-plan` that the host's build uses.
struct Dsl {
    source: String,
    macros: String,
    plan: String,
}

impl KernelCrate {
    /// Asks cargo, because a manifest alone does not show what it inherits from its workspace.
    pub fn current() -> Result<Self> {
        let name = variable("CARGO_PKG_NAME")?.to_string_lossy().into_owned();
        let folder = |name| env::var(name).map_err(|_| Error::NoDsl);
        let dsl = Dsl {
            source: folder("DEP_TILE_DSL_SOURCE")?,
            macros: folder("DEP_TILE_DSL_MACROS")?,
            plan: folder("DEP_TILE_DSL_PLAN")?,
        };
        let mut command = Command::new(variable("CARGO")?);
        command.args(["metadata", "--no-deps", "--offline", "--format-version=1", "--manifest-path"]);
        let metadata: Value = serde_json::from_str(&query(command.arg(variable("CARGO_MANIFEST_PATH")?))?)
            .map_err(|error| Error::Query { command: "cargo metadata".to_owned(), message: error.to_string() })?;
        let enabled_features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
        Self::from_metadata(&metadata, name, dsl, enabled_features).ok_or(Error::NoLibrary)
    }

    fn from_metadata(metadata: &Value, name: String, dsl: Dsl, enabled_features: String) -> Option<Self> {
        let package = metadata["packages"].as_array()?.iter().find(|package| package["name"] == name)?;
        let is_library = |kind: &Value| kind.as_str().is_some_and(|kind| kind.ends_with("lib"));
        let library = package["targets"].as_array()?.iter().find(|target| is_library(&target["kind"][0]))?;
        Some(Self {
            name,
            edition: library["edition"].as_str()?.to_owned(),
            source: library["src_path"].as_str()?.to_owned(),
            dsl,
            declared_features: package["features"].as_object()?.keys().cloned().collect(),
            enabled_features,
            workspace: metadata["workspace_root"].as_str()?.into(),
        })
    }

    /// The folder of the library's root file.
    pub fn source_folder(&self) -> &Path {
        Path::new(&self.source).parent().unwrap_or(&self.workspace)
    }

    /// A folder name for each crate and set of features, so that switching between them compiles nothing again.
    pub fn folder_name(&self) -> String {
        let mut hasher = DefaultHasher::new();
        (&self.source, &self.enabled_features).hash(&mut hasher);
        format!("{}-{:016x}", self.name, hasher.finish())
    }

    /// A package of the same source, with no build script and no dependency but `tile-dsl`.
    ///
    /// A packaged `tile-dsl` would look for its macros and its plan on crates.io, wherever the host's build found them.
    pub fn manifest(&self) -> String {
        // A JSON string is also a TOML string.
        let quote = |text: &String| Value::from(text.as_str()).to_string();
        let [name, edition, source] = [&self.name, &self.edition, &self.source].map(quote);
        let [dsl, macros, plan] = [&self.dsl.source, &self.dsl.macros, &self.dsl.plan].map(quote);
        let features: String = self.declared_features.iter().map(|feature| quote(feature) + " = []\n").collect();
        format!(
            "[package]\nname = {name}\nedition = {edition}\n\n[lib]\npath = {source}\n\n\
             [dependencies]\ntile-dsl = {{ path = {dsl} }}\n\n\
             [patch.crates-io]\ntile-macros = {{ path = {macros} }}\ntile-plan = {{ path = {plan} }}\n\n\
             [features]\n{features}\n[workspace]\nresolver = \"3\"\n"
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kernel_crate(kind: &str, enabled_features: &str) -> Option<KernelCrate> {
        let targets = json!([
            {"kind": ["custom-build"], "edition": "2021", "src_path": "/w/build.rs"},
            {"kind": [kind], "edition": "2021", "src_path": r"C:\w\lib.rs"},
        ]);
        let package = json!({"name": "kernels", "targets": targets, "features": {"twins": ["dep:other"]}});
        let metadata = json!({"packages": [{"name": "other"}, package], "workspace_root": "/w"});
        let dsl = Dsl { source: "/dsl".into(), macros: "/macros".into(), plan: "/plan".into() };
        KernelCrate::from_metadata(&metadata, "kernels".into(), dsl, enabled_features.into())
    }

    #[test]
    fn the_manifest_keeps_the_source_edition_and_features() {
        let manifest = kernel_crate("lib", "").unwrap().manifest();
        for line in [r#"path = "C:\\w\\lib.rs""#, r#"edition = "2021""#, r#""twins" = []"#] {
            assert!(manifest.lines().any(|written| written == line), "{line} is not in {manifest}");
        }
    }

    #[test]
    fn the_manifest_takes_the_hosts_macros_and_plan() {
        let manifest = kernel_crate("lib", "").unwrap().manifest();
        let patches = "[patch.crates-io]\ntile-macros = { path = \"/macros\" }\ntile-plan = { path = \"/plan\" }\n";
        assert!(manifest.contains(patches), "{manifest}");
    }

    #[test]
    fn each_set_of_features_has_its_own_folder() {
        let folder = |features| kernel_crate("lib", features).unwrap().folder_name();
        assert_eq!(folder("twins"), folder("twins"));
        assert_ne!(folder("twins"), folder(""));
    }

    #[test]
    fn a_binary_is_no_kernel_crate() {
        assert!(kernel_crate("bin", "").is_none());
    }
}
