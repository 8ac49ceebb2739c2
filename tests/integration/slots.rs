//! Sequences that share a batch, against each one alone in a single pass.

use tilegpt::engine::{Gpt2Config, LlamaConfig, Network, RandomWeights, Session, Slots, Transformer, f16};
use tilegpt::{Device, Dtype};

use crate::fixtures::plain::assert_close;
use crate::fixtures::routes::decode;

const VOCABULARY: usize = 331;
/// Longer than a chunk of a prompt.
const LONG: usize = 1100;
const CONTEXT: usize = LONG + 50;
const STEPS: usize = 8;

on_both_devices!(a_sequence_does_not_depend_on_its_slot, scores_follow_from_the_logits);

fn models(device: &Device) -> [Transformer<f16>; 3] {
    let sizes = LlamaConfig { layers: 2, vocabulary: VOCABULARY, context: CONTEXT, ..LlamaConfig::LLAMA };
    let blueprints = [
        Gpt2Config::new(2, 3, 48, VOCABULARY, CONTEXT).blueprint(),
        LlamaConfig { heads: 6, key_heads: 2, head_width: 16, width: 72, inner: 100, ..sizes }.blueprint(),
        LlamaConfig { heads: 2, key_heads: 1, head_width: 128, width: 64, inner: 64, mlp_bias: true, ..sizes }
            .blueprint(),
    ];
    let weights = RandomWeights { seed: 8 };
    blueprints.map(|blueprint| Transformer::load(device, &blueprint.unwrap(), Dtype::F16, &weights).unwrap())
}

fn prompt(length: usize) -> Vec<u32> {
    (0..length).map(|position| ((position * position * 7 + length) % VOCABULARY) as u32).collect()
}

/// The logits that follow each token.
fn one_pass(device: &Device, model: &Transformer<f16>, tokens: &[u32]) -> Vec<Vec<f64>> {
    let mut session = Session::new(model, 1, tokens.len(), tokens.len()).unwrap();
    let mut logits = device.zeros::<f32>(&[tokens.len(), VOCABULARY]).unwrap();
    session.set_prompt(0, &tokens.iter().map(|token| token.cast_signed()).collect::<Vec<_>>()).unwrap();
    session.forward(&mut logits).unwrap();
    logits.to_vec().unwrap().chunks(VOCABULARY).map(|row| row.iter().copied().map(f64::from).collect()).collect()
}

/// Decodes on from sequences that have just been prefilled or decoded, and compares the logits before and after.
fn check_decode(device: &Device, model: &Transformer<f16>, slots: &mut dyn Slots, sequences: &mut [Vec<u32>]) {
    let (before, picks) = (slots.logits().unwrap(), decode(slots, STEPS));
    let (after, batch) = (slots.logits().unwrap(), before.len() / VOCABULARY);
    for (slot, tokens) in sequences.iter_mut().enumerate() {
        tokens.extend(picks[slot][..STEPS].iter().map(|token| token.cast_unsigned()));
        let (expected, what) = (one_pass(device, model, tokens), format!("slot {slot} of {batch}"));
        assert_close::<f16>(&before[slot * VOCABULARY..][..VOCABULARY], &expected[tokens.len() - 1 - STEPS], &what);
        assert_close::<f16>(&after[slot * VOCABULARY..][..VOCABULARY], &expected[tokens.len() - 1], &what);
    }
}

fn a_sequence_does_not_depend_on_its_slot(device: &Device) {
    for model in models(device) {
        // The larger batch leaves its last slot idle.
        for (batch, lengths) in [(1, &[70][..]), (4, &[LONG, 1, 37])] {
            let mut slots = model.slots(batch, CONTEXT).unwrap();
            let mut sequences: Vec<_> = lengths.iter().copied().map(prompt).collect();
            (0..).zip(&sequences).for_each(|(slot, tokens)| slots.prefill_slot(slot, tokens, 0, 0).unwrap());
            check_decode(device, &model, &mut *slots, &mut sequences);

            // A shorter prompt takes the first slot, while the others go on.
            sequences[0] = prompt(5);
            slots.prefill_slot(0, &sequences[0], 0, 0).unwrap();
            check_decode(device, &model, &mut *slots, &mut sequences);

            // It then gets a second turn, on top of its cache.
            let cached = sequences[0].len();
            sequences[0].extend(prompt(9));
            slots.prefill_slot(0, &sequences[0], cached, 0).unwrap();
            check_decode(device, &model, &mut *slots, &mut sequences);
        }
    }
}

fn scores_follow_from_the_logits(device: &Device) {
    for model in models(device) {
        let (mut slots, tokens) = (model.slots(1, 600).unwrap(), prompt(601));
        let loss = |(logits, &next): (Vec<f64>, &u32)| {
            logits.iter().map(|x| x.exp()).sum::<f64>().ln() - logits[next as usize]
        };
        let expected: Vec<_> = one_pass(device, &model, &tokens).into_iter().zip(&tokens[1..]).map(loss).collect();
        assert_close::<f16>(&slots.score(&tokens).unwrap(), &expected, "losses");
        assert_close::<f16>(&slots.score(&tokens[..2]).unwrap(), &expected[..1], "one loss");
        assert!(slots.score(&tokens[..1]).unwrap().is_empty());
        assert!(slots.score(&prompt(602)).is_err());
    }
}
