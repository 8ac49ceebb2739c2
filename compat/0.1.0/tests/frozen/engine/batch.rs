//! Many prompts at once, through the library and through `--prompts`.

use std::process::Output;

use serde_json::json;
use tile_dsl::f16;
use tilegpt::{Device, Error, Options};

use super::fixtures::parameters::{Gpt2Config, Parameters};
use super::fixtures::plain::assert_same_but_for_a_tie;
use super::fixtures::program::{Report, Run, generate, marked_encodings};
use super::fixtures::tiny::{CONFIG, CONTEXT, END, Tiny, greedy, tokens};

on_both_devices!(
    a_prompt_gives_the_same_tokens_alone,
    an_endless_batch_is_read_as_it_runs,
    a_bad_prompt_loses_no_other
);

/// There are more prompts than slots. The first are short, so the slots have to grow; then long and short take turns.
fn a_prompt_gives_the_same_tokens_alone(device: &Device) {
    let parameters = Parameters::random::<f16>(Gpt2Config { tied_head: false, ..CONFIG }, 1);
    let mut tiny = Tiny::new(&parameters);
    // Many end tokens make rows finish at different steps.
    tiny.config["eos_token_id"] = (200..=END).step_by(4).collect();
    let model = tiny.load(device);
    let prompt = |index: usize| -> String {
        let length = if index < 70 { index % 4 } else { index * 13 % (CONTEXT + 1) };
        (0..length).map(|place| char::from(b'a' + ((index * 7 + place * place) % 26) as u8)).collect()
    };
    let (prompts, options) = ((0..200).map(prompt).collect::<Vec<_>>(), greedy().max_tokens(12));
    let results: Vec<_> = model.generate_batch(&prompts, &options).unwrap().map(Result::unwrap).collect();
    assert_eq!(results.len(), prompts.len());
    for (prompt, batched) in prompts.iter().zip(results) {
        assert_same_but_for_a_tie(&parameters, &batched, &model.generate(prompt, &options).unwrap().finish().unwrap());
    }
}

fn an_endless_batch_is_read_as_it_runs(device: &Device) {
    let model = Tiny::scripted([]).load(device);
    let prompts = std::iter::repeat("x");
    let results = model.generate_batch(prompts, &greedy().max_tokens(2)).unwrap().take(2000);
    assert_eq!(Vec::from_iter(results.map(|result| result.unwrap().text)), [".."; 2000]);
}

fn a_bad_prompt_loses_no_other(device: &Device) {
    let mut tiny = Tiny::scripted([]);
    tiny.values("wte.weight")[usize::from(b'!') * CONFIG.width] = f32::NAN;
    let (model, long) = (tiny.load(device), "x".repeat(CONTEXT + 1));
    // The later prompts run in slots that the damaged ones have filled with NaN.
    let prompts = ["!!!!", "x", &long].repeat(60);
    let results: Vec<_> = model.generate_batch(&prompts, &greedy().max_tokens(3)).unwrap().collect();
    assert_eq!(results.len(), prompts.len());
    for three in results.chunks(3) {
        let [Err(Error::NotFinite), Ok(good), Err(Error::PromptTooLong { .. })] = three else { panic!("{three:?}") };
        assert_eq!(good.text, "...");
    }
}

#[test]
fn equal_prompts_draw_differently_and_a_seed_repeats_them() {
    let model = Tiny::random().load(&Device::cpu().unwrap());
    let run = || -> Vec<_> {
        let results = model.generate_batch(["x"; 2], &Options::default().seed(3).max_tokens(16)).unwrap();
        results.map(|result| result.unwrap().tokens).collect()
    };
    let first = run();
    assert_ne!(first[0], first[1]);
    assert_eq!(first, run());
}

/// Each result's line and prompt, and stderr.
fn run_file(bytes: impl AsRef<[u8]>, status: i32) -> (Vec<(usize, Vec<u32>)>, String) {
    let model = Tiny::scripted([]).save();
    let Output { status: actual, stdout, stderr } =
        generate(model.path()).args(["--prompts", "-", "--max-tokens", "2"]).input(bytes).output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!(actual.code(), Some(status), "{stderr}");
    let row =
        |line: &str| serde_json::from_str(line).map(|row: Report| (row.line.unwrap(), row.prompt_tokens)).unwrap();
    (String::from_utf8(stdout).unwrap().lines().map(row).collect(), stderr)
}

#[test]
fn marks_blank_lines_and_crlf_are_fine() {
    // In UTF-16, one byte of "Ċ" is a line feed's.
    let text = "{\"prompt\": \"Ċ\\r\\n\", \"id\": 7}\r\n\r\n  \n{\"prompt\": \"\"}";
    for bytes in marked_encodings(text) {
        assert_eq!(run_file(bytes, 0).0, [(1, tokens("Ċ\r\n")), (4, vec![END])]);
    }
    assert_eq!(run_file("", 0).0, []);
}

#[test]
fn a_bad_line_is_reported_with_its_number() {
    let line = |prompt: String| json!({ "prompt": prompt }).to_string().into_bytes();
    let bad = [
        b"{\"prompt\": ".to_vec(),
        b"{\"prompt\": 5}".to_vec(),
        b"[\"x\"]".to_vec(),
        b"{\"prompt\": \"caf\xe9\"}".to_vec(),
        line("x".repeat(40)),
        line("x".repeat(3 << 20)),
    ];
    let lines: Vec<_> = bad.iter().flat_map(|bytes| [bytes.clone(), line("ok".into())]).collect();
    let (rows, stderr) = run_file(lines.join(&b'\n'), 1);
    assert_eq!(rows, [2, 4, 6, 8, 10, 12].map(|number| (number, tokens("ok"))));
    for number in ["1", "3", "5", "7", "9", "11"] {
        assert!(stderr.split(|letter: char| !letter.is_ascii_digit()).any(|word| word == number), "{number}: {stderr}");
    }
}
