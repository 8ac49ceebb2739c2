//! The library's stream of text, and the ways in which it ends.

use serde_json::json;
use tilegpt::{Completion, Device, Error, FinishReason, Model, Options};

use super::fixtures::tiny::{CONFIG, CONTEXT, END, Tiny, greedy, tokens};

on_both_devices!(
    text_never_splits_a_character,
    every_limit_ends_at_its_token,
    an_end_token_stops_at_any_step,
    a_full_context_ends_generation,
    logits_that_are_not_finite_are_an_error,
    one_logit_that_is_not_finite_is_an_error,
    a_stop_text_may_span_tokens,
    a_seed_repeats_and_a_tiny_temperature_is_greedy,
);

fn complete(model: &Model, prompt: &str, max_tokens: usize) -> Completion {
    model.generate(prompt, &greedy().max_tokens(max_tokens)).unwrap().finish().unwrap()
}

fn text_never_splits_a_character(device: &Device) {
    let model = Tiny::scripted(tokens("aé€🍉z🍓")).load(device);
    let mut generation = model.generate("x", &greedy().max_tokens(13)).unwrap();
    let pieces: Vec<String> = generation.by_ref().map(Result::unwrap).collect();
    assert_eq!(pieces, ["a", "é", "€", "🍉", "z", "\u{fffd}"]);
    assert_eq!(generation.finish().unwrap().text, pieces.concat());
}

fn every_limit_ends_at_its_token(device: &Device) {
    let script = "abcdefghijklmnopqrs";
    let model = Tiny::scripted(tokens(script)).load(device);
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
        let completion = complete(&Tiny::scripted(script.clone()).load(device), "x", 20);
        assert_eq!((completion.tokens, completion.text, completion.finish_reason), (script, text, FinishReason::Stop));
    }
}

fn a_full_context_ends_generation(device: &Device) {
    let model = Tiny::scripted([]).load(device);
    for room in [0, 1, 2, 9, CONTEXT - 1] {
        let completion = complete(&model, &"x".repeat(CONTEXT - room), usize::MAX);
        assert_eq!((completion.text, completion.finish_reason), (".".repeat(room), FinishReason::Context));
    }
    let refusal = model.generate(&"x".repeat(CONTEXT + 1), &greedy()).unwrap_err();
    assert!(matches!(refusal, Error::PromptTooLong { prompt, context: CONTEXT, .. } if prompt == CONTEXT + 1));
}

fn logits_that_are_not_finite_are_an_error(device: &Device) {
    let mut tiny = Tiny::scripted(tokens("abc"));
    tiny.values("wpe.weight")[3 * CONFIG.width] = f32::NAN;
    let model = tiny.load(device);
    // A burst may run on into the damage, but only the tokens that were asked for count.
    assert_eq!(complete(&model, "x", 3).text, "abc");

    let mut generation = model.generate("x", &greedy()).unwrap();
    let items: Vec<_> = generation.by_ref().collect();
    assert!(matches!(items[..], [Ok(_), Ok(_), Ok(_), Err(Error::NotFinite)]), "{items:?}");
    assert!(matches!(generation.finish(), Err(Error::NotFinite)));
}

fn one_logit_that_is_not_finite_is_an_error(device: &Device) {
    for damage in [f32::NAN, f32::INFINITY] {
        let mut tiny = Tiny::scripted([]);
        tiny.values("lm_head.weight")[0] = damage;
        assert!(matches!(tiny.load(device).generate("x", &greedy()), Err(Error::NotFinite)));
    }
}

fn a_stop_text_may_span_tokens(device: &Device) {
    let model = Tiny::scripted(tokens("one €, two €€!")).load(device);
    let run = |options: Options| {
        let mut generation = model.generate("x", &options).unwrap();
        let streamed: String = generation.by_ref().map(Result::unwrap).collect();
        let completion = generation.finish().unwrap();
        assert_eq!(streamed, completion.text);
        (completion.text, completion.tokens, completion.finish_reason)
    };
    let stopped = ("one €, two ".into(), tokens("one €, two €€"), FinishReason::Stop);
    assert_eq!(run(greedy().stop("!").stop("€€")), stopped);
    // What was held back in case it became a stop text comes out at the end.
    assert_eq!(run(greedy().stop("€€").max_tokens(7)), ("one €".into(), tokens("one €"), FinishReason::Length));
}

fn a_seed_repeats_and_a_tiny_temperature_is_greedy(device: &Device) {
    let model = Tiny::random().load(device);
    let run = |options: Options| model.generate("x", &options).unwrap().finish().unwrap().tokens;
    let seeded = |seed| Options::default().temperature(2.0).seed(seed);
    assert_eq!(run(seeded(1)), run(seeded(1)));
    assert_ne!(run(seeded(1)), run(seeded(2)));
    assert_ne!(run(Options::default().temperature(2.0)), run(Options::default().temperature(2.0)));
    for narrow in [seeded(1).temperature(1e-40), seeded(1).top_k(1), seeded(1).top_p(1e-6)] {
        assert_eq!(run(narrow), run(greedy()));
    }
    assert_ne!(run(greedy().repetition_penalty(100.0)), run(greedy()));
}

#[test]
fn a_continuation_keeps_its_first_space() {
    let mut tiny = Tiny::scripted(tokens(" b"));
    // As in SentencePiece, the decoder drops the space at the start of a text.
    let tokenizer = tiny.file("tokenizer.json");
    let strip = json!({ "type": "Strip", "content": " ", "start": 1, "stop": 0 });
    tokenizer["decoder"] = json!({ "type": "Sequence", "decoders": [tokenizer["decoder"], strip] });
    let model = tiny.load(&Device::cpu().unwrap());
    assert_eq!([complete(&model, "x", 2).text, complete(&model, "", 2).text], [" b", "b"]);
}

#[test]
fn an_invalid_fallback_byte_spoils_no_other_text() {
    let mut tiny = Tiny::scripted([0, 1, b'b'.into(), 0, 1]);
    let tokenizer = tiny.file("tokenizer.json");
    tokenizer["model"]["vocab"] = json!({ "<0x0A>": 0, "<0xF0>": 1, "a": b'a', "b": b'b' });
    tokenizer["decoder"] = json!({ "type": "ByteFallback" });
    assert_eq!(complete(&tiny.load(&Device::cpu().unwrap()), "a", 5).text, "\n\u{fffd}b\n\u{fffd}");
}

#[test]
fn a_token_that_only_pads_the_vocabulary_has_no_text() {
    let mut tiny = Tiny::scripted(tokens("a\0b"));
    tiny.file("tokenizer.json")["model"]["vocab"].as_object_mut().unwrap().retain(|_, id| *id != 0);
    let completion = complete(&tiny.load(&Device::cpu().unwrap()), "x", 3);
    assert_eq!((completion.tokens, completion.text.as_str()), (tokens("a\0b"), "ab"));
}

#[test]
fn the_generation_config_overrides_end_tokens() {
    let mut tiny = Tiny::scripted(tokens("abcd"));
    tiny.config["eos_token_id"] = json!(b'b');
    for (end, text) in [(json!(b'd'), "abc"), (json!([END, b'c']), "ab"), (json!(null), "a")] {
        tiny.file("generation_config.json")["eos_token_id"] = end;
        assert_eq!(complete(&tiny.load(&Device::cpu().unwrap()), "x", 4).text, text);
    }
}

#[test]
fn end_tokens_are_a_number_a_list_or_null() {
    let mut tiny = Tiny::scripted(tokens("abcd"));
    for (end, text) in [(json!(b'b'), "a"), (json!([END, b'c']), "ab"), (json!(null), "abcd")] {
        tiny.config["eos_token_id"] = end;
        assert_eq!(complete(&tiny.load(&Device::cpu().unwrap()), "x", 4).text, text);
    }
}
