//! The same input gives the same bits. A tiny model's kernels are the shortest, so the most of them overlap.

use tilegpt::engine::{Gpt2Config, RandomWeights, Session, Slots, Transformer, f16};
use tilegpt::{Device, Dtype};

const STEPS: usize = 1000;
const PROMPT: usize = 7;

#[test]
#[ignore = "needs a GPU"]
fn a_thousand_gpu_steps_repeat_with_overlap_on_and_off() {
    let device = Device::cuda(0).unwrap();
    let blueprint = Gpt2Config::new(3, 3, 48, 331, 1024).blueprint().unwrap();
    let model = Transformer::load(&device, &blueprint, Dtype::F16, &RandomWeights { seed: 3 }).unwrap();
    for batch in [1, 3] {
        let runs = [false, true, true, false].map(|overlap| {
            device.set_overlap(overlap);
            decode(&model, batch)
        });
        for (index, run) in runs.iter().enumerate().skip(1) {
            let difference = run.iter().zip(&runs[0]).position(|(burst, first)| burst != first);
            assert_eq!(difference, None, "the burst at which run {index} of batch {batch} departs from the first");
        }
    }
}

/// Each burst's tokens, and the bits of its last logits.
fn decode(model: &Transformer<f16>, batch: usize) -> Vec<(Vec<i32>, Vec<u32>)> {
    let mut session = Session::new(model, batch, PROMPT, PROMPT + STEPS).unwrap();
    session.set_prompt(0, &(0..(batch * PROMPT) as i32).collect::<Vec<_>>()).unwrap();
    session.prefill().unwrap();
    let burst = session.capture_burst().unwrap();
    let replay = |_| {
        burst.replay().unwrap();
        let logits = session.logits().unwrap();
        assert!(logits.iter().all(|logit| logit.is_finite()));
        (session.tokens().unwrap(), logits.into_iter().map(f32::to_bits).collect())
    };
    (0..STEPS / session.burst_steps()).map(replay).collect()
}
