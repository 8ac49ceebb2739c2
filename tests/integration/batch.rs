//! Many prompts at once, through the library and through `--prompts`.

use std::cell::Cell;
use std::process::Output;

use serde_json::json;
use tilegpt::internals::{Gpt2Config, f16};
use tilegpt::{Device, Error, Options};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::plain::assert_same_but_for_a_tie;
use crate::fixtures::program::{Report, Run, generate, marked_encodings};
use crate::fixtures::tiny::{CONFIG, CONTEXT, END, Tiny, greedy, tokens};

on_both_devices!(
    a_prompt_gives_the_same_tokens_alone,
    an_endless_batch_is_read_as_it_runs,
    a_bad_prompt_loses_no_other
);

/// There are more prompts than the CPU runs at once. The first are short; then long and short take turns.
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
    let taken = Cell::new(0);
    let prompts = std::iter::repeat("x").inspect(|_| taken.set(taken.get() + 1));
    let mut held = None;
    for (index, result) in model.generate_batch(prompts, &greedy().max_tokens(2)).unwrap().take(2000).enumerate() {
        assert_eq!(result.unwrap().text, "..");
        assert!(taken.get() <= index + 1024);
        assert_eq!(*held.get_or_insert(device.allocated_bytes()), device.allocated_bytes());
    }
}

fn a_bad_prompt_loses_no_other(device: &Device) {
    let mut tiny = Tiny::scripted([]);
    tiny.values("wte.weight")[usize::from(b'!') * CONFIG.width] = f32::NAN;
    let (model, long) = (tiny.load(device), "x".repeat(CONTEXT + 1));
    // The later prompts run in pages that the damaged ones have filled with NaN.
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

#[test]
fn a_shared_prefix_is_reported_as_cached() {
    let model = Tiny::new(&Parameters::random::<f16>(Gpt2Config { context: 256, ..CONFIG }, 1)).save();
    let line = |ending| json!({ "prompt": "x".repeat(150) + ending }).to_string() + "\n";
    let (stdout, _) =
        generate(model.path()).args(["--prompts", "-"]).input(["a", "b", "c"].map(line).concat()).succeeds();
    let cached = |row| serde_json::from_str::<serde_json::Value>(row).unwrap()["timing"]["cached_tokens"].clone();
    assert_eq!(stdout.lines().map(cached).collect::<Vec<_>>(), [0, 128, 128]);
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
        (b"{\"prompt\": ".to_vec(), "not JSON"),
        (b"{\"prompt\": 5}".to_vec(), "\"prompt\" string"),
        (b"[\"x\"]".to_vec(), "\"prompt\" string"),
        (b"{\"prompt\": \"caf\xe9\"}".to_vec(), "not valid UTF-8"),
        (line("x".repeat(40)), "40 tokens"),
        (line("x".repeat(3 << 20)), "1 MiB"),
    ];
    let lines: Vec<_> = bad.iter().flat_map(|(bytes, _)| [bytes.clone(), line("ok".into())]).collect();
    let (rows, stderr) = run_file(lines.join(&b'\n'), 1);
    assert_eq!(rows, [2, 4, 6, 8, 10, 12].map(|number| (number, tokens("ok"))));
    assert_eq!(stderr.lines().count(), bad.len(), "{stderr}");
    for (index, (_, cause)) in bad.iter().enumerate() {
        let place = format!("stdin, line {}: ", 2 * index + 1);
        assert!(stderr.lines().any(|line| line.contains(&place) && line.contains(cause)), "{place}{stderr}");
    }
}
