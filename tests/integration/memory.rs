//! What an engine holds on its device, and the limits on it.

use gpu_kernels::PAGE_SIZE;
use tilegpt::internals::{Budget, Engine, Gpt2Config, RandomWeights, Request, Transformer, f16};
use tilegpt::{Device, Dtype, Error, FinishReason, Limits, Model};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::program::{Run, generate};
use crate::fixtures::routes::{answers, budget};
use crate::fixtures::tiny::{CONFIG, Tiny, greedy};

/// Of [`CONFIG`]: keys and values in each layer, and the token.
const PAGE_BYTES: usize = PAGE_SIZE * (CONFIG.layers * 2 * CONFIG.width * 2 + 4);

on_both_devices!(memory_follows_the_need, limits_bound_the_cache, two_models_share_a_device);

fn memory_follows_the_need(device: &Device) {
    let blueprint = Gpt2Config { context: 1024, ..CONFIG }.blueprint().unwrap();
    let model = Transformer::<f16>::load(device, &blueprint, Dtype::F16, &RandomWeights { seed: 4 }).unwrap();
    let weights = device.allocated_bytes();
    let bytes = |requests: u32, length: usize| {
        let engine = Engine::new(&model, Budget { first_pages: 1, sequences: 4, ..budget(&model) }).unwrap();
        answers(&engine, (0..requests).map(|token| Request::greedy(vec![token; length], 20)));
        device.allocated_bytes() - weights
    };
    let base = bytes(8, 100);
    assert_eq!(bytes(80, 100), base, "ten times the requests");
    assert!((base + 1..=10 * base).contains(&bytes(8, 1000)), "ten times the length");
    assert_eq!(device.allocated_bytes(), weights);
}

fn long() -> Tiny {
    let mut tiny = Tiny::new(&Parameters::random::<f16>(Gpt2Config { context: 1024, ..CONFIG }, 1));
    tiny.config["eos_token_id"] = serde_json::json!([]);
    tiny
}

fn limits_bound_the_cache(device: &Device) {
    let (folder, none) = (long().save(), Limits::default());
    let load = |limits: Limits| Model::load_with(folder.path(), device, Dtype::F16, &limits);
    for (limits, context) in [(none.clone().kv_memory(4 * PAGE_BYTES - 1), 192), (none.clone().max_context(100), 100)] {
        let model = load(limits).unwrap();
        for completion in model.generate_batch(["a", "b", "c", "d", "e"], &greedy()).unwrap().map(Result::unwrap) {
            assert_eq!((completion.tokens.len(), completion.finish_reason), (context - 1, FinishReason::Context));
        }
        let refusal = model.generate(&"x".repeat(context + 1), &greedy()).unwrap_err();
        assert!(matches!(refusal, Error::PromptTooLong { context: held, .. } if held == context), "{refusal}");
    }
    for limits in [none.clone().kv_memory(PAGE_BYTES - 1), none.max_context(0)] {
        assert!(matches!(load(limits), Err(Error::InvalidOption { .. })));
    }
}

fn two_models_share_a_device(device: &Device) {
    let models = [b'a', b'b'].map(|letter| Tiny::scripted([letter.into(); 9]).load(device));
    let [first, second] = models.each_ref().map(|model| model.generate("x", &greedy().max_tokens(9)).unwrap());
    assert_eq!(first.zip(second).map(|(a, b)| a.unwrap() + &b.unwrap()).collect::<String>(), "ab".repeat(9));
}

#[test]
fn the_flags_take_sizes_as_people_type_them() {
    let folder = long().save();
    let run = |flag: &str, value: &str| {
        let mut command = generate(folder.path());
        command.args(["x", "--max-tokens", "300", flag, value]);
        command
    };
    for (size, tokens) in [("50kb", 127), ("0.1 MB", 255), ("25000", 63), ("1GiB", 300), ("900TB", 300)] {
        assert_eq!(run("--kv-memory", size).report().tokens.len(), tokens, "{size}");
    }
    assert_eq!(run("--max-context", "9").report().tokens.len(), 8);
    for (flag, value, cause) in [
        ("--kv-memory", "20", "at least"),
        ("--kv-memory", "-1GB", "--kv-memory"),
        ("--max-context", "0", "--max-context"),
    ] {
        let output = run(flag, value).output().unwrap();
        assert!(
            output.status.code() == Some(2) && String::from_utf8_lossy(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}
