//! A tiny GPT-2 in each form that files come in, against transformers. `tests/reference/forms.py` makes the values.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tilegpt::internals::f16;
use tilegpt::{Device, Options};

use crate::fixtures::expected::SCORE_TOLERANCE;
use crate::fixtures::parameters::Array;
use crate::fixtures::plain::assert_close;
use crate::fixtures::tiny::Tiny;

#[derive(Deserialize)]
struct Case<'a> {
    name: String,
    seed: u64,
    config: Value,
    shapes: BTreeMap<String, Vec<usize>>,
    /// The tensors that have another's values.
    copies: BTreeMap<String, String>,
    dtype: &'a str,
    shards: usize,
    post_processor: Value,
    prompt: String,
    prompt_tokens: Vec<u32>,
    /// The vocabulary's last few, after the prompt.
    logits: Vec<f64>,
    mean_nll: f64,
}

on_both_devices!(every_form_matches_transformers);

fn every_form_matches_transformers(device: &Device) {
    let cases: Vec<Case<'static>> = serde_json::from_str(include_str!("../reference/forms.json")).unwrap();
    for case in &cases {
        let Case { name, seed, config, shapes, copies, dtype, shards, post_processor, prompt, .. } = case;
        let array = |(name, shape): (&String, &Vec<usize>)| {
            (name.clone(), Array::random::<f16>(*seed, copies.get(name).unwrap_or(name), shape))
        };
        let tensors = shapes.iter().map(array).collect();
        let mut tiny = Tiny { config: config.clone(), tensors, dtype, shards: *shards, ..Tiny::random() };
        tiny.file("tokenizer.json")["post_processor"] = post_processor.clone();
        let model = tiny.load(device);

        let completion = model.generate(prompt, &Options::default().max_tokens(0)).unwrap().finish().unwrap();
        assert_eq!(completion.prompt_tokens, case.prompt_tokens, "{name}");
        let logits = model.logits(prompt).unwrap();
        assert_close::<f16>(&logits[logits.len() - case.logits.len()..], &case.logits, name);
        let score = model.score(prompt).unwrap();
        assert!((score.mean_nll - case.mean_nll).abs() <= SCORE_TOLERANCE, "{name}: {score:?}, not {}", case.mean_nll);
    }
}
