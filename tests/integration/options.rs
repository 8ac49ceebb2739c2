//! The options that OpenAI's API adds to transformers', as flags.

use crate::fixtures::program::{Run, generate, subcommand};
use crate::fixtures::tiny::{END, Tiny};

#[test]
fn each_flag_reaches_the_sampler() {
    let model = Tiny::scripted([b'a'.into(), b'a'.into(), END, b'b'.into()]).save();
    let text =
        |flags: &str| generate(model.path()).args(["x", "--max-tokens", "5"]).args(flags.split(' ')).report().text;
    assert_eq!(text("--min-p 0"), "aa");
    assert_eq!(text("--ignore-eos"), "aab.");
    assert_eq!(text("--logit-bias 122=100 --logit-bias 121=-1"), "zzzzz");
    let hot = ["x", "--temperature", "5", "--seed", "1", "--min-p", "0.9"];
    assert_eq!(subcommand("generate", model.path()).args(hot).report().text, "aa");
    // The script's token leads by under 7, and this brings `z` within 2 of it.
    for penalty in ["--presence-penalty", "--frequency-penalty"] {
        assert_eq!(text(&format!("--logit-bias 122=6 {penalty} 2")), "az");
    }
}

#[test]
fn a_value_out_of_range_is_a_usage_error() {
    let model = Tiny::random().save();
    for (flag, value, words) in [
        ("--min-p", "1.5", "from 0 to 1"),
        ("--min-p", "nan", "from 0 to 1"),
        ("--presence-penalty", "-2.5", "presence penalty is -2.5"),
        ("--frequency-penalty", "inf", "frequency penalty is inf"),
        ("--logit-bias", "7=101", "from -100 to 100"),
        ("--logit-bias", "7", "as in 198=-5"),
        ("--logit-bias", "257=1", "vocabulary ends at 256"),
        ("--logprobs", "21", "limit is 20"),
    ] {
        let output = generate(model.path()).args([flag, value]).output().unwrap();
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(words),
            "{output:?}"
        );
    }
}
