//! Chat templates, and conversations that keep their cache.

use std::fs;

use serde_json::json;
use tilegpt::internals::{Gpt2Config, f16};
use tilegpt::{Device, Error};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::plain::assert_same_but_for_a_tie;
use crate::fixtures::program::{Report, Run, generate, subcommand};
use crate::fixtures::tiny::{CONFIG, END, Tiny, greedy, tokens};

const TEMPLATE: &str = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }};{% endfor %}a:";

on_both_devices!(a_later_turn_equals_a_fresh_run);

fn with_template(mut tiny: Tiny, template: &str) -> Tiny {
    *tiny.file("tokenizer_config.json") =
        json!({ "chat_template": template, "bos_token": { "content": "<|endoftext|>" }, "eos_token": "$" });
    tiny
}

fn a_later_turn_equals_a_fresh_run(device: &Device) {
    // The second template forgets all but the last message, so the cache stops agreeing early.
    for (template, remembers) in [(TEMPLATE, true), ("u:{{ messages[-1].content }};a:", false)] {
        // The vocabulary is ASCII, so that a reply's text gives its tokens again.
        let parameters =
            Parameters::random::<f16>(Gpt2Config { vocabulary: 128, context: 256, tied_head: false, ..CONFIG }, 1);
        let model = with_template(Tiny::new(&parameters), template).load(device);
        let options = greedy().max_tokens(11);
        let (mut chat, mut transcript) = (model.chat(&options).unwrap(), String::new());
        for (turn, message) in ["Hello", "Go on", "And then?"].map(|text| text.repeat(9)).iter().enumerate() {
            let refusal = chat.reply(&"x".repeat(300)).unwrap_err();
            assert!(matches!(refusal, Error::PromptTooLong { .. }), "{refusal}");

            let reply = chat.reply(message).unwrap().finish().unwrap();
            assert_eq!(reply.cached_tokens, if remembers { [0, 0, 64][turn] } else { 0 });
            transcript = format!("{}u:{message};a:", if remembers { &transcript } else { "" });
            let fresh = model.generate(&transcript, &options).unwrap().finish().unwrap();
            assert_same_but_for_a_tie(&parameters, &reply, &fresh);
            transcript += &(reply.text + ";");
        }
    }
}

#[test]
fn each_line_of_stdin_is_a_turn() {
    let model = with_template(Tiny::scripted([]), TEMPLATE).save();
    let chat = || {
        let mut command = subcommand("chat", model.path());
        command.args(["--system", "S", "--max-tokens", "2", "--temperature", "0"]).input("hi\r\n\nyo");
        command
    };
    for dtype in ["f16", "int8", "fp8"] {
        assert_eq!(chat().args(["--dtype", dtype]).succeeds().0, "..\n..\n");
    }
    let stdout = chat().arg("--json").succeeds().0;
    let prompts: Vec<_> =
        stdout.lines().map(|line| serde_json::from_str::<Report>(line).unwrap().prompt_tokens).collect();
    assert_eq!(prompts, [tokens("s:S;u:hi;a:"), tokens("s:S;u:hi;a:..;u:yo;a:")]);
}

#[test]
fn templates_follow_jinja_as_transformers_sets_it_up() {
    let cases = [
        ("{{ messages[0]['content'].strip().upper().split('B')[0] }}{{ eos_token }}", "A$"),
        ("{% if add_generation_prompt %}\n  {% if tools is none %}\nyes\n  {% endif %}\n{% endif %}\n", "yes\n"),
        (
            "{% for m in messages[::-1] %}{% generation %}{{ m.role|tojson }}{% endgeneration %}{% break %}{% endfor %}",
            "\"user\"",
        ),
        ("{% set all = namespace(n=0) %}{% set all.n = strftime_now('%Y')|length %}{{ all.n }}", "4"),
        ("{% if true %}\r\na\r\nb\rc\r\n{% endif %}\r\n", "a\nb\nc\n"),
        ("{% for key in {'S2': 0, 'S10': 0, 'S1': 0} %}{{ key }};{% endfor %}", "S2;S10;S1;"),
        ("{{ tools is iterable }}{{ 'a' is sequence }}{{ true is number }}", "FalseTrueTrue"),
        ("{{ {'b': \"'<é>&\", 1: [none]}|tojson }}", "{\"b\": \"'<é>&\", \"1\": [null]}"),
        ("{{ {'b': [], 'a': 1e-7}|tojson(indent=1, sort_keys=true) }}", "{\n \"a\": 1e-07,\n \"b\": []\n}"),
        ("{{ ['😀', 1.0]|tojson(ensure_ascii=true, separators=(',', ':')) }}", "[\"\\ud83d\\ude00\",1.0]"),
        ("{{ 'a,b,c'.rsplit(',', 1) }}{{ 'abc'.removeprefix('a').removesuffix('c') }}", "['a,b', 'c']b"),
    ];
    for (template, expected) in cases {
        let model = with_template(Tiny::scripted([]), template).save();
        assert_eq!(generate(model.path()).args(["--chat", " abc "]).report().prompt_tokens, tokens(expected));
    }
}

#[test]
fn a_template_is_found_in_either_file() {
    let mut tiny = Tiny::scripted([]);
    let named = [json!({ "name": "tools", "template": "no" }), json!({ "name": "default", "template": "list" })];
    tiny.file("tokenizer_config.json")["chat_template"] = json!(named);
    let model = tiny.save();
    assert_eq!(generate(model.path()).arg("--chat").report().prompt_tokens, tokens("list"));
    fs::write(model.path().join("chat_template.jinja"), "file").unwrap();
    assert_eq!(generate(model.path()).arg("--chat").report().prompt_tokens, tokens("file"));
}

#[test]
fn only_a_plain_prompt_gets_the_tokenizers_start_token() {
    let mut tiny = with_template(Tiny::scripted([]), "{{ bos_token }}{{ messages[0].content }}");
    let text = json!({ "Sequence": { "id": "A", "type_id": 0 } });
    tiny.file("tokenizer.json")["post_processor"] = json!({
        "type": "TemplateProcessing",
        "single": [{ "SpecialToken": { "id": "start", "type_id": 0 } }, text],
        "pair": [text, { "Sequence": { "id": "B", "type_id": 0 } }],
        "special_tokens": { "start": { "id": "start", "ids": [END], "tokens": ["<|endoftext|>"] } },
    });
    let model = tiny.save();
    for flag in [None, Some("--chat")] {
        assert_eq!(generate(model.path()).arg("x").args(flag).report().prompt_tokens, [END, b'x'.into()]);
    }
    assert_eq!(generate(model.path()).report().prompt_tokens, [END]);
}

#[test]
fn a_missing_or_failing_template_only_stops_a_chat() {
    generate(Tiny::scripted([]).save().path()).arg("--chat").fails_with(&["no chat template"]);
    subcommand("chat", Tiny::scripted([]).save().path()).fails_with(&["no chat template"]);
    let cases = [
        ("{{ raise_exception('No system role') }}", "No system role"),
        ("{% if %}", "syntax error"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "fuel"),
    ];
    for (template, cause) in cases {
        let model = with_template(Tiny::scripted([]), template).save();
        generate(model.path()).args(["--system", "S"]).fails_with(&["chat template", cause]);
        generate(model.path()).succeeds();
    }
}
