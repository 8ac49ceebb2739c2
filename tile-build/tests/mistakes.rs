//! What an author sees of a mistake: each file in `mistakes/` is built as a kernel crate, with its build script.
//!
//! A comment `//~ words` says that its line has an error whose headline or label holds those words. There must be no
//! other errors, and none twice, although every kernel has several variants, and each names its kernel.
//!
//! A comment `//= code` mends its line as the error advises. The file with those lines replaced must build. The macro's
//! own refusals are mended in its tests.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

#[test]
fn mixed_axes() -> io::Result<()> {
    check("mixed_axes")
}

#[test]
fn wrong_element_types() -> io::Result<()> {
    check("element_types")
}

#[test]
fn tiles_that_do_not_fit() -> io::Result<()> {
    check("large_tiles")
}

#[test]
fn wrong_access() -> io::Result<()> {
    check("access")
}

#[test]
fn reduction_along_a_grid_axis() -> io::Result<()> {
    check("grid_reduction")
}

#[test]
fn wrong_eight_bit_products() -> io::Result<()> {
    check("eight_bits")
}

#[test]
fn wrong_uses_of_a_sparse_matrix() -> io::Result<()> {
    check("sparsity")
}

#[test]
fn blocks_that_tiles_do_not_divide() -> io::Result<()> {
    check("block_size")
}

#[test]
fn a_parameter_under_the_name_of_another() -> io::Result<()> {
    check("aliases")
}

#[test]
fn a_tile_that_would_become_a_number() -> io::Result<()> {
    check("leaks")
}

#[test]
fn facts_that_the_macro_cannot_see() -> io::Result<()> {
    check("hidden_facts")
}

#[test]
fn axes_that_lie_the_wrong_way() -> io::Result<()> {
    check("sides")
}

#[test]
fn products_that_the_tensor_cores_cannot_take() -> io::Result<()> {
    check("products")
}

#[test]
fn operations_that_a_schedule_rules_out() -> io::Result<()> {
    check("schedules")
}

fn check(case: &str) -> io::Result<()> {
    let source = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/mistakes/{case}.rs")))?;
    let output = build(case, &source)?;
    let words = |line: &'_ str| Some(line.split_once("//~ ")?.1.split(" //=").next()?.to_owned());
    let expected = Vec::from_iter(source.lines().zip(1..).filter_map(|(line, number)| Some((number, words(line)?))));
    let found = errors(&output);
    assert!(found.iter().map(|error| error.0).eq(expected.iter().map(|error| error.0)), "{output}");
    for ((_, error), (number, words)) in found.iter().zip(expected) {
        assert!(error.contains(&words), "line {number} lacks \"{words}\":\n{output}");
        let kernel = error.split_once("in kernel `").and_then(|(_, rest)| rest.split_once('`'));
        assert!(kernel.is_some_and(|(name, _)| source.contains(&format!("fn {name}"))), "no kernel is named:\n{error}");
    }
    if source.contains("//=") {
        let mended = source.lines().map(|line| line.split_once("//=").map_or(line, |(_, code)| code));
        let output = build(case, &mended.collect::<Vec<_>>().join("\n"))?;
        assert!(output.contains("Finished"), "{output}");
    }
    Ok(())
}

/// What `cargo check` says of a crate with this source.
fn build(case: &str, source: &str) -> io::Result<String> {
    let (tile_build, temporary) = (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_TARGET_TMPDIR")));
    let (package, dsl) = (temporary.join("mistakes").join(case), tile_build.with_file_name("tile-dsl"));
    let manifest = format!(
        "[package]\nname = '{case}'\nedition = '2024'\n[workspace]\n\
         [dependencies]\ntile-dsl.path = {dsl:?}\n[build-dependencies]\ntile-build.path = {tile_build:?}\n"
    );
    fs::create_dir_all(package.join("src"))?;
    fs::write(package.join("Cargo.toml"), manifest)?;
    fs::copy(tile_build.with_file_name("Cargo.lock"), package.join("Cargo.lock"))?;
    fs::write(package.join("build.rs"), "fn main() { tile_build::compile() }")?;
    fs::write(package.join("src/lib.rs"), source)?;

    // The workspace's target folder already has `core` for the GPU.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(package).args(["check", "--offline", "--color=never", "--target-dir"]).arg(temporary.join(".."));
    Ok(String::from_utf8_lossy(&cargo.output()?.stderr).into_owned())
}

/// The compiler's errors in order of their lines, or at line 0 if elsewhere, without the source that they quote.
fn errors(output: &str) -> Vec<(usize, String)> {
    let stderr = output.split_once("--- stderr").map_or("", |(_, stderr)| stderr);
    let parse = |error: &str| {
        let place = error.lines().nth(1).and_then(|line| line.split_once("--> src/lib.rs:"));
        let number = place.and_then(|(_, place)| place.split(':').next()?.parse().ok());
        (number.unwrap_or(0), error.lines().filter(|line| !line.contains("//~")).collect())
    };
    let mut errors: Vec<_> = stderr.split("\n  error").skip(1).map(parse).collect();
    errors.sort();
    errors
}
