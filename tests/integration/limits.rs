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

/// The same command, which fails if it allocates 512 MiB or computes for 20 seconds.
fn confined(command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -d 524288; ulimit -t 20; exec "$@""#, "sh"]);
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

#[test]
fn a_template_is_bounded_and_only_stops_a_chat() {
    let folder = Tiny::scripted([]).save();
    let write = |template: String| fs::write(folder.path().join("chat_template.jinja"), template).unwrap();
    let repeat = |start: &str, next: &str| {
        let step = format!("{{% for i in range(30000) %}}{{% set ns.x = {next} %}}{{% endfor %}}");
        format!("{{% set ns = namespace(x={start}) %}}{step}{{{{ ns }}}}")
    };
    let attributes = String::from_iter((0..5000).map(|number| format!("{{% set ns.a{number} = long %}}")));
    let with_long_text = |rest: &str| format!("{{% set long = 'a' * 900000 %}}{rest}");
    for (template, cause) in [
        ("{{ 'a' * 99000000 }}".to_owned(), "fuel"),
        ("{{ '{:>9999999999}'.format(1) }}".to_owned(), "fuel"),
        ("{{ [[[1] * 10000] * 10000] * 10000 }}".to_owned(), "a value of over"),
        (with_long_text("{{ long }}{{ long }}"), "it wrote over"),
        (with_long_text("{{ [1]|batch(100000, long)|string }}"), "a value of over"),
        (with_long_text("{% for i in range(30000) %}{{ long[800000] }}{% endfor %}"), "fuel"),
        (with_long_text(&format!("{{% set ns = namespace() %}}{attributes}{{{{ ns }}}}")), "a value of over"),
        (repeat("'a'", "ns.x ~ ns.x"), "a value of over"),
        (repeat("1", "[ns.x, ns.x]"), "a value of over"),
        (repeat("1", "[ns.x]"), "deep"),
        (repeat("[[1]]", "ns.x|map('reverse')|list"), "fuel"),
        (repeat("{}", "ns.x|chain({})"), "chain"),
        (repeat("1", "ns"), "in a namespace"),
        (repeat("1", "loop"), "in a namespace"),
        (format!("{{{{ 1{} }}}}", " + 1".repeat(200_000)), "names and operators"),
        (format!("{{{{ x{} }}}}", "|list".repeat(100_000)), "names and operators"),
        (format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(50_000)), "branches"),
    ] {
        write(template);
        confined(generate(folder.path()).arg("--chat")).fails_with(&["chat template", cause]);
        confined(&generate(folder.path())).succeeds();
    }
    for end in ["\n", "\r\n"] {
        write(end.repeat(1 << 20));
        generate(folder.path()).succeeds();
        generate(folder.path()).prompt_bytes(end.repeat(1 << 20)).fails_with(&["tokens, but the model's context"]);
        generate(folder.path()).prompt_bytes(end.repeat((1 << 20) + 1)).fails_with(&["1 MiB"]);
        write(end.repeat((1 << 20) + 1));
        generate(folder.path()).fails_with(&["chat_template.jinja", "1 MiB"]);
    }
}

/// A long chat gets the most fuel, and the most room for a value.
#[test]
fn a_template_is_bounded_in_a_long_chat() {
    let folder = Tiny::scripted([]).save();
    let hoard = |count: usize| String::from_iter((0..count).map(|number| format!("{{% set a{number} = long ~ 1 %}}")));
    let forever = |body: &str| format!("{{% for i in range(99999) %}}{body}{{% endfor %}}");
    let captured = |count: usize, body: &str| {
        format!("{{% set all %}}{{% for i in range({count}) %}}{body}{{% endfor %}}{{% endset %}}")
    };
    for (attempt, cause) in [
        (forever("{{ long }}"), "fuel"),
        (hoard(200), "fuel"),
        (hoard(70) + "{{ long.split('a') }}", "fuel"),
        (hoard(70) + "{{ long.rsplit('a') }}", "fuel"),
        (hoard(70) + "{{ long|split('a') }}", "fuel"),
        (hoard(70) + "{{ long|list }}", "fuel"),
        (hoard(70) + r"{{ ('\n' * 4000000).splitlines() }}", "fuel"),
        (hoard(70) + "{{ long|batch(1) }}", "fuel"),
        (captured(25, "{{ long }}"), "a value of over"),
        (captured(38, "{{ long }}"), "fuel"),
        (captured(290, &"a".repeat(1_000_000)), "fuel"),
        ("{{ long|replace('a', 'a' * 70) }}".to_owned(), "fuel"),
        ("{{ long.replace('a', 'a' * 70) }}".to_owned(), "fuel"),
        ("{{ range(70)|join(long) }}".to_owned(), "fuel"),
        ("{{ 1|default(*long, *long) }}".to_owned(), "fuel"),
        (forever("{{ long.count('ab') }}"), "fuel"),
        ("{% set all = range(99999)|list %}".to_owned() + &forever("{{ all.count(1) }}"), "fuel"),
        ("{{ long.strip('b' * 99999 ~ 'a') }}".to_owned(), "fuel"),
    ] {
        let template = format!("a{{% if messages[58] %}}{{% set long = 'a' * 4000000 %}}{attempt}{{% endif %}}");
        fs::write(folder.path().join("chat_template.jinja"), template).unwrap();
        let mut chat = confined(subcommand("chat", folder.path()).args(["--max-tokens", "0"]));
        let output = chat.input(("m".repeat(60_000) + "\n").repeat(30)).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.contains("line 30: ") && stderr.contains(cause), "{attempt:.80}: {stderr}");
    }
}

/// The first window fails, so the run ends as soon as the text has been tokenized.
#[test]
fn the_longest_text_to_score_is_tokenized_in_little_memory() {
    let mut tiny = Tiny::scripted([]);
    tiny.values("lm_head.weight")[0] = f32::NAN;
    let model = tiny.save();
    let path = model.path().join("text");
    fs::write(&path, "Tokenizedinpiecesnotwhole, this ".repeat(1 << 18)).unwrap();
    confined(subcommand("score", model.path()).arg(path)).fails_with(&["not finite"]);
}

#[test]
fn a_checkpoints_control_characters_are_spelt_out() {
    const CODES: &str = "\u{1b}]0;title\u{7}\u{9b}2J\nsecond";
    let (mut raising, mut versioned) = (Tiny::random(), Tiny::random());
    raising.file("tokenizer_config.json")["chat_template"] = json!(format!("{{{{ raise_exception('{CODES}') }}}}"));
    versioned.file("tokenizer.json")["version"] = json!(CODES);
    for tiny in [raising, versioned, Tiny { dtype: CODES, ..Tiny::random() }] {
        generate(tiny.save().path()).arg("--chat").fails_with(&[r"\u{1b}]0;title\u{7}\u{9b}2J\nsecond"]);
    }
    generate(Tiny::random().save().path()).args(["--prompt-file", CODES]).fails_with(&[r"2J\nsecond"]);
}
