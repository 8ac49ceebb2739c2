//! Log-probabilities against the logits of one plain pass.

use serde_json::Value;
use tilegpt::internals::{
    Budget, Continuation, Engine, Gpt2Config, Prompt, RandomWeights, Report, Request, Sampling, Transformer, engine_of,
    f16,
};
use tilegpt::{Device, Dtype, Logprob};

use crate::fixtures::plain::loss;
use crate::fixtures::program::{Run, generate};
use crate::fixtures::routes::{answers, budget, one_pass, widened};
use crate::fixtures::tiny::{END, Tiny, greedy, tokens};

/// In nats, between two routes that each round to f16.
const TOLERANCE: f64 = 0.01;

on_both_devices!(they_are_the_models_own, a_prompt_is_scored_with_or_without_new_tokens);

#[track_caller]
fn check(Logprob { token, logprob, top, .. }: &Logprob, logits: &[f32], count: usize) {
    let logits = widened(logits);
    let is_close = |token: u32, logprob: f32| (f64::from(logprob) + loss(&logits, token)).abs() < TOLERANCE;
    assert!(is_close(*token, *logprob), "{token} has {logprob}");
    assert!(top.len() == count && top.iter().all(|&(token, logprob)| is_close(token, logprob)), "{top:?}");
    assert!(top.is_sorted_by(|a, b| a.1 >= b.1 && a.0 != b.0), "{top:?}");
    assert!(top.iter().all(|listed| listed.0 != *token || listed.1 == *logprob), "{top:?}");
    let Some(&(least, _)) = top.last() else { return };
    let mut unlisted = (0..).zip(&logits).filter(|(token, _)| top.iter().all(|listed| listed.0 != *token));
    assert!(unlisted.all(|(_, logit)| *logit < logits[least as usize] + TOLERANCE), "{top:?}");
}

/// Whatever the options, in bursts, in chunks, and when the later requests are preempted. The first vocabulary has
/// fewer tokens than are asked for.
fn they_are_the_models_own(device: &Device) {
    for vocabulary in [11, 331, 8209] {
        let blueprint = Gpt2Config::new(1, 2, 32, vocabulary, 400).blueprint().unwrap();
        let model = Transformer::<f16>::load(device, &blueprint, Dtype::F16, &RandomWeights { seed: 4 }).unwrap();
        let hot = Sampling { temperature: 3.0, repetition_penalty: 1.5, presence_penalty: 1.0, ..Sampling::GREEDY };
        let prompt = |length: usize| Vec::from_iter((0..length).map(|at| ((at * at + length) % vocabulary) as u32));
        let requests = [
            Request { logprobs: Some(20), ..Request::greedy(prompt(60), 80) },
            Request { logprobs: Some(0), sampling: hot, ..Request::greedy(prompt(1), 9) },
            Request::greedy(prompt(7), 12),
            Request { logprobs: Some(3), biases: Some([(5, 100.0)].into()), ..Request::greedy(prompt(9), 6) },
            Request { logprobs: Some(2), report: Report::Prompt, sampling: hot, ..Request::greedy(prompt(300), 30) },
        ];
        let tight =
            Budget { context: 384, pages: 7, tokens: 8, sequences: 5, burst: 4, runs_ahead: true, ..budget(&model) };
        for budget in [budget(&model), tight] {
            for (request, answer) in
                requests.iter().zip(answers(&Engine::new(&model, budget).unwrap(), requests.clone()))
            {
                let (sequence, length) = ([&request.prompt[..], &answer.tokens].concat(), request.prompt.len());
                let first = if request.report == Report::Prompt { 1 } else { length };
                let all = [answer.scored, answer.logprobs].concat();
                let Some(count) = request.logprobs else {
                    assert_eq!(all, []);
                    continue;
                };
                assert_eq!(answer.tokens.len(), request.max_tokens);
                assert_eq!(Vec::from_iter(all.iter().map(|it| it.token)), sequence[first..]);
                let logits = one_pass::<f16, f32>(device, &model, &sequence);
                all.iter().zip(&logits[first - 1..]).for_each(|(it, logits)| check(it, logits, count.min(vocabulary)));
            }
        }
    }
}

fn a_prompt_is_scored_with_or_without_new_tokens(device: &Device) {
    let model = Tiny::random().load(device);
    for (text, max_tokens) in [("a", 0), ("a", 1), ("ab", 0), ("echo this", 0), ("echo this", 2)] {
        let options = greedy().max_tokens(max_tokens).ignore_eos(true).logprobs(1).prompt_logprobs(true);
        let mut it = Continuation::new(&model, Prompt::Tokens(&tokens(text)), &options).unwrap();
        for event in it.request(0).into_iter().flat_map(|request| engine_of(&model).submit(request)) {
            assert!(!it.is_finished());
            it.push(&model, &event).unwrap();
        }
        assert!(it.is_finished());
        assert_eq!((it.prompt_logprobs.len(), it.completion.logprobs.len()), (text.len() - 1, max_tokens));
        (1..).zip(&it.prompt_logprobs).for_each(|(end, it)| check(it, &model.logits(&text[..end]).unwrap(), 1));
    }
}

#[test]
fn the_command_reports_them_with_each_tokens_text() {
    let model = Tiny::scripted([b'h'.into(), 0xc3, END]).save();
    let report: Value =
        serde_json::from_str(&generate(model.path()).args(["x", "--json", "--logprobs", "2"]).succeeds().0).unwrap();
    let picks = report["logprobs"].as_array().unwrap();
    assert_eq!(Vec::from_iter(picks.iter().map(|pick| &pick["text"])), ["h", "\u{fffd}", "<|endoftext|>"]);
    for (pick, token) in picks.iter().zip(report["tokens"].as_array().unwrap()) {
        let [best, second] = &pick["top"].as_array().unwrap()[..] else { panic!("{pick}") };
        assert!(pick["token"] == *token && best["token"] == *token && best["logprob"] == pick["logprob"], "{pick}");
        assert!(second["logprob"].as_f64() < best["logprob"].as_f64() && best["logprob"].as_f64() < Some(0.0));
    }
}
