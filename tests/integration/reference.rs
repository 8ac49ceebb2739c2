//! The published models against transformers. `tests/reference/README.md` says how the expected values were made.

use std::collections::HashMap;
use std::ffi::OsString;

use serde::Deserialize;
use tilegpt::{Device, Dtype, Model};

use crate::fixtures::program::{Run, generate_on};

const GPT2: &str = "openai-community/gpt2";
const DISTILGPT2: &str = "distilbert/distilgpt2";
/// How far the difference between two logits may be from transformers'.
const TOLERANCE: f32 = 0.1;

#[derive(Deserialize)]
struct Case {
    name: String,
    model: String,
    prompt: String,
    prompt_tokens: Vec<u32>,
    max_tokens: usize,
    tokens: Vec<u32>,
    text: String,
    near_ties: HashMap<usize, Vec<u32>>,
    top_logits: Vec<(usize, f32)>,
}

on_both_devices!(gpt2_matches_the_reference);

fn gpt2_matches_the_reference(device: &Device) {
    check_model(device, GPT2);
}

#[test]
fn distilgpt2_matches_the_reference() {
    check_model(&Device::cpu().unwrap(), DISTILGPT2);
}

#[test]
#[cfg(target_os = "linux")]
fn gpt2_on_the_cpu_peaks_under_a_gigabyte() {
    use std::io::Read;
    use std::process::Stdio;

    let mut command = generate_on("cpu", location(GPT2));
    command.args(["The", "--max-tokens", "1023"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    // Once text comes, the weights are loaded and the whole cache is allocated.
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 8]).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();

    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    assert!(peak.trim().parse::<usize>().unwrap() * 1024 < 1_000_000_000, "the peak is {peak} KiB");
}

fn location(id: &str) -> OsString {
    std::env::var_os("TILEGPT_GPT2").filter(|_| id == GPT2).unwrap_or_else(|| id.into())
}

fn check_model(device: &Device, id: &str) {
    let mut cases: Vec<Case> = serde_json::from_str(include_str!("../reference/generate.json")).unwrap();
    cases.retain(|case| case.model == id);
    assert!(!cases.is_empty());
    let model = Model::load(location(id), device, Dtype::F16).unwrap();
    for case in &cases {
        check_logits(&model, case);
        check_continuation(device, case);
    }
}

/// Rounding can shift all of a step's logits together, which changes nothing, so only their differences count.
fn check_logits(model: &Model, case: &Case) {
    let logits = model.logits(&case.prompt).unwrap();
    let errors: Vec<f32> = case.top_logits.iter().map(|&(token, expected)| logits[token] - expected).collect();
    let agree = errors.iter().all(|a| errors.iter().all(|b| (a - b).abs() <= TOLERANCE));
    assert!(agree, "{}: the top logits are off by {errors:?}", case.name);
}

fn check_continuation(device: &Device, case: &Case) {
    let Case { name, .. } = case;
    let mut command = generate_on(&device.to_string(), location(&case.model));
    let report = command.args(["--max-tokens", &case.max_tokens.to_string()]).prompt_bytes(&case.prompt).report();
    assert_eq!(report.device, device.to_string());
    assert_eq!(report.prompt_tokens, case.prompt_tokens, "{name}");
    match report.tokens.iter().zip(&case.tokens).position(|(token, expected)| token != expected) {
        None => assert_eq!((&report.tokens, &report.text), (&case.tokens, &case.text), "{name}"),
        // From here on the two continue different texts, and cannot be compared.
        Some(step) => {
            let is_near_tie = case.near_ties.get(&step).is_some_and(|ties| ties.contains(&report.tokens[step]));
            assert!(is_near_tie, "{name} departs at step {step}: {:?}, not {:?}", report.text, case.text);
        }
    }
}
