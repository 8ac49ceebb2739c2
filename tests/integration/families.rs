//! Each option of each family, against transformers.

use serde_json::json;
use tilegpt::internals::{bf16, f16};
use tilegpt::{Device, Dtype, Model};

use crate::fixtures::family::Case;
use crate::fixtures::plain::assert_close;
use crate::fixtures::program::{Run, generate_on};

on_both_devices!(every_option_matches_transformers);

fn every_option_matches_transformers(device: &Device) {
    for case in Case::all() {
        let (folder, name) = (case.stored.tiny().save(), &case.stored.name);
        let load = |dtype| Model::load(folder.path(), device, dtype).unwrap();
        let logits = |dtype| load(dtype).logits(&case.prompt).unwrap();
        assert_close::<f16>(&logits(Dtype::F16)[..case.logits.len()], &case.logits, name);
        assert_close::<bf16>(&logits(Dtype::Bf16)[..case.logits.len()], &case.logits, name);

        let mut command = generate_on(&device.to_string(), folder.path());
        let steps = case.greedy.tokens.len();
        let report = command.args(["--max-tokens", &steps.to_string()]).prompt_bytes(&case.prompt).report();
        assert_eq!(report.tokens.len(), steps, "{name}");
        case.greedy.assert_followed_by(&load(Dtype::F16), &report.prompt_tokens, &report.tokens, name);
    }
}

#[test]
fn keys_that_change_the_maths_are_refused_by_name() {
    let changes = [
        (json!({ "model_type": "falcon" }), r#""falcon" is not supported; these are: "gemma3", "gemma3_text", "gpt2""#),
        (json!({ "rope_scaling": { "rope_type": "spiral", "factor": 4.0 } }), "spiral"),
        (json!({ "rope_scaling": { "rope_type": "yarn", "factor": -4.0 } }), "factor is -4"),
        (json!({ "rope_parameters": { "rope_type": "dynamic" } }), "factor is missing"),
        (json!({ "rope_scaling": { "type": "longrope", "long_factor": [1.0], "short_factor": [1.0] } }), "must list 8"),
        (json!({ "rope_scaling": { "rope_type": "llama3", "factor": 4.0 } }), "low_freq_factor"),
        (json!({ "rope_parameters": { "full_attention": { "rope_theta": 9.0 } } }), "rope_parameters"),
        (json!({ "rope_theta": 0.0 }), "rope_theta"),
        (json!({ "rope_interleaved": true }), "rope_interleaved"),
        (json!({ "partial_rotary_factor": 0.5 }), "partial_rotary_factor"),
        (json!({ "hidden_act": "gelu" }), "hidden_act"),
        (json!({ "sliding_window": 8 }), "sliding_window"),
        (json!({ "model_type": "mistral", "num_key_value_heads": 6, "sliding_window": 0 }), "sliding_window is 0"),
        (
            json!({ "model_type": "mistral", "num_key_value_heads": 6, "layer_types": ["full_attention"] }),
            "layer_types",
        ),
        (json!({ "model_type": "mixtral", "num_key_value_heads": 6, "num_experts_per_tok": 9 }), "num_experts_per_tok"),
        (
            json!({ "model_type": "mixtral", "num_key_value_heads": 6, "num_local_experts": 1 << 30 }),
            "count of experts",
        ),
        (json!({ "model_type": "mixtral", "num_key_value_heads": 6 }), "block_sparse_moe.gate.weight is missing"),
        (json!({ "model_type": "phi3", "partial_rotary_factor": 0.2 }), "partial_rotary_factor"),
        (json!({ "model_type": "phi3", "lm_head_bias": true }), "lm_head_bias"),
        (json!({ "model_type": "gemma3_text", "final_logit_softcapping": 30.0 }), "final_logit_softcapping"),
        (json!({ "model_type": "gemma3_text", "hidden_activation": "gelu" }), "hidden_activation"),
        (json!({ "model_type": "gemma3", "text_config": { "use_bidirectional_attention": true } }), "bidirectional"),
        (json!({ "head_dim": 258 }), "head_dim"),
        (json!({ "layer_types": ["full_attention", "sliding_attention"] }), "layer_types"),
        (json!({ "quantization_config": { "bits": 4 } }), "quantization_config"),
        (json!({ "num_key_value_heads": 4 }), "num_key_value_heads"),
        (json!({ "num_attention_heads": 0 }), "num_attention_heads"),
        (json!({ "num_hidden_layers": 1_000_000_000 }), "num_hidden_layers"),
        (json!({ "head_dim": 15 }), "head_dim"),
        (json!({ "head_dim": 32 }), "q_proj.weight"),
        (json!({ "attention_bias": true }), "q_proj.bias"),
    ];
    for (change, cause) in changes {
        let mut case = Case::all().remove(0);
        case.stored.config.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let error =
            Model::load(case.stored.tiny().save().path(), &Device::cpu().unwrap(), Dtype::F16).unwrap_err().to_string();
        assert!(error.contains(cause), "{change} gave: {error}");
    }
}
