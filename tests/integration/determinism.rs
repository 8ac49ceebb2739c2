//! The same input gives the same bits. A tiny model's kernels are the shortest, so the most of them overlap.

use tilegpt::internals::{Gpt2Config, LlamaConfig, RandomWeights, Transformer, f16};
use tilegpt::{Device, Dtype};

use crate::fixtures::routes::{answers, engine, with_logits};

const STEPS: usize = 1000;

on_both_devices!(a_thousand_steps_repeat_with_overlap_on_and_off);

fn a_thousand_steps_repeat_with_overlap_on_and_off(device: &Device) {
    let sizes = LlamaConfig { layers: 2, width: 72, inner: 100, vocabulary: 331, ..LlamaConfig::LLAMA };
    let llama = LlamaConfig { heads: 6, key_heads: 2, head_width: 16, ..sizes };
    for blueprint in [Gpt2Config::new(3, 3, 48, 331, 1024).blueprint(), llama.blueprint()] {
        let model =
            Transformer::<f16>::load(device, &blueprint.unwrap(), Dtype::F16, &RandomWeights { seed: 3 }).unwrap();
        for batch in [1, 3] {
            let runs = [false, true, true].map(|overlap| {
                device.set_overlap(overlap);
                answers(&engine(&model), (0..batch).map(|row| with_logits(&[row, 1, 2, 3, 4, 5, 6], STEPS)))
            });
            assert!(runs[0].iter().all(|answer| answer.tokens.len() == STEPS));
            assert!(runs[1] == runs[0] && runs[2] == runs[0], "the runs of batch {batch} differ");
        }
    }
}
