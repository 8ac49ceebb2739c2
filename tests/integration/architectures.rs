//! Heads' norms, windows, scaled ropes and experts, by every route through the engine, against transformers.
//! `tests/reference/architectures.py` makes the values.

use std::collections::BTreeMap;

use gpu_kernels::PAGE_SIZE;
use serde::Deserialize;
use serde_json::Value;
use tilegpt::internals::{Budget, Engine, Half, Transformer, bf16, blueprint_of, f16};
use tilegpt::{Device, Dtype};

use crate::fixtures::family::Stored;
use crate::fixtures::plain::{assert_close, round_as, tolerance};
use crate::fixtures::program::{Run as _, generate};
use crate::fixtures::routes::{answers, assert_same_logits, budget, with_logits};
use crate::fixtures::tiny::tokens;

on_both_devices!(every_route_matches_transformers, bf16_matches_transformers, experts_are_quantised);

#[derive(Deserialize)]
struct Case {
    #[serde(flatten)]
    stored: Stored,
    /// Their prompts are the start of one text. The first is within the rope's original length, and goes on past it.
    runs: Vec<Run>,
    /// For each option, the first run's last logits from a model that ignores it.
    ignoring: BTreeMap<String, Vec<f64>>,
}

#[derive(Deserialize)]
struct Run {
    prompt: String,
    /// What `generate` picks. None is a near tie.
    tokens: Vec<u32>,
    /// The first few logits before the first of those, and before the last.
    logits: [Vec<f64>; 2],
}

fn cases() -> Vec<Case> {
    serde_json::from_str(include_str!("../reference/architectures.json")).unwrap()
}

/// Runs the prompts together, checks each, and returns how many of its tokens it found in the cache.
#[track_caller]
fn check(engine: &Engine, runs: &[Run], what: &str) -> Vec<usize> {
    let answers = answers(engine, runs.iter().map(|run| with_logits(&tokens(&run.prompt), run.tokens.len())));
    for (Run { prompt, tokens, logits }, answer) in runs.iter().zip(&answers) {
        let what = format!("{what}, after {} tokens", prompt.len());
        for ((_, ours), expected) in [answer.logits.first(), answer.logits.last()].into_iter().flatten().zip(logits) {
            assert_close::<f16>(&ours[..expected.len()], expected, &what);
        }
        assert_eq!(&answer.tokens, tokens, "{what}");
    }
    answers.iter().map(|answer| answer.cached_tokens).collect()
}

fn engine<T: Half>(model: &Transformer<T>, change: impl FnOnce(Budget) -> Budget) -> Engine {
    Engine::new(model, change(budget(model))).unwrap()
}

fn every_route_matches_transformers(device: &Device) {
    for Case { stored, runs, .. } in cases() {
        let (model, name) = (stored.tiny().weights::<f16>(device, Dtype::F16), &stored.name);
        let in_turn = engine(&model, |usual| usual);
        let found = Vec::from_iter(runs.chunks(1).flat_map(|run| check(&in_turn, run, &format!("{name}, alone"))));
        let shared = match budget(&model).stretch {
            None => [0, 1, 2],
            Some(stretch) if stretch.is_gradual => [0, 0, 0],
            Some(stretch) => [0, stretch.restarts.into(), 2],
        };
        assert_eq!(found, shared.map(|pages| pages * PAGE_SIZE), "{name}");
        assert_eq!(check(&in_turn, &runs[2..], &format!("{name}, again")), [2 * PAGE_SIZE]);

        check(&engine(&model, |usual| usual), &runs, &format!("{name}, together"));
        check(
            &engine(&model, |usual| Budget { tokens: 23, short_tokens: 23, sequences: 4, ..usual }),
            &runs,
            &format!("{name}, in chunks"),
        );
        let cramped = |usual| Budget { context: 4 * PAGE_SIZE, first_pages: 6, pages: 6, ..usual };
        check(&engine(&model, cramped), &runs, &format!("{name}, short of pages"));
    }
}

fn bf16_matches_transformers(device: &Device) {
    for Case { stored, runs, .. } in cases() {
        let (tiny, Run { prompt, logits: [expected, _], .. }) = (stored.tiny(), &runs[2]);
        let logits = |dtype| tiny.load_as(device, dtype).logits(prompt).unwrap();
        assert_close::<bf16>(&logits(Dtype::Bf16)[..expected.len()], expected, &stored.name);
        let usual = if stored.name.starts_with("gemma3") { Dtype::Bf16 } else { Dtype::F16 };
        assert_eq!(logits(Dtype::Auto), logits(usual), "{}", stored.name);
    }
}

/// The reference holds the rounded weights in `f16`. Every token goes to all its experts, so none can change its route.
fn experts_are_quantised(device: &Device) {
    let Case { stored, .. } = cases().into_iter().find(|case| case.stored.name == "qwen3-moe").unwrap();
    for dtype in [Dtype::Int8, Dtype::Fp8] {
        let mut tiny = stored.tiny();
        tiny.config["num_experts_per_tok"] = 8.into();
        let model = tiny.weights::<f16>(device, dtype);
        for (_, array) in tiny.tensors.iter_mut().filter(|(name, _)| name.ends_with("_proj.weight")) {
            array.values.chunks_mut(array.shape[1]).for_each(|row| round_as(dtype, row));
        }
        assert_same_logits(device, &model, &tiny.weights(device, Dtype::F16), &format!("{dtype:?}"));
    }
}

#[test]
fn a_model_that_ignored_any_option_would_fail() {
    for Case { stored, runs, ignoring } in cases() {
        assert!(!ignoring.is_empty(), "{}", stored.name);
        for (option, logits) in ignoring {
            let is_far = |(wrong, right): (&f64, &f64)| (wrong - right).abs() > 2.0 * tolerance::<f16>();
            assert!(logits.iter().zip(&runs[0].logits[1]).any(is_far), "{} without {option}", stored.name);
        }
    }
}

#[test]
fn a_type_that_gemma_overflows_gets_a_warning() {
    let gemma = cases().into_iter().find(|case| case.stored.name.starts_with("gemma3")).unwrap();
    let folder = gemma.stored.tiny().save();
    for (dtype, warns) in [("auto", false), ("bf16", false), ("int4", false), ("f16", true), ("int8", true)] {
        let (_, stderr) = generate(folder.path()).args(["a", "--max-tokens", "1", "--dtype", dtype]).succeeds();
        assert_eq!(stderr.contains("can overflow f16"), warns, "{dtype}: {stderr}");
    }
}

#[test]
fn published_configs_are_accepted() {
    let configs: BTreeMap<String, Value> = serde_json::from_str(include_str!("../reference/published.json")).unwrap();
    assert_eq!(configs.len(), 7);
    for (name, config) in configs {
        blueprint_of(&config).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}
