use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};
use serde_json::json;

use super::*;

const MARKERS: [&str; 5] = [THINK, THINK_END, CALL, CALL_END, PYTHON_TAG];
const QWEN: &str = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"x\": 1}}\n</tool_call>";
const LLAMA: &str = r#"{"name": "f", "parameters": {"x": 1}}"#;

/// A model that thinks, whose markers follow the bytes if they are special tokens.
fn dialect(format: Format, has_special_markers: bool) -> Dialect {
    let special = MARKERS.into_iter().zip(256..).filter(|_| has_special_markers).collect();
    Dialect { format: Some(format), thinks: true, special }
}

/// `f` takes a whole number `x`, and `g` nothing.
fn tools(choice: Value, is_strict: bool, parallel: Option<bool>) -> Tools {
    let parameters = json!({
        "$defs": { "x": { "type": "integer" } },
        "properties": { "x": { "$ref": "#/$defs/x" } },
        "required": ["x"],
    });
    let functions = [json!({ "name": "f", "parameters": parameters, "strict": is_strict }), json!({ "name": "g" })];
    let offered = functions.map(|function| json!({ "type": "function", "function": function }));
    Tools::new(Some(offered.into()), Some(choice), parallel).unwrap()
}

/// The reasoning, the content and the calls of `text`, which are the same in pieces of any length.
#[track_caller]
fn parts(splitter: &Splitter, text: &str) -> [String; 3] {
    let letters = Vec::from_iter(text.chars());
    let in_pieces = |length| {
        let (mut splitter, mut parts, mut count) = (splitter.clone(), <[String; 3]>::default(), 0);
        let mut deltas = Vec::from_iter(letters.chunks(length).flat_map(|it| splitter.push(&String::from_iter(it))));
        deltas.extend(splitter.finish());
        for delta in deltas {
            match delta {
                Delta::Reasoning(text) => parts[0] += &text,
                Delta::Content(text) => parts[1] += &text,
                Delta::Call { index, name, arguments, .. } => {
                    assert_eq!(index, count);
                    (parts[2], count) = (format!("{}{name}{arguments}", parts[2]), count + 1);
                }
            }
        }
        assert_eq!(splitter.has_calls(), count > 0);
        parts
    };
    let whole = in_pieces(letters.len());
    (1..letters.len()).for_each(|length| assert_eq!(in_pieces(length), whole, "in pieces of {length}"));
    whole
}

fn splitter(format: Format, prompt: &str) -> Splitter {
    dialect(format, false).plan(&tools(json!("auto"), false, None), None, prompt).unwrap().splitter
}

#[test]
fn calls_come_apart_from_content() {
    let odd = r#"{"s": "é</tool_call>}\"", "n": [-1.50e+3, 123456789012345678901234567890, true, "\u00e9"]}"#;
    let (one, two) = (r#"f{"x": 1}"#, r#"f{"x": 1}f{"x": 1}"#);
    for (format, text, content, calls) in [
        (Format::Hermes, format!("{QWEN}\n{QWEN}\n"), "", two),
        (Format::Hermes, format!("a <b\n\n{QWEN} c "), "a <b c ", one),
        (Format::Hermes, format!("<tool_call>{QWEN}"), "<tool_call>", one),
        (Format::Hermes, QWEN.replace(CALL_END, "</tool"), "", one),
        (Format::Hermes, format!(r#"{CALL}{{"arguments":{odd},"name":"f"}}{CALL_END}"#), "", &format!("f{odd}")),
        (Format::Hermes, format!(r#"{CALL}{{"name": "g"}}"#), "", "g{}"),
        (Format::Llama, format!("\n{LLAMA}; {LLAMA}"), "", two),
        (Format::Llama, format!("See. {PYTHON_TAG}{LLAMA} Done"), "See. Done", one),
        (Format::Llama, LLAMA.replacen('{', r#"{"type": "function", "#, 1), "", one),
    ] {
        assert_eq!(parts(&splitter(format, ""), &text), ["", content, calls], "{text}");
    }
    let single = dialect(Format::Hermes, false).plan(&tools(json!("auto"), false, Some(false)), None, "").unwrap();
    assert_eq!(parts(&single.splitter, &QWEN.repeat(2)), ["", QWEN, one]);
}

#[test]
fn what_is_no_call_is_content_to_the_letter() {
    for (format, call) in [(Format::Hermes, QWEN), (Format::Llama, LLAMA)] {
        let splitter = splitter(format, "");
        let damages = [(r#""f""#, r#""h""#), ("1", "one."), (r#"{"x": 1}"#, "[1]"), ("1}", r#"1}, "y": 2"#), ("{", "")];
        let damaged = damages.map(|(old, new)| call.replacen(old, new, 1));
        let cut = (1..=call.rfind('}').unwrap()).map(|end| call[..end].to_owned());
        let others = [" \n", " a < b <thin ", "{}", "<|python_tag|>search.call()", "a <think>b</think>"];
        for text in damaged.into_iter().chain(cut).chain(others.map(str::to_owned)) {
            assert_eq!(parts(&splitter, &text), ["", &text, ""]);
        }
    }
    let quoted = format!("Write {LLAMA}");
    assert_eq!(parts(&splitter(Format::Llama, ""), &quoted), ["", &quoted, ""]);
}

#[test]
fn reasoning_comes_apart_from_the_answer() {
    for (prompt, text, expected) in [
        ("", "\n<think>\na </b>\n\nc\n</think>\n\nd</think> ", ["a </b>\n\nc", "d</think> ", ""]),
        ("", &format!("<think>{QWEN}</think>\n{QWEN}"), [QWEN, "", r#"f{"x": 1}"#]),
        ("", "<think>\n\n</think>\n\nd", ["", "d", ""]),
        ("", "<think>a</thi", ["a</thi", "", ""]),
        ("<think>\n", "a\n</think>d", ["a", "d", ""]),
        ("<think>\n\n</think>\n\n", "<think>a", ["", "<think>a", ""]),
    ] {
        assert_eq!(parts(&splitter(Format::Hermes, prompt), text), expected);
    }
}

#[test]
fn text_that_starts_no_marker_is_not_held_back() {
    let mut splitter = splitter(Format::Hermes, "");
    assert_eq!(splitter.push("<think>a"), [Delta::Reasoning("a".into())]);
    assert_eq!(splitter.push("</think>b <c> <to"), [Delta::Content("b <c>".into())]);
    assert_eq!(splitter.push("e"), [Delta::Content(" <toe".into())]);
}

/// Asserts which of `replies` the grammar allows, with markers of either kind. Each is its text after a `+` or a `-`.
#[track_caller]
fn check(format: Format, tools: &Tools, schema: Option<&Value>, prompt: &str, replies: &[&str]) {
    let special = MARKERS.into_iter().chain(["<end>"]).map(|marker| [&[0xff], marker.as_bytes()].concat());
    let words = Vec::from_iter((0..=255).map(|byte| vec![byte]).chain(special));
    let trie = TokTrie::from(&TokRxInfo::new(words.len() as u32, words.len() as u32 - 1), &words);
    let environment: TokEnv = std::sync::Arc::new(ApproximateTokEnv::new(trie));
    let mut factory = ParserFactory::new_simple(&environment).unwrap();
    factory.quiet();
    for dialect in [false, true].map(|is_special| dialect(format, is_special)) {
        let grammar = dialect.plan(tools, schema, prompt).unwrap().grammar.unwrap();
        for (sign, mut text) in replies.iter().map(|reply| reply.split_at(1)) {
            let (reply, mut tokens) = (text, Vec::new());
            while let Some(byte) = text.bytes().next() {
                let marker = dialect.special.iter().find(|(marker, _)| text.starts_with(marker));
                tokens.push(marker.map_or(byte.into(), |&(_, token)| token));
                text = &text[marker.map_or(1, |(marker, _)| marker.len())..];
            }
            let mut matcher =
                Matcher::new(Ok(factory.create_parser(TopLevelGrammar::from_lark(grammar.clone())).unwrap()));
            let mut allows = |&token| {
                matcher.compute_mask_or_eos().unwrap().is_allowed(token) && matcher.consume_token(token).is_ok()
            };
            let is_allowed = tokens.iter().all(&mut allows) && matcher.is_accepting().unwrap();
            assert_eq!(is_allowed, sign == "+", "{reply:?} after {prompt:?} in\n{grammar}");
        }
    }
}

/// The calls of a format: a good one, one whose arguments do not fit, one of `g`, and one of a function not offered.
fn samples(format: Format) -> [String; 4] {
    let call = if format == Format::Hermes { QWEN } else { LLAMA };
    let nothing = call.replace(r#""f""#, r#""g""#).replace(r#""x": 1"#, "");
    [call.to_owned(), call.replace('1', "true"), nothing, call.replace(r#""f""#, r#""h""#)]
}

#[test]
fn a_required_or_named_call_is_enforced_after_any_reasoning() {
    for format in [Format::Hermes, Format::Llama] {
        let [good, unfit, other, unknown] = samples(format);
        let (required, named) = (tools(json!("required"), false, None), json!({ "function": { "name": "g" } }));
        let again = if format == Format::Hermes { format!("+{good}\n{other}") } else { format!("+{PYTHON_TAG}{good}") };
        let thought = format!("+<think>\na\n</think>\n\n{good}");
        let replies = [&format!("+{good}"), &format!("-{unfit}"), &format!("-{unknown}"), &again, &thought, "-a", "-"];
        check(format, &required, None, "", &replies);
        check(
            format,
            &required,
            None,
            "<think>\n",
            &[&format!("+a</think>{good}"), &format!("-{good}"), "-a</think>b"],
        );
        let replies = [&format!("+{other}")[..], &format!("-{good}"), &format!("-{other}{other}")];
        check(format, &tools(named, false, None), None, "", &replies);
    }
}

#[test]
fn an_answer_is_calls_or_fits_the_response_format() {
    let schema = json!({ "type": "object", "required": ["nap"], "properties": { "nap": { "type": "integer" } } });
    for schema in [schema, json!({ "type": "object" })] {
        let plain = [r#"+{"nap": 1}"#, "+<think>a</think>\n\n{\"nap\": 1}", "-a", "-<think>a</think>b"];
        check(Format::Hermes, &Tools::default(), Some(&schema), "", &plain);
        for format in [Format::Hermes, Format::Llama] {
            let (tools, [good, ..]) = (tools(json!("auto"), false, None), samples(format));
            check(format, &tools, Some(&schema), "", &[&plain[..], &[&format!("+{good}")]].concat());
        }
    }
}

#[test]
fn a_strict_functions_call_fits_even_if_it_is_optional() {
    for format in [Format::Hermes, Format::Llama] {
        let (strict, [good, unfit, other, _]) = (tools(json!("auto"), true, None), samples(format));
        for before in ["", "<think>a</think>\n\n"] {
            let replies = [("+", &good[..]), ("+", &other), ("+", "a < b {c}"), ("-", &unfit)];
            let replies = replies.map(|(sign, answer)| format!("{sign}{before}{answer}"));
            check(format, &strict, None, "", &replies.each_ref().map(String::as_str));
        }
    }
    let (strict, [good, unfit, ..]) = (tools(json!("auto"), true, None), samples(Format::Hermes));
    let replies = [&format!("+See.\n{good}")[..], &format!("-See.\n{unfit}"), r#"+<think>{"name": 1}</think>a"#];
    check(Format::Hermes, &strict, None, "", &replies);
}
