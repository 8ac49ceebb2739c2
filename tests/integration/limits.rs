//! Refusals that must not wait for a large model or file to be read. The files are holes, and take no space.
//!
//! Reading one would take minutes, or more memory than the program is given here.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use serde_json::{Map, Value, json};
use tempfile::TempDir;
use tilegpt::internals::{Gpt2Config, f16};
use tilegpt::{Device, Dtype, Error, Model};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::program::{Run, generate, subcommand};
use crate::fixtures::tiny::{CONFIG, Tiny};

on_both_devices!(a_model_too_large_for_the_device_is_refused);

/// A checkpoint of zeros whose MLPs are `inner` wide, and which lacks the tensor called `missing`.
fn hollow_checkpoint(layers: usize, inner: usize, missing: &str) -> TempDir {
    let small = Gpt2Config { layers, heads: 1, width: 2, inner: 5, ..CONFIG };
    let mut tiny = Tiny::new(&Parameters::random::<f16>(small, 1));
    (tiny.config["n_embd"], tiny.config["n_head"], tiny.config["n_inner"]) = (json!(4096), json!(32), json!(inner));
    let widen = |&length: &usize| match length {
        2 | 6 => length * 2048,
        5 => inner,
        _ => length,
    };
    let (mut header, mut end) = (Map::new(), 0);
    for (name, array) in tiny.tensors.iter().filter(|(name, _)| *name != missing) {
        let (shape, start) = (array.shape.iter().map(widen).collect::<Vec<_>>(), end);
        end += 2 * shape.iter().product::<usize>();
        header.insert(name.clone(), json!({ "dtype": "F16", "shape": shape, "data_offsets": [start, end] }));
    }
    let (folder, header) = (tiny.save(), Value::Object(header).to_string());
    let path = folder.path().join("model.safetensors");
    fs::write(&path, [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()).unwrap();
    File::options().write(true).open(path).unwrap().set_len((8 + header.len() + end) as u64).unwrap();
    folder
}

/// The same command, which fails if it allocates a gigabyte or computes for 10 seconds.
fn confined(command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 976562; ulimit -t 10; exec "$@""#, "sh"]);
    // Each thread's stack counts against the limit.
    shell.arg(command.get_program()).args(command.get_args()).env("RAYON_NUM_THREADS", "2");
    shell
}

fn a_model_too_large_for_the_device_is_refused(device: &Device) {
    let folder = hollow_checkpoint(512, 1 << 19, "");
    // The MLPs have nearly all of the weights.
    for (dtype, bytes) in [(Dtype::F16, 4 << 40), (Dtype::Int8, 2 << 40), (Dtype::Fp8, 2 << 40)] {
        let refusal = Model::load(folder.path(), device, dtype).unwrap_err();
        let Error::TooLarge { needed, .. } = refusal else { panic!("{refusal}") };
        assert!((bytes..bytes + bytes / 32).contains(&needed), "{dtype:?}: {refusal}");
    }
    confined(&generate(folder.path())).fails_with(&["too large for cpu", "GB"]);
}

#[test]
fn a_large_models_last_tensor_is_missed_before_its_first_is_read() {
    let folder = hollow_checkpoint(32, 1 << 14, "h.31.mlp.c_proj.bias");
    confined(&generate(folder.path())).fails_with(&["h.31.mlp.c_proj.bias", "missing"]);
}

#[test]
fn a_gigabyte_of_text_is_refused() {
    let model = Tiny::random().save();
    let path: &Path = &model.path().join("text");
    File::create(path).unwrap().set_len(1 << 30).unwrap();
    confined(generate(model.path()).arg("--prompt-file").arg(path)).fails_with(&["text: ", "1 MiB"]);
    confined(generate(model.path()).arg("--prompts").arg(path)).fails_with(&[
        "text, line 1: ",
        "1 MiB",
        "nothing after",
    ]);
    confined(subcommand("score", model.path()).arg(path)).fails_with(&["text: ", "8 MiB"]);
}

#[test]
fn an_absurd_config_allocates_nothing() {
    for (key, value) in [("n_layer", 1_000_000_000), ("n_head", 0), ("vocab_size", 1 << 24), ("n_positions", 1 << 24)] {
        let mut tiny = Tiny::random();
        tiny.config[key] = json!(value);
        confined(&generate(tiny.save().path())).fails_with(&["config.json", &value.to_string()]);
    }
}
