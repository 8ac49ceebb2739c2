//! Each option of each family, against transformers.

use serde_json::json;
use tile_dsl::{bf16, f16};
use tilegpt::{Device, Dtype, Model};

use super::fixtures::family::Case;
use super::fixtures::plain::assert_close;
use super::fixtures::program::{Run, generate_on};

on_both_devices!(every_option_matches_transformers);

fn every_option_matches_transformers(device: &Device) {
    for case in Case::all() {
        let (folder, name) = (case.tiny().save(), &case.name);
        let logits = |dtype| Model::load(folder.path(), device, dtype).unwrap().logits(&case.prompt).unwrap();
        assert_close::<f16>(&logits(Dtype::F16)[..case.logits.len()], &case.logits, name);
        assert_close::<bf16>(&logits(Dtype::Bf16)[..case.logits.len()], &case.logits, name);

        let mut command = generate_on(&device.to_string(), folder.path());
        let steps = case.greedy.tokens.len();
        let tokens = command.args(["--max-tokens", &steps.to_string()]).prompt_bytes(&case.prompt).report().tokens;
        assert_eq!(tokens.len(), steps, "{name}");
        case.greedy.assert_followed_by(&tokens, name);
    }
}

#[test]
fn bad_keys_are_refused_by_name() {
    let changes = [
        (json!({ "rope_scaling": { "rope_type": "llama3", "factor": 4.0 } }), "low_freq_factor"),
        (json!({ "rope_theta": 0.0 }), "rope_theta"),
        (json!({ "num_key_value_heads": 4 }), "num_key_value_heads"),
        (json!({ "num_attention_heads": 0 }), "num_attention_heads"),
        (json!({ "num_hidden_layers": 1_000_000_000 }), "num_hidden_layers"),
        (json!({ "head_dim": 32 }), "q_proj.weight"),
        (json!({ "attention_bias": true }), "q_proj.bias"),
    ];
    for (change, cause) in changes {
        let mut case = Case::all().remove(0);
        case.config.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let error =
            Model::load(case.tiny().save().path(), &Device::cpu().unwrap(), Dtype::F16).unwrap_err().to_string();
        assert!(error.contains(cause), "{change} gave: {error}");
    }
}
