//! The published models against transformers. `tests/reference/README.md` says how the expected values were made.

use std::ffi::OsString;

use serde::Deserialize;
use serde_json::Value;
use tilegpt::{Device, Dtype, Model};

use crate::fixtures::expected::{Greedy, SCORE_TOLERANCE};
use crate::fixtures::program::{Run, generate_on, subcommand_on};
use crate::fixtures::tiny::greedy;

/// A model's id, and the variable that can name its folder.
type Published = (&'static str, &'static str);

const GPT2: Published = ("openai-community/gpt2", "TILEGPT_GPT2");
const DISTILGPT2: Published = ("distilbert/distilgpt2", "TILEGPT_DISTILGPT2");
const SMOLLM2: Published = ("HuggingFaceTB/SmolLM2-135M-Instruct", "TILEGPT_SMOLLM2");
/// What its template makes of a prompt.
const SMOLLM2_CHAT: &str = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face\
    <|im_end|>\n<|im_start|>user\nPROMPT<|im_end|>\n<|im_start|>assistant\n";
/// How much quantising may add to the mean negative log-likelihood of a text of over [`LONG_TEXT`] tokens.
const QUANTISED_RISES: [(Dtype, f64); 2] = [(Dtype::Int8, 0.02), (Dtype::Fp8, 0.05)];
const LONG_TEXT: usize = 100;
/// How far the difference between two logits may be from transformers'.
const TOLERANCE: f32 = 0.1;

#[derive(Deserialize)]
struct Case {
    name: String,
    model: String,
    prompt: String,
    chat: bool,
    prompt_tokens: Vec<u32>,
    max_tokens: usize,
    #[serde(flatten)]
    greedy: Greedy,
    text: String,
    top_logits: Vec<(usize, f32)>,
}

#[derive(Deserialize)]
struct ScoreCase {
    name: String,
    model: String,
    text: String,
    tokens: usize,
    mean_nll: f64,
}

on_both_devices!(gpt2_matches_the_reference, distilgpt2_matches_the_reference, smollm2_matches_the_reference);

fn gpt2_matches_the_reference(device: &Device) {
    check_model(device, GPT2);
}

fn distilgpt2_matches_the_reference(device: &Device) {
    check_model(device, DISTILGPT2);
}

fn smollm2_matches_the_reference(device: &Device) {
    check_model(device, SMOLLM2);
}

#[test]
#[cfg(target_os = "linux")]
fn gpt2_on_the_cpu_peaks_under_a_gigabyte() {
    use std::io::Read;
    use std::process::Stdio;

    let mut command = generate_on("cpu", location(GPT2));
    command.args(["The", "--max-tokens", "1023"]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    // Once text comes, the weights are loaded.
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 8]).unwrap();
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();

    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    assert!(peak.trim().parse::<usize>().unwrap() * 1024 < 1_000_000_000, "the peak is {peak} KiB");
}

fn location((id, variable): Published) -> OsString {
    std::env::var_os(variable).unwrap_or_else(|| id.into())
}

/// The first case of each kind also goes through the program.
fn check_model(device: &Device, published: Published) {
    let mut cases: Vec<Case> = serde_json::from_str(include_str!("../reference/generate.json")).unwrap();
    let mut scores: Vec<ScoreCase> = serde_json::from_str(include_str!("../reference/score.json")).unwrap();
    cases.retain(|case| case.model == published.0);
    scores.retain(|case| case.model == published.0);
    let model = Model::load(location(published), device, Dtype::F16).unwrap();
    check_program(device, &model, published, &cases[0], &scores[0]);

    let options = |case: &Case| greedy().chat(case.chat).max_tokens(case.max_tokens);
    for case in &cases {
        check_logits(&model, case);
        let alone = model.generate(&case.prompt, &options(case)).unwrap().finish().unwrap();
        check_continuation(&model, case, &alone.prompt_tokens, &alone.tokens, &alone.text);
    }
    cases.retain(|case| (case.chat, case.max_tokens) == (false, 32));
    let batch = model.generate_batch(cases.iter().map(|case| &case.prompt), &options(&cases[0])).unwrap();
    for (case, batched) in cases.iter().zip(batch.map(Result::unwrap)) {
        check_continuation(&model, case, &batched.prompt_tokens, &batched.tokens, &batched.text);
    }
    let mut long_texts = Vec::new();
    for case in &scores {
        let score = model.score(&case.text).unwrap();
        check_score(case, score.tokens, score.mean_nll);
        long_texts.extend((case.tokens > LONG_TEXT).then_some((case, score.mean_nll)));
    }
    drop(model);
    check_quantised(device, published, &long_texts);
}

/// Each case comes with its score in `f16`. `--nocapture` shows the rises.
fn check_quantised(device: &Device, published: Published, cases: &[(&ScoreCase, f64)]) {
    assert!(!cases.is_empty());
    for (dtype, limit) in QUANTISED_RISES {
        let model = Model::load(location(published), device, dtype).unwrap();
        for (ScoreCase { name, text, mean_nll: reference, .. }, in_f16) in cases {
            let mean_nll = model.score(text).unwrap().mean_nll;
            let [over_f16, over_reference] = [in_f16, reference].map(|base| mean_nll - base);
            println!(
                "{name} as {dtype:?} on {device}: {over_f16:+.4} over f16, {over_reference:+.4} over transformers"
            );
            assert!(over_f16 <= limit && over_reference <= limit, "{name} as {dtype:?} rises to {mean_nll}");
        }
    }
}

fn check_program(device: &Device, model: &Model, published: Published, case: &Case, scored: &ScoreCase) {
    let mut command = generate_on(&device.to_string(), location(published));
    let report = command.args(["--max-tokens", &case.max_tokens.to_string()]).prompt_bytes(&case.prompt).report();
    assert_eq!(report.device, device.to_string());
    check_continuation(model, case, &report.prompt_tokens, &report.tokens, &report.text);

    let mut command = subcommand_on("score", &device.to_string(), location(published));
    let score: Value = serde_json::from_str(&command.args(["-", "--json"]).input(&scored.text).succeeds().0).unwrap();
    check_score(scored, score["tokens"].as_u64().unwrap() as usize, score["mean_nll"].as_f64().unwrap());
}

fn check_score(case: &ScoreCase, tokens: usize, mean_nll: f64) {
    assert_eq!(tokens, case.tokens, "{}", case.name);
    assert!((mean_nll - case.mean_nll).abs() <= SCORE_TOLERANCE, "{}: {mean_nll}, not {}", case.name, case.mean_nll);
}

/// Rounding can shift all of a step's logits together, which changes nothing, so only their differences count.
fn check_logits(model: &Model, case: &Case) {
    let prompt = if case.chat { &SMOLLM2_CHAT.replace("PROMPT", &case.prompt) } else { &case.prompt };
    let logits = model.logits(prompt).unwrap();
    let errors: Vec<f32> = case.top_logits.iter().map(|&(token, expected)| logits[token] - expected).collect();
    let agree = errors.iter().all(|a| errors.iter().all(|b| (a - b).abs() <= TOLERANCE));
    assert!(agree, "{}: the top logits are off by {errors:?}", case.name);
}

fn check_continuation(model: &Model, case: &Case, prompt_tokens: &[u32], tokens: &[u32], text: &str) {
    let Case { name, .. } = case;
    assert_eq!(prompt_tokens, case.prompt_tokens, "{name}");
    if case.greedy.assert_followed_by(model, prompt_tokens, tokens, name) {
        assert_eq!(text, case.text, "{name}");
    }
}
