//! What a line of `--prompts` may hold, and when its result comes.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fixtures::program::{Run, generate};
use crate::fixtures::tiny::{Tiny, tokens};

fn with_template(mut tiny: Tiny) -> TempDir {
    let template = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }};{% endfor %}";
    *tiny.file("tokenizer_config.json") = json!({ "chat_template": template });
    tiny.save()
}

/// The rows, and the lines of stderr that are warnings or errors.
fn run(model: &TempDir, flags: &[&str], lines: &[Value]) -> (Vec<Value>, Vec<String>) {
    let lines = String::from_iter(lines.iter().map(|line| format!("{line}\n")));
    let output = generate(model.path()).args(["--prompts", "-"]).args(flags).input(lines).output().unwrap();
    let remarks = Vec::from_iter(output.stderr.lines().map(Result::unwrap).filter(|line| !line.starts_with("cpu: ")));
    assert_eq!(output.status.success(), !remarks.iter().any(|line| line.starts_with("error")), "{remarks:?}");
    (output.stdout.lines().map(|row| serde_json::from_str(&row.unwrap()).unwrap()).collect(), remarks)
}

#[test]
fn ids_come_back_and_messages_go_through_the_template() {
    let (system, user) = (json!({ "role": "system", "content": "own" }), json!({ "role": "user", "content": "b" }));
    let lines = [
        json!({ "id": { "set": [u64::MAX] }, "messages": [user] }),
        json!({ "id": null, "messages": [system, user] }),
        json!({ "prompt": "a", "options": { "system": "T" } }),
    ];
    let (rows, remarks) = run(&with_template(Tiny::scripted([])), &["--system", "S", "--max-tokens", "1"], &lines);
    assert_eq!((rows.len(), remarks), (3, vec![]));
    for ((row, line), prompt) in rows.iter().zip(&lines).zip(["s:S;u:b;", "s:own;u:b;", "s:T;u:a;"]) {
        assert_eq!((row.get("id"), &row["prompt_tokens"]), (line.get("id"), &json!(tokens(prompt))));
    }
}

#[test]
fn a_lines_options_do_what_the_flags_do() {
    let (model, cases) = (
        with_template(Tiny::random()),
        [
            (json!({ "max_tokens": 3, "logprobs": 2, "chat": true }), "--max-tokens 3 --logprobs 2 --chat"),
            (
                json!({ "temperature": 2, "top_k": 9, "top_p": 0.9, "seed": 5 }),
                "--temperature 2 --top-k 9 --top-p 0.9 --seed 5",
            ),
            (json!({ "temperature": 1, "min_p": 0.5, "seed": 6 }), "--temperature 1 --min-p 0.5 --seed 6"),
            (
                json!({ "repetition_penalty": 9, "presence_penalty": -2 }),
                "--repetition-penalty 9 --presence-penalty -2",
            ),
            (json!({ "frequency_penalty": 2 }), "--frequency-penalty 2"),
            (json!({ "logit_bias": { "97": 100 }, "stop": "aaa" }), "--logit-bias 97=100 --stop aaa"),
            (json!({ "logit_bias": { "256": 100 }, "ignore_eos": true }), "--logit-bias 256=100 --ignore-eos"),
            (json!({ "regex": "[0-9]{4}" }), "--regex [0-9]{4}"),
            (json!({ "choice": ["yes", "no"] }), "--choice yes --choice no"),
        ],
    );
    let lines = cases.each_ref().map(|(options, _)| json!({ "prompt": "x", "options": options }));
    let (rows, remarks) = run(&model, &[], &lines);
    assert_eq!((rows.len(), remarks), (cases.len(), vec![]));
    for (row, (_, flags)) in rows.iter().zip(cases) {
        let mut alone = crate::fixtures::program::subcommand("generate", model.path());
        alone.args(["x", "--json"]).args(flags.split(' '));
        alone.args(if flags.contains("temperature") { &[][..] } else { &["--temperature", "0"] });
        let alone: Value = serde_json::from_str(&alone.succeeds().0).unwrap();
        let outline =
            |row: &Value| (row["prompt_tokens"].clone(), row["tokens"].clone(), row.get("logprobs").is_some());
        assert_eq!(outline(row), outline(&alone), "{flags}");
    }
}

#[test]
fn a_lines_options_replace_the_flags_for_that_line_alone() {
    let options = [json!({ "json_schema": { "const": 17 }, "stop": [] }), json!({ "stop": null }), json!({})];
    let lines = options.map(|options| json!({ "prompt": "x", "options": options }));
    let (rows, _) = run(&Tiny::scripted([]).save(), &["--choice", "a7", "--stop", "7"], &lines);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["text"])), ["17", "a", "a"]);
}

#[test]
fn a_misplaced_option_gets_one_warning_and_a_bad_one_loses_its_line() {
    let lines = [
        json!({ "prompt": "x", "max_tokens": 1, "label": 1, "options": ["A", "B"] }),
        json!({ "prompt": "x", "max_tokens": 1, "options": { "max_token": 1 } }),
        json!({ "prompt": "x", "options": { "max_tokens": -1, "max_token": 1 } }),
        json!({ "prompt": "x", "options": { "top_p": 2 } }),
        json!({ "prompt": "x", "options": { "regex": "a", "choice": ["a"] } }),
        json!({ "messages": [{ "role": "user" }] }),
    ];
    let (rows, remarks) = run(&Tiny::scripted([]).save(), &["--max-tokens", "2"], &lines);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["text"])), ["..", ".."]);
    let expected = [
        "warning: stdin, line 1: \"max_tokens\"",
        "warning: stdin, line 2: options.max_token ",
        "error: stdin, line 3: options.max_tokens",
        "error: stdin, line 4: top-p",
        "error: stdin, line 5: options may have only one",
        "error: stdin, line 6: messages[0].content",
    ];
    assert_eq!(remarks.len(), expected.len(), "{remarks:?}");
    remarks.iter().zip(expected).for_each(|(remark, start)| assert!(remark.starts_with(start), "{remark}"));
}

#[test]
fn a_result_comes_while_the_pipe_is_open_and_quiet() {
    let model = Tiny::scripted([]).save();
    let mut command = generate(model.path());
    command.args(["--prompts", "-", "--max-tokens", "2"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut batch = command.stderr(Stdio::null()).spawn().unwrap();
    let (mut stdin, stdout) = (batch.stdin.take().unwrap(), BufReader::new(batch.stdout.take().unwrap()));
    let (sender, rows) = std::sync::mpsc::channel();
    std::thread::spawn(move || stdout.lines().try_for_each(|row| sender.send(row.unwrap())));
    // The first write stops inside a line, and inside a character.
    for (bytes, prompt) in [(&b"{\"prompt\": \"a\"}\n\n{\"prompt\": \"\xc3"[..], "a"), (b"\xa9\"}\n", "é")] {
        stdin.write_all(bytes).unwrap();
        let row = rows.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&row).unwrap()["prompt_tokens"], json!(tokens(prompt)));
    }
    drop(stdin);
    assert!(batch.wait().unwrap().success());
}
