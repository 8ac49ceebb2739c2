//! The library's stream of text, and the ways in which it ends.

use serde_json::json;
use tilegpt::{Completion, Device, Dtype, Error, FinishReason, Model, Options};

use crate::fixtures::tiny::{CONFIG, CONTEXT, END, Tiny, tokens};

on_both_devices!(
    text_never_splits_a_character,
    every_limit_ends_at_its_token,
    an_end_token_stops_at_any_step,
    a_full_context_ends_generation,
    logits_that_are_not_finite_are_an_error,
);

fn load(device: &Device, tiny: &Tiny) -> Model {
    Model::load(tiny.save(), device, Dtype::F16).unwrap()
}

fn complete(model: &Model, prompt: &str, max_tokens: usize) -> Completion {
    model.generate(prompt, &Options::default().max_tokens(max_tokens)).unwrap().finish().unwrap()
}

fn text_never_splits_a_character(device: &Device) {
    let model = load(device, &Tiny::scripted(tokens("aé€🍉z🍓")));
    let mut generation = model.generate("x", &Options::default().max_tokens(13)).unwrap();
    let pieces: Vec<String> = generation.by_ref().map(Result::unwrap).collect();
    assert_eq!(pieces, ["a", "é", "€", "🍉", "z", "\u{fffd}"]);
    assert_eq!(generation.finish().unwrap().text, pieces.concat());
}

fn every_limit_ends_at_its_token(device: &Device) {
    let script = "abcdefghijklmnopqrs";
    let model = load(device, &Tiny::scripted(tokens(script)));
    for limit in 0..=script.len() {
        let completion = complete(&model, "x", limit);
        assert_eq!((completion.text.as_str(), completion.finish_reason), (&script[..limit], FinishReason::Length));
        assert_eq!(completion.tokens, tokens(&script[..limit]));
    }
}

fn an_end_token_stops_at_any_step(device: &Device) {
    for length in [0, 1, 7, 8, 9] {
        let text = "a".repeat(length);
        let script = [tokens(&text), vec![END]].concat();
        let completion = complete(&load(device, &Tiny::scripted(script.clone())), "x", 20);
        assert_eq!((completion.tokens, completion.text, completion.finish_reason), (script, text, FinishReason::Stop));
    }
}

fn a_full_context_ends_generation(device: &Device) {
    let model = load(device, &Tiny::scripted([]));
    for room in [0, 1, 2, 9, CONTEXT - 1] {
        let completion = complete(&model, &"x".repeat(CONTEXT - room), usize::MAX);
        assert_eq!((completion.text, completion.finish_reason), (".".repeat(room), FinishReason::Context));
    }
    let refusal = model.generate(&"x".repeat(CONTEXT + 1), &Options::default()).unwrap_err();
    assert!(matches!(refusal, Error::PromptTooLong { prompt, context: CONTEXT } if prompt == CONTEXT + 1));
}

fn logits_that_are_not_finite_are_an_error(device: &Device) {
    let mut tiny = Tiny::scripted(tokens("abc"));
    tiny.values("wpe.weight")[3 * CONFIG.width] = f32::NAN;
    let model = load(device, &tiny);
    // A burst may run on into the damage, but only the tokens that were asked for count.
    assert_eq!(complete(&model, "x", 3).text, "abc");

    let mut generation = model.generate("x", &Options::default()).unwrap();
    let items: Vec<_> = generation.by_ref().collect();
    assert!(matches!(items[..], [Ok(_), Ok(_), Ok(_), Err(Error::NotFinite)]), "{items:?}");
    assert!(matches!(generation.finish(), Err(Error::NotFinite)));
}

#[test]
fn end_tokens_are_a_number_a_list_or_null() {
    let mut tiny = Tiny::scripted(tokens("abcd"));
    for (end, text) in [(json!(b'b'), "a"), (json!([END, b'c']), "ab"), (json!(null), "abcd")] {
        tiny.config["eos_token_id"] = end;
        assert_eq!(complete(&load(&Device::cpu().unwrap(), &tiny), "x", 4).text, text);
    }
}
