//! Scores of texts that are longer than the context, and `tilegpt score`.

use serde_json::Value;
use tilegpt::internals::f16;
use tilegpt::{Device, Error};

use crate::fixtures::expected::SCORE_TOLERANCE;
use crate::fixtures::parameters::Parameters;
use crate::fixtures::plain;
use crate::fixtures::program::{Run, subcommand};
use crate::fixtures::tiny::{CONFIG, CONTEXT, Tiny};

on_both_devices!(windows_overlap_by_half, a_context_is_not_scored, logits_that_are_not_finite_have_no_score);

fn windows_overlap_by_half(device: &Device) {
    let parameters = Parameters::random::<f16>(CONFIG, 3);
    let model = Tiny::new(&parameters).load(device);
    let text = "Each token is scored once, in the first window that holds it, and sees all before it there.";
    let tokens: Vec<i32> = text.bytes().map(i32::from).collect();
    let loss = |index: usize| {
        let start = (0..).step_by(CONTEXT / 2).find(|start| index < start + CONTEXT).unwrap();
        let logits = plain::logits(&parameters, &tokens[start..index]).pop().unwrap();
        plain::loss(&logits, tokens[index].cast_unsigned())
    };
    let losses: Vec<f64> = (1..tokens.len()).map(loss).collect();
    for length in [2, CONTEXT, CONTEXT + 1, CONTEXT * 3 / 2, CONTEXT * 3 / 2 + 1, text.len()] {
        let score = model.score(&text[..length]).unwrap();
        let expected = losses[..length - 1].iter().sum::<f64>() / (length - 1) as f64;
        assert_eq!((score.tokens, score.window), (length, CONTEXT));
        assert!((score.mean_nll - expected).abs() <= SCORE_TOLERANCE, "{score:?}, not {expected}");
    }
}

fn a_context_is_not_scored(device: &Device) {
    let (model, text) = (Tiny::random().load(device), "A context may end anywhere, even some windows into the text.");
    let whole = model.score(text).unwrap().log_likelihood;
    for split in [2, 9, CONTEXT, CONTEXT + 1, text.len() - 1] {
        let (context, rest) = text.split_at(split);
        let (before, score) = (model.score(context).unwrap(), model.score_continuation(context, rest).unwrap());
        assert!((before.log_likelihood + score.log_likelihood - whole).abs() <= SCORE_TOLERANCE * split as f64);
        assert_eq!((score.tokens, score.mean_nll), (rest.len(), -score.log_likelihood / rest.len() as f64));
    }
    let after_the_start = model.score("<|endoftext|>ab").unwrap().log_likelihood;
    assert_eq!(model.score_continuation("", "ab").unwrap().log_likelihood, after_the_start);
    assert!(matches!(model.score_continuation("ab", ""), Err(Error::InvalidOption { .. })));
}

fn logits_that_are_not_finite_have_no_score(device: &Device) {
    let mut tiny = Tiny::scripted([]);
    tiny.values("lm_head.weight")[0] = f32::NAN;
    assert!(matches!(tiny.load(device).score("abc"), Err(Error::NotFinite)));
}

#[test]
fn the_command_prints_text_or_json() {
    let model = Tiny::random().save();
    let score = |text: &str| {
        let mut command = subcommand("score", model.path());
        command.args(["-", "--dtype", "bf16"]).input(text);
        command
    };
    let report: Value = serde_json::from_str(&score("\u{feff}a\r\nb").arg("--json").succeeds().0).unwrap();
    let [mean_nll, perplexity] = ["mean_nll", "perplexity"].map(|key| report[key].as_f64().unwrap());
    assert!(report["tokens"] == 4 && report["window"] == CONTEXT && (perplexity.ln() - mean_nll).abs() < 1e-9);
    assert!(score("a\r\nb").succeeds().0.starts_with(&format!("tokens 4\nmean_nll {mean_nll:.6}\nperplexity ")));
    for text in ["", "a"] {
        score(text).fails_with(&["at least 2 tokens"]);
    }
}

#[test]
fn the_command_ranks_answers_and_outlives_a_bad_file() {
    let model = Tiny::scripted(b"?yes".map(u32::from)).save();
    for (name, text) in [("right", "yes"), ("wrong", "nay"), ("empty", "")] {
        std::fs::write(model.path().join(name), text).unwrap();
    }
    let score =
        |arguments: &[&str]| subcommand("score", ".").current_dir(model.path()).args(arguments).output().unwrap();
    let output = score(&["--context", "Q:", "--json", "wrong", "absent", "empty", "right"]);
    let reports: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout).into_iter().flatten().collect();
    let ([wrong, right], errors) = (<[_; 2]>::try_from(reports).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(wrong["file"] == "wrong" && right["file"] == "right" && right["tokens"] == 3);
    assert!(right["log_likelihood"].as_f64().unwrap() > wrong["log_likelihood"].as_f64().unwrap() + 10.0);
    assert!(output.status.code() == Some(1) && errors.contains("error: absent: ") && errors.contains("error: empty: "));

    let text = |arguments: &[&str]| String::from_utf8(score(arguments).stdout).unwrap();
    let (one, both) = (text(&["right"]), text(&["right", "wrong"]));
    assert!(one.lines().count() == 4 && both.starts_with(&format!("file right\n{one}log_likelihood -")), "{both}");
}
