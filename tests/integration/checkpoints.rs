//! The forms that checkpoints come in, and the ways in which they are broken.

use std::fs;

use serde_json::json;
use tilegpt::Device;
use tilegpt::internals::{Gpt2Config, f16};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::plain;
use crate::fixtures::program::{Run, generate};
use crate::fixtures::tiny::{CONFIG, Tiny, tokens};

#[track_caller]
fn assert_computes(parameters: &Parameters, change: impl FnOnce(&mut Tiny)) {
    let mut tiny = Tiny::new(parameters);
    change(&mut tiny);
    let model = tiny.load(&Device::cpu().unwrap());
    let prompt = "a tiny prompt";
    let expected = plain::logits(parameters, &prompt.bytes().map(i32::from).collect::<Vec<_>>());
    plain::assert_close::<f16>(&model.logits(prompt).unwrap(), expected.last().unwrap(), &tiny.config.to_string());
}

#[test]
fn a_tied_head_is_stored_under_either_name_or_both() {
    for keep_table in [true, false] {
        assert_computes(&Parameters::random::<f16>(CONFIG, 7), |tiny| {
            tiny.tensors.insert("lm_head.weight".into(), tiny.tensors["wte.weight"].clone());
            tiny.tensors.retain(|name, _| keep_table || name != "wte.weight");
        });
    }
}

#[test]
fn keys_that_change_the_maths_are_obeyed() {
    let configs = [
        Gpt2Config { inner: 72, ..CONFIG },
        Gpt2Config { epsilon: 0.5, ..CONFIG },
        Gpt2Config { scale_by_head_width: false, ..CONFIG },
        Gpt2Config { scale_by_layer: true, ..CONFIG },
        Gpt2Config { vocabulary: 320, ..CONFIG },
    ];
    for config in configs {
        assert_computes(&Parameters::random::<f16>(config, 8), |_| ());
    }
}

#[test]
fn a_bad_or_unsupported_key_is_refused_by_name() {
    let cases = [
        ("model_type", json!("mamba"), "\"mamba\" is not supported"),
        ("model_type", json!(null), "missing"),
        ("activation_function", json!("relu"), "\"relu\" is not supported"),
        ("add_cross_attention", json!(true), "not supported"),
        ("pruned_heads", json!({ "0": [1] }), "not supported"),
        ("quantization_config", json!({ "bits": 4 }), "not supported"),
        ("n_layer", json!(1_000_000_000), "1000000000"),
        ("n_layer", json!("two"), "invalid type"),
        ("n_head", json!(0), "is 0"),
        ("n_head", json!(5), "not a multiple"),
        ("n_embd", json!(u64::MAX), "must be from"),
        ("n_positions", json!(-1), "invalid value"),
        ("layer_norm_epsilon", json!(-1.0), "negative"),
        ("eos_token_id", json!("end"), "invalid type"),
    ];
    for (key, value, complaint) in cases {
        let mut tiny = Tiny::random();
        tiny.config[key] = value;
        generate(tiny.save().path()).fails_with(&["config.json", key, complaint]);
    }
}

#[test]
fn tensors_must_agree_with_the_config() {
    let cases = [
        ("n_layer", json!(3), ["h.2.", "missing"]),
        ("tie_word_embeddings", json!(false), ["lm_head.weight", "missing"]),
        ("n_inner", json!(96), ["h.0.mlp.c_fc.weight", "[48, 192], but config.json implies [48, 96]"]),
        ("vocab_size", json!(1 << 24), ["wte.weight", "[257, 48]"]),
    ];
    for (key, value, words) in cases {
        let mut tiny = Tiny::random();
        tiny.config[key] = value;
        generate(tiny.save().path()).fails_with(&words);
    }
    generate(Tiny { dtype: "I32", ..Tiny::random() }.save().path()).fails_with(&["wte.weight", "I32"]);
}

#[test]
fn a_damaged_file_is_named() {
    let files =
        [("config.json", "JSON"), ("tokenizer.json", "not a valid tokenizer"), ("model.safetensors", "truncated")];
    for (name, complaint) in files {
        let folder = Tiny::random().save();
        let path = folder.path().join(name);
        let bytes = fs::read(&path).unwrap();
        for length in [0, 4, 100, bytes.len() - 1] {
            fs::write(&path, &bytes[..length]).unwrap();
            generate(folder.path()).fails_with(&[name, complaint]);
        }
        fs::write(&path, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 548105171\n").unwrap();
        generate(folder.path()).fails_with(&[name, "git lfs pull"]);
        fs::remove_file(&path).unwrap();
        generate(folder.path()).fails_with(&[name, "No such file"]);
    }
}

#[test]
fn pickled_weights_get_advice() {
    let folder = Tiny::random().save();
    fs::rename(folder.path().join("model.safetensors"), folder.path().join("pytorch_model.bin")).unwrap();
    for model in [folder.path(), &folder.path().join("pytorch_model.bin")] {
        generate(model).fails_with(&["pytorch_model.bin", "save_pretrained"]);
    }
}

#[test]
fn a_model_is_a_folder_its_weights_or_an_id() {
    let folder = Tiny::scripted(tokens("hi")).save();
    let path = |name| folder.path().join(name);
    fs::rename(path("model.safetensors"), path("mine.safetensors")).unwrap();
    assert!(generate(path("mine.safetensors")).succeeds().0.starts_with("hi"));
    assert!(generate("mine.safetensors").current_dir(&folder).succeeds().0.starts_with("hi"));
    generate(path("absent")).fails_with(&["absent", "no such folder"]);
    generate("absent.safetensors").fails_with(&["absent.safetensors", "no such folder or file"]);
    generate(path("config.json")).fails_with(&["not a folder"]);
}

#[test]
fn shards_are_what_their_index_lists() {
    let folder = Tiny { shards: 3, ..Tiny::scripted(tokens("hi")) }.save();
    let path = |name| folder.path().join(name);
    fs::write(path("model-3.safetensors"), "a stray file").unwrap();
    for name in ["", "model.safetensors.index.json", "model-1.safetensors"] {
        assert!(generate(path(name)).succeeds().0.starts_with("hi"));
    }
    fs::copy(path("model-0.safetensors"), path("model-2.safetensors")).unwrap();
    generate(folder.path()).fails_with(&["model-2.safetensors", "is missing, though the index lists it"]);
    fs::remove_file(path("model-2.safetensors")).unwrap();
    generate(folder.path()).fails_with(&["model-2.safetensors", "No such file"]);
    fs::write(path("model.safetensors.index.json"), r#"{"weight_map": {"wte.weight": "../model"}}"#).unwrap();
    generate(folder.path()).fails_with(&["index.json", "../model"]);
}

#[test]
fn a_token_outside_the_vocabulary_is_refused() {
    let folder = Tiny::new(&Parameters::random::<f16>(Gpt2Config { vocabulary: 100, ..CONFIG }, 9)).save();
    generate(folder.path()).arg("z").fails_with(&["token 122", "100"]);
    generate(folder.path()).fails_with(&["no start token"]);
}
