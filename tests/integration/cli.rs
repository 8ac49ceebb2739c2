//! `tilegpt generate` as a user meets it.

use std::fs::File;

use tempfile::TempDir;
use tilegpt::{Device, Dtype, Options};

use crate::fixtures::program::{Run, generate, generate_on, marked_encodings, subcommand, tilegpt};
use crate::fixtures::tiny::{END, Tiny, tokens};

/// Continues a prompt of one token with "héllo".
fn greeter() -> TempDir {
    Tiny::scripted([tokens("héllo"), vec![END]].concat()).save()
}

#[test]
fn stdout_is_exactly_the_text() {
    for dtype in ["f16", "bf16", "int8", "fp8"] {
        let (stdout, stderr) = generate(greeter().path()).args(["x", "--dtype", dtype]).succeeds();
        assert_eq!(stdout, "héllo");
        assert!(stderr.contains("tokens/s"), "{stderr}");
    }
}

#[test]
fn json_is_one_object() {
    let report = generate(greeter().path()).arg("x").report();
    assert_eq!((report.prompt_tokens, report.tokens), (tokens("x"), [tokens("héllo"), vec![END]].concat()));
    assert_eq!([report.text, report.finish_reason, report.device], ["héllo", "stop", "cpu"]);
    for key in ["load_seconds", "prefill_seconds", "decode_seconds", "decode_tokens_per_second"] {
        assert!(report.timing[key].is_f64(), "{key} in {}", report.timing);
    }
}

#[test]
fn limits_end_the_text() {
    let model = Tiny::scripted(tokens("hé")).save();
    let ending = |prompt: &str, max_tokens| {
        let report = generate(model.path()).args([prompt, "--max-tokens", max_tokens]).report();
        [report.text, report.finish_reason]
    };
    assert_eq!(ending("x", "0"), ["", "length"]);
    assert_eq!(ending("x", "2"), ["h\u{fffd}", "length"]);
    assert_eq!(ending(&"x".repeat(30), "18446744073709551615"), ["..", "context"]);
    generate(model.path()).arg("x".repeat(40)).fails_with(&["40 tokens", "holds 32"]);
}

#[test]
fn a_dash_is_stdin() {
    assert_eq!(generate(greeter().path()).arg("-").input("piped").report().prompt_tokens, tokens("piped"));
}

#[test]
fn flags_reach_the_library() {
    let (tiny, flags) = (Tiny::random(), "x --temperature 1.5 --top-k 9 --top-p 0.7 --repetition-penalty 1.3 --seed 4");
    let options = Options::default().temperature(1.5).top_k(9).top_p(0.7).repetition_penalty(1.3).seed(4);
    let expected = tiny.load(&Device::cpu().unwrap()).generate("x", &options).unwrap().finish().unwrap().tokens;
    assert_eq!(subcommand("generate", tiny.save().path()).args(flags.split(' ')).report().tokens, expected);
    assert_eq!(generate(greeter().path()).args(["x", "--stop", "-", "--stop", "llo"]).succeeds().0, "hé");
}

#[test]
fn each_dtype_reaches_the_library() {
    let (tiny, text) = (Tiny::random(), "Each type rounds in its own way.");
    for (name, dtype) in [("f16", Dtype::F16), ("bf16", Dtype::Bf16), ("int8", Dtype::Int8), ("fp8", Dtype::Fp8)] {
        let expected = tiny.load_as(&Device::cpu().unwrap(), dtype).score(text).unwrap().mean_nll;
        let (stdout, _) = subcommand("score", tiny.save().path()).args(["-", "--dtype", name]).input(text).succeeds();
        assert!(stdout.contains(&format!("mean_nll {expected:.6}")), "{name}: {stdout}");
    }
}

#[test]
fn an_empty_prompt_is_the_start_token() {
    assert_eq!(generate(greeter().path()).report().prompt_tokens, [END]);
    assert_eq!(generate(greeter().path()).arg("").report().prompt_tokens, [END]);
}

#[test]
fn a_byte_order_mark_is_honoured_and_line_ends_stay() {
    let (model, text) = (greeter(), "é\r\nb\n");
    for bytes in marked_encodings(text).into_iter().chain([text.into()]) {
        assert_eq!(generate(model.path()).prompt_bytes(&bytes).report().prompt_tokens, tokens(text));
    }
    generate(model.path()).prompt_bytes(b"caf\xe9").fails_with(&["stdin", "not valid UTF-8"]);
    generate(model.path()).prompt_bytes(b"\xff\xfea").fails_with(&["stdin", "not valid UTF-16LE"]);
}

#[test]
fn a_prompt_file_is_read_only_if_it_is_of_a_sane_size() {
    let model = greeter();
    let path = model.path().join("prompt.txt");
    let command = || {
        let mut command = generate(model.path());
        command.arg("--prompt-file").arg(&path);
        command
    };
    command().fails_with(&["prompt.txt", "No such file"]);
    std::fs::write(&path, "from a file").unwrap();
    assert_eq!(command().report().prompt_tokens, tokens("from a file"));
    // The file is sparse, and takes no space.
    File::create(&path).unwrap().set_len(1 << 36).unwrap();
    command().fails_with(&["prompt.txt", "1 MiB"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for format in [None, Some("--json"), Some("--prompts=-")] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let (_, stderr) = generate(greeter().path()).args(format).input(r#"{"prompt": "x"}"#).stdout(writer).succeeds();
        assert!(!stderr.contains("error") && !stderr.contains("panic"), "{stderr}");
    }
}

#[test]
fn logits_that_are_not_finite_are_reported() {
    let mut tiny = Tiny::random();
    tiny.values("h.0.mlp.c_fc.weight").fill(f32::NAN);
    generate(tiny.save().path()).fails_with(&["not finite"]);
}

#[test]
fn with_no_gpu_auto_says_why_and_cuda_fails() {
    let model = greeter();
    let (stdout, stderr) = generate_on("auto", model.path()).env("CUDA_VISIBLE_DEVICES", "").succeeds();
    assert_eq!(stdout, "héllo");
    assert!(stderr.starts_with("using cpu: "), "{stderr}");
    generate_on("cuda", model.path()).env("CUDA_VISIBLE_DEVICES", "").fails_with(&["cuda:0", "--device cpu"]);
}

#[test]
#[ignore = "needs a GPU"]
fn auto_takes_the_gpu() {
    let (stdout, stderr) = generate_on("auto", greeter().path()).succeeds();
    assert_eq!(stdout, "héllo");
    assert!(stderr.starts_with("using cuda:0"), "{stderr}");
}

#[test]
fn bad_arguments_are_refused() {
    let cases = [
        (["--temperature", "-1"], "not negative"),
        (["--temperature", "NaN"], "finite"),
        (["--top-k", "-1"], "--top-k"),
        (["--top-p", "0"], "above 0"),
        (["--top-p", "1.5"], "at most 1"),
        (["--repetition-penalty", "0"], "above 0"),
        (["--stop", ""], "empty"),
        (["--prompts", "-"], "cannot be used with"),
        (["--device", "cuda:x"], "cuda:N"),
        (["--dtype", "f32"], "f16, bf16, int8, fp8"),
        (["--max-tokens", "-1"], "--max-tokens"),
        (["--prompt-file", "-"], "cannot be used with"),
    ];
    for (arguments, complaint) in cases {
        let output = tilegpt().args(["generate", "x"]).args(arguments).env("HF_HUB_OFFLINE", "1").output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && stderr.contains(complaint), "{arguments:?}: {stderr}");
    }
}

#[test]
fn the_version_has_the_commit() {
    let expected = format!("tilegpt {} ({})\n", env!("CARGO_PKG_VERSION"), tilegpt::internals::COMMIT);
    assert_eq!(tilegpt().arg("--version").succeeds().0, expected);
}
