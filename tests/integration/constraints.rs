//! Constrained output, from a model of random weights, which left to itself writes nothing that fits.

use regex::Regex;
use serde_json::{Value, json};
use tilegpt::internals::{Gpt2Config, enforceable, f16};
use tilegpt::{Completion, Device, Dtype, Error, FinishReason, Model, Options};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::program::{Run, generate, marked_encodings};
use crate::fixtures::tiny::{CONFIG, END, Tiny, greedy};

on_both_devices!(every_reply_fits_its_schema, every_label_is_a_choice, every_text_matches_its_regex);

/// Its last tokens are padding, which the tokenizer does not have.
fn tiny() -> Tiny {
    Tiny::new(&Parameters::random::<f16>(Gpt2Config { context: 400, vocabulary: 300, ..CONFIG }, 1))
}

fn hundred(model: &Model, options: Options) -> Vec<String> {
    let replies = model.generate_batch(["Go:"; 100], &options.temperature(1.0).seed(7)).unwrap();
    let text = |reply: Result<Completion, Error>| {
        let Completion { text, finish_reason, tokens, .. } = reply.unwrap();
        assert_eq!((finish_reason, tokens.last()), (FinishReason::Stop, Some(&END)), "{text}");
        text
    };
    replies.map(text).collect()
}

fn schema() -> Value {
    let fields = json!({
        "name": { "type": "string", "maxLength": 6 },
        "age": { "type": "integer", "minimum": 18, "maximum": 99 },
        "pets": { "type": "array", "items": { "$ref": "#/$defs/pet" }, "minItems": 1, "maxItems": 3 },
    });
    json!({
        "type": "object", "properties": fields, "required": ["name", "age", "pets"], "additionalProperties": false,
        "$defs": { "pet": { "anyOf": [{ "enum": ["cat", "émeu"] }, { "type": "null" }] } },
    })
}

#[track_caller]
fn assert_fits(text: &str) {
    let reply: Value = serde_json::from_str(text).unwrap();
    let (name, pets) = (reply["name"].as_str().unwrap(), reply["pets"].as_array().unwrap());
    assert!(reply.as_object().unwrap().len() == 3 && name.chars().count() <= 6, "{text}");
    assert!((18..=99).contains(&reply["age"].as_i64().unwrap()) && (1..=3).contains(&pets.len()), "{text}");
    assert!(pets.iter().all(|pet| pet.is_null() || pet == "cat" || pet == "émeu"), "{text}");
}

fn distinct(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts.dedup();
    texts
}

fn every_reply_fits_its_schema(device: &Device) {
    let replies = hundred(&tiny().load(device), Options::default().json_schema(schema().to_string()));
    replies.iter().for_each(|text| assert_fits(text));
    assert_eq!(distinct(replies).len(), 100);
}

/// Neither a bias nor `ignore_eos` gets past the constraint.
fn every_label_is_a_choice(device: &Device) {
    let choices = ["a.*/|\\d\n", "no", "no way", "日本"];
    let options = Options::default().choices(choices).logit_bias(b'x'.into(), 100.0).ignore_eos(true);
    assert_eq!(distinct(hundred(&tiny().load(device), options)), choices);
}

fn every_text_matches_its_regex(device: &Device) {
    let model = tiny().load(device);
    for (pattern, whole) in
        [(r"\d{3}/[\w]-(é|ü)?", "^[0-9]{3}/[0-9a-zA-Z_]-(é|ü)?$"), ("^a{0,2}$", "^a{0,2}$"), ("", "^$")]
    {
        let (texts, whole) = (hundred(&model, Options::default().top_k(0).regex(pattern)), Regex::new(whole).unwrap());
        assert!(texts.iter().all(|text| whole.is_match(text)), "{texts:?}");
    }
}

#[test]
fn a_grammar_may_have_special_tokens_and_json() {
    let mut tiny = tiny();
    let added = json!({ "257": { "content": "<|call|>", "special": true }, "258": { "content": "</call>" } });
    tiny.file("tokenizer_config.json")["added_tokens_decoder"] = added;
    let (model, schema) = (tiny.load(&Device::cpu().unwrap()), enforceable(&schema()).unwrap());
    for special in ["<|call|>", "<[257]>"] {
        let options = greedy().lark(format!("start: {special} body \"</call>\"\nbody: %json {schema}"));
        for (kept, start) in [(vec![], ""), (vec![257], "<|call|>")] {
            let reply = model.generate("Go:", &options.clone().keep_tokens(kept)).unwrap().finish().unwrap();
            assert_eq!(reply.tokens[0], 257);
            assert_fits(reply.text.strip_prefix(start).and_then(|text| text.strip_suffix("</call>")).unwrap());
        }
    }
}

#[test]
fn what_cannot_be_enforced_is_refused_with_the_reason() {
    let model = tiny().load(&Device::cpu().unwrap());
    let (of, nested) =
        (|schema: Value| greedy().json_schema(schema.to_string()), |depth| "[".repeat(depth) + &"]".repeat(depth));
    let cases = [
        (of(json!({ "type": "array", "uniqueItems": true })), "uniqueItems"),
        (of(json!({ "not": { "type": "null" }, "x-guidance": { "lenient": true } })), "not"),
        (of(json!({ "oneOf": [{ "type": "integer" }, { "type": "number" }] })), "oneOf"),
        (of(json!({ "type": "string", "format": "colour" })), "colour"),
        (of(json!({ "type": "integer", "minimum": 2, "maximum": 1 })), "Unsatisfiable"),
        (of(json!(false)), "Unsatisfiable"),
        (of(json!({ "$ref": "#/$defs/missing" })), "missing"),
        (of(json!([])), "must be a JSON object"),
        (of(json!({ "description": "x".repeat(256 << 10) })), "limit of 256 KiB"),
        (greedy().json_schema("{"), "not JSON"),
        (greedy().json_schema(nested(65)), "limit of 64 levels"),
        (greedy().json_schema(nested(100_000)), "limit of 64 levels"),
        (greedy().regex("a("), "unclosed group"),
        (greedy().regex("a\\"), "incomplete escape"),
        (greedy().regex("(?=a)"), "look-around"),
        (greedy().regex("(".repeat(300) + &")".repeat(300)), "(250)"),
        (greedy().regex("a".repeat(300_000)), "limit of 256 KiB"),
        (greedy().choices([""]), "none may be empty"),
        (greedy().choices([""; 0]), "at least one"),
    ];
    for (options, reason) in cases {
        let error = model.generate("Go:", &options).unwrap_err();
        assert!(matches!(error, Error::Constraint { .. }) && error.to_string().contains(reason), "{reason}: {error}");
        assert!(model.generate_batch(["Go:"], &options).is_err());
    }

    let mut endless = tiny();
    endless.config["eos_token_id"] = Value::Null;
    let model = Model::load(endless.save(), &Device::cpu().unwrap(), Dtype::F16).unwrap();
    assert!(model.generate("Go:", &greedy().regex("a")).unwrap_err().to_string().contains("no end token"));
}

#[test]
fn a_chain_of_references_is_followed_or_refused_within_the_stack() {
    let model = tiny().load(&Device::cpu().unwrap());
    let follow = |length: usize| {
        let link = |index: usize| (format!("{index}"), json!({ "$ref": format!("#/d/{}", index + 1) }));
        let links = (0..length).map(link).chain([(length.to_string(), json!({ "const": 1 }))]);
        let schema = json!({ "$ref": "#/d/0", "d": Value::Object(links.collect()) }).to_string();
        model.generate("Go:", &greedy().json_schema(schema))?.finish()
    };
    assert_eq!(follow(60).unwrap().text.trim(), "1");
    // The longest that a schema has room for.
    assert!(follow(9000).unwrap_err().to_string().contains("limit of 128"));
}

#[test]
fn the_command_takes_a_schema_a_regex_or_choices() {
    let model = tiny().save();
    let file = model.path().join("schema.json");
    for bytes in marked_encodings(&format!("{:#}", schema()).replace('\n', "\r\n")) {
        std::fs::write(&file, bytes).unwrap();
        assert_fits(&generate(model.path()).args(["--max-tokens", "390", "--json-schema"]).arg(&file).report().text);
    }
    assert_eq!(generate(model.path()).args(["--regex", "-[x]{3}"]).report().text, "-xxx");
    let label = generate(model.path()).args(["--choice", "-1", "--choice", "+1"]).report().text;
    assert!(label == "-1" || label == "+1", "{label}");
    generate(model.path()).args(["--regex", "("]).fails_with(&["regex", "unclosed group"]);
    for (flags, words) in
        [(&["--regex", "a", "--choice", "b"][..], "cannot be used with"), (&["--json-schema", "absent"], "absent")]
    {
        let output = generate(model.path()).args(flags).output().unwrap();
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(words),
            "{output:?}"
        );
    }
}
