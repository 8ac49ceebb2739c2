//! Tokenizers and settings in the forms that transformers reads. The expected tokens are its own.

use std::fs;

use serde_json::{Value, json};
use tilegpt::internals::{Gpt2Config, f16};
use tilegpt::{Device, Dtype, Model};

use crate::fixtures::family::Case;
use crate::fixtures::parameters::Parameters;
use crate::fixtures::program::{Run, generate, marked_encodings};
use crate::fixtures::tiny::{CONFIG, END, Tiny, greedy};

fn roomy() -> Tiny {
    Tiny::new(&Parameters::random::<f16>(Gpt2Config { vocabulary: 300, ..CONFIG }, 1))
}

#[test]
fn tokens_that_only_the_settings_name_are_whole() {
    let listed = json!({ "257": { "content": "<a>", "special": true }, "258": { "content": "<b>", "lstrip": true } });
    type File = (&'static str, Value);
    let cases: [(&[File], &[u32]); 4] = [
        (&[("tokenizer_config.json", json!({ "added_tokens_decoder": listed }))], &[END, 257, 258]),
        (&[("added_tokens.json", json!({ "<b>": 258, "<a>": 257 }))], &[END, 257, 32, 258]),
        (
            &[(
                "special_tokens_map.json",
                json!({ "bos_token": { "content": "<b>" }, "additional_special_tokens": ["<a>"] }),
            )],
            &[257, 258, 32, 257],
        ),
        // The newer list makes the older files count for nothing.
        (
            &[
                ("tokenizer_config.json", json!({ "added_tokens_decoder": listed })),
                ("special_tokens_map.json", json!({ "bos_token": "<b>" })),
            ],
            &[END, 257, 258],
        ),
    ];
    for (files, expected) in cases {
        let mut tiny = roomy();
        tiny.files.extend(files.iter().cloned());
        tiny.file("tokenizer_config.json")["chat_template"] = json!("{{ bos_token }}<a> <b>");
        assert_eq!(generate(tiny.save().path()).arg("--chat").report().prompt_tokens, expected, "{files:?}");
    }
}

#[test]
fn a_vocabulary_and_its_merges_make_a_tokenizer() {
    let cases: [(Value, &[u32]); 3] = [
        (json!({}), &[257, 258, END]),
        (json!({ "add_bos_token": true, "add_prefix_space": true }), &[END, 32, 257, 258, END]),
        (json!({ "tokenizer_class": "Qwen2TokenizerFast" }), &[257, 49, 50, END]),
    ];
    for (settings, expected) in cases {
        let mut tiny = roomy();
        let mut vocabulary = tiny.files.remove("tokenizer.json").unwrap()["model"]["vocab"].take();
        (vocabulary["<|endoftext|>"], vocabulary["hi"], vocabulary["12"]) = (END.into(), 257.into(), 258.into());
        tiny.files.extend([("vocab.json", vocabulary), ("tokenizer_config.json", settings)]);
        let folder = tiny.save();
        generate(folder.path()).fails_with(&["merges.txt"]);
        fs::write(folder.path().join("merges.txt"), "\u{feff}#version: 0.2\r\nh i\r\n1 2\r\n").unwrap();
        assert_eq!(generate(folder.path()).arg("hi12<|endoftext|>").report().prompt_tokens, expected);
    }
}

#[test]
fn settings_are_read_as_python_and_editors_write_them() {
    let folder = Tiny::scripted([]).save();
    let path = folder.path().join("config.json");
    let config = fs::read_to_string(&path).unwrap();
    let with = |keys: &str| format!("{}, {keys}}}", config.trim_end_matches('}'));
    for bytes in
        marked_encodings(&with(r#""a": [-Infinity, NaN], "b": "\" NaN", "c": 1000000000000000019884624838656"#))
    {
        fs::write(&path, bytes).unwrap();
        generate(folder.path()).succeeds();
    }
    fs::write(&path, with(r#""layer_norm_epsilon": NaN"#)).unwrap();
    generate(folder.path()).fails_with(&["layer_norm_epsilon", "NaN"]);
}

#[test]
fn qwen2_has_32_heads_of_keys_unless_it_says_null() {
    let mut tiny =
        Case::all().into_iter().find(|case| case.stored.config["model_type"] == "qwen2").unwrap().stored.tiny();
    tiny.config.as_object_mut().unwrap().remove("num_key_value_heads");
    generate(tiny.save().path()).fails_with(&["num_key_value_heads is 32"]);
    tiny.config["num_key_value_heads"] = Value::Null;
    generate(tiny.save().path()).fails_with(&["k_proj", "shape"]);
}

/// The tokenizer puts a mark before every text, and has tokens that span a space.
#[test]
fn a_long_text_has_the_tokens_that_it_would_have_whole() {
    let mut tiny = Tiny::new(&Parameters::random::<f16>(Gpt2Config::new(1, 1, 8, 300, 200_000), 1));
    let pieces = ["_", "a", "b", "é", "_a", "b_", "ab", "b__a"];
    let tokenizer = json!({
        "normalizer": { "type": "Sequence", "normalizers": [
            { "type": "Prepend", "prepend": "_" }, { "type": "Replace", "pattern": { "String": " " }, "content": "_" },
        ] },
        "model": {
            "type": "BPE",
            "vocab": Value::from_iter(pieces.into_iter().zip(0..)),
            "merges": [["_", "a"], ["b", "_"], ["a", "b"], ["b_", "_a"]],
        },
    });
    *tiny.file("tokenizer.json") = tokenizer.clone();
    let model = Model::load(tiny.save(), &Device::cpu().unwrap(), Dtype::F16).unwrap();
    let (whole, mut random) =
        (tokenizer.to_string().parse::<tokenizers::Tokenizer>().unwrap(), fastrand::Rng::with_seed(1));
    for letters in [&['a', 'b', ' ', 'é'][..], &['a', 'b', 'é']] {
        let text = String::from_iter((0..190_000).map(|_| *random.choice(letters).unwrap()));
        let ours = model.generate(&text, &greedy().max_tokens(0)).unwrap().finish().unwrap().prompt_tokens;
        assert!(ours == whole.encode_fast(text, true).unwrap().get_ids());
    }
}
