//! The published models against transformers.

use std::ffi::OsString;

use serde::Deserialize;
use serde_json::Value;
use tilegpt::{Device, Dtype, Model};

use super::fixtures::expected::{Greedy, SCORE_TOLERANCE};
use super::fixtures::program::{Run, generate_on, subcommand_on};
use super::fixtures::tiny::greedy;

/// A model's id, and the variable that can name its folder.
type Published = (&'static str, &'static str);

const GPT2: Published = ("openai-community/gpt2", "TILEGPT_GPT2");
const SMOLLM2: Published = ("HuggingFaceTB/SmolLM2-135M-Instruct", "TILEGPT_SMOLLM2");
/// What its template makes of a prompt.
const SMOLLM2_CHAT: &str = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face\
    <|im_end|>\n<|im_start|>user\nPROMPT<|im_end|>\n<|im_start|>assistant\n";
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

on_both_devices!(gpt2_matches_the_reference, smollm2_matches_the_reference);

fn gpt2_matches_the_reference(device: &Device) {
    check_model(device, GPT2);
}

fn smollm2_matches_the_reference(device: &Device) {
    check_model(device, SMOLLM2);
}

fn location((id, variable): Published) -> OsString {
    std::env::var_os(variable).unwrap_or_else(|| id.into())
}

/// The first case of each kind also goes through the program.
fn check_model(device: &Device, published: Published) {
    let mut cases: Vec<Case> = serde_json::from_str(include_str!("../../reference/generate.json")).unwrap();
    let mut scores: Vec<ScoreCase> = serde_json::from_str(include_str!("../../reference/score.json")).unwrap();
    cases.retain(|case| case.model == published.0);
    scores.retain(|case| case.model == published.0);
    check_program(device, published, &cases[0], &scores[0]);

    let model = Model::load(location(published), device, Dtype::F16).unwrap();
    let options = |case: &Case| greedy().chat(case.chat).max_tokens(case.max_tokens);
    for case in &cases {
        check_logits(&model, case);
        let alone = model.generate(&case.prompt, &options(case)).unwrap().finish().unwrap();
        check_continuation(case, &alone.prompt_tokens, &alone.tokens, &alone.text);
    }
    cases.retain(|case| (case.chat, case.max_tokens) == (false, 32));
    let batch = model.generate_batch(cases.iter().map(|case| &case.prompt), &options(&cases[0])).unwrap();
    for (case, batched) in cases.iter().zip(batch.map(Result::unwrap)) {
        check_continuation(case, &batched.prompt_tokens, &batched.tokens, &batched.text);
    }
    for case in &scores {
        let score = model.score(&case.text).unwrap();
        check_score(case, score.tokens, score.mean_nll);
    }
}

fn check_program(device: &Device, published: Published, case: &Case, scored: &ScoreCase) {
    let mut command = generate_on(&device.to_string(), location(published));
    let report = command.args(["--max-tokens", &case.max_tokens.to_string()]).prompt_bytes(&case.prompt).report();
    assert_eq!(report.device, device.to_string());
    check_continuation(case, &report.prompt_tokens, &report.tokens, &report.text);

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

fn check_continuation(case: &Case, prompt_tokens: &[u32], tokens: &[u32], text: &str) {
    let Case { name, .. } = case;
    assert_eq!(prompt_tokens, case.prompt_tokens, "{name}");
    if case.greedy.assert_followed_by(tokens, name) {
        assert_eq!(text, case.text, "{name}");
    }
}
