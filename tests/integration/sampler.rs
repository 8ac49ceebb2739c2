//! Draws on the device against the exact distribution, from a model whose logits never change.

use tilegpt::internals::{Engine, Gpt2Config, Request, Sampling, Transformer, Weight, WeightSource, f16};
use tilegpt::{Device, Dtype, Error};

use crate::fixtures::routes::{answers, engine};

/// Enough for two parts, and no multiple of a group.
const VOCABULARY: usize = 8209;
const WIDTH: usize = 8;
const BATCH: usize = 8;
const STEPS: usize = 400;

on_both_devices!(
    frequencies_fit,
    the_penalty_follows_the_sequence,
    only_generated_tokens_are_counted,
    a_seed_repeats_beside_any_other_options,
    bad_logits_give_no_token
);

/// All weights are zero, but for the final bias and the column of the head that it picks.
struct Constant<'a>(&'a [f32]);

impl WeightSource for Constant<'_> {
    fn contains(&self, _: &str) -> bool {
        true
    }

    fn read<T: Weight>(&self, name: &str, _: &[usize], start: usize, weights: &mut [T]) -> Result<(), Error> {
        let value = |index: usize| match (name, index % WIDTH) {
            ("ln_f.bias", 0) => 1.0,
            ("lm_head.weight", 0) => self.0[index / WIDTH],
            _ => 0.0,
        };
        (start..).zip(weights).for_each(|(index, weight)| *weight = T::narrow(value(index)));
        Ok(())
    }

    fn read_transposed<T: Weight>(&self, _: &str, [rows, columns]: [usize; 2]) -> Result<Vec<T>, Error> {
        Ok(vec![T::default(); rows * columns])
    }
}

/// The token with this rank. Pairs of ranks share a group, and the pairs are scattered.
fn token(rank: usize) -> usize {
    (rank / 2 * 3001 + rank % 2) % VOCABULARY
}

/// 400 distinct logits from 1 down, exact in f16, and then a flat tail.
fn logits() -> Vec<f32> {
    let mut logits = vec![-8.0; VOCABULARY];
    (0..400).for_each(|rank| logits[token(rank)] = 1.0 - rank.min(20) as f32 / 8.0 - rank as f32 / 128.0);
    logits
}

fn constant(device: &Device, logits: &[f32]) -> Engine {
    let config = Gpt2Config { tied_head: false, ..Gpt2Config::new(1, 1, WIDTH, VOCABULARY, 512) };
    engine(&Transformer::<f16>::load(device, &config.blueprint().unwrap(), Dtype::F16, &Constant(logits)).unwrap())
}

fn request(prompt: &[u32], sampling: Sampling, seed: u64, steps: usize) -> Request {
    Request { sampling, seed, ..Request::greedy(prompt.to_vec(), steps) }
}

fn generate(engine: &Engine, requests: impl IntoIterator<Item = Request>) -> Vec<Vec<u32>> {
    answers(engine, requests).into_iter().map(|answer| answer.tokens).collect()
}

/// The tokens that can be drawn, likeliest first, with their probabilities.
fn distribution(logits: &[f32], Sampling { temperature, top_k, top_p, min_p, .. }: Sampling) -> Vec<(i32, f64)> {
    let mut kept: Vec<_> = (0..).zip(logits.iter().map(|&logit| f64::from(logit / temperature).exp())).collect();
    kept.sort_by(|a, b| b.1.total_cmp(&a.1));
    kept.truncate(if top_k == 0 { VOCABULARY } else { top_k });
    let (needed, mut total) = (f64::from(top_p) * kept.iter().map(|(_, weight)| weight).sum::<f64>(), 0.0);
    kept.retain(|(_, weight)| {
        let keeps = total < needed;
        total += if keeps { *weight } else { 0.0 };
        keeps
    });
    let floor = f64::from(min_p) * kept[0].1;
    kept.retain(|(_, weight)| *weight >= floor);
    let total: f64 = kept.iter().map(|(_, weight)| weight).sum();
    kept.into_iter().map(|(token, weight)| (token, weight / total)).collect()
}

fn frequencies_fit(device: &Device) {
    let settings =
        [(1.0, 0, 1.0), (0.5, 5, 1.0), (0.7, 0, 0.8), (1.5, 50, 0.9), (3.0, 300, 0.95), (1.0, 1 << 40, 1e-9)];
    let with_min_p = [((0.7, 0, 1.0), 0.2), ((2.0, 50, 0.9), 0.5)];
    for ((temperature, top_k, top_p), min_p) in settings.map(|it| (it, 0.0)).into_iter().chain(with_min_p) {
        let sampling = Sampling { temperature, top_k, top_p, min_p, ..Sampling::GREEDY };
        let requests = [0, 1, 2, 3, 4, 5, 1 << 32, u64::MAX].map(|seed| request(&[0], sampling, seed, STEPS));
        let draws = generate(&constant(device, &logits()), requests).concat();
        assert_eq!(draws.len(), BATCH * STEPS);
        let mut counts = vec![0.0; VOCABULARY];
        draws.iter().for_each(|&token| counts[token as usize] += 1.0);

        // Tokens share a bin until it expects 20 draws.
        let mut bins = vec![(0.0, 0.0)];
        for (token, probability) in distribution(&logits(), sampling) {
            if bins[bins.len() - 1].1 >= 20.0 {
                bins.push((0.0, 0.0));
            }
            let (seen, expected) = bins.last_mut().unwrap();
            (*seen, *expected) = (*seen + counts[token as usize], *expected + probability * draws.len() as f64);
        }
        assert_eq!(bins.iter().map(|(seen, _)| seen).sum::<f64>(), draws.len() as f64, "{sampling:?} drew a cut token");
        let chi_square: f64 = bins.iter().map(|(seen, expected)| (seen - expected).powi(2) / expected).sum();
        let freedom = (bins.len() - 1) as f64;
        assert!(
            chi_square <= freedom + 4.0 * (2.0 * freedom).sqrt() + 1e-6,
            "{sampling:?}: {chi_square} for {freedom}"
        );
    }
}

fn the_penalty_follows_the_sequence(device: &Device) {
    let (penalty, steps, greedy) = (7.3, 40, Sampling::GREEDY);
    for sampling in
        [greedy, Sampling { temperature: 1e-40, ..greedy }, Sampling { temperature: 2.0, top_k: 1, ..greedy }]
    {
        // With positive logits the penalty divides, and with negative ones it multiplies.
        for shift in [4.0, -2.0] {
            let logits: Vec<_> = logits().iter().map(|logit| logit + shift).collect();
            let (engine, sampling) = (constant(device, &logits), Sampling { repetition_penalty: penalty, ..sampling });
            // All but the first of the long prompts find their first token in a shared page.
            let long = [vec![token(0) as u32], vec![token(3) as u32; 70]].concat();
            for prompt in [long, vec![token(1) as u32]] {
                let mut sequence = prompt.clone();
                for _ in 0..steps {
                    let score = |token: &u32| match logits[*token as usize] {
                        logit if sequence.contains(token) => (logit * penalty).min(logit / penalty),
                        logit => logit,
                    };
                    sequence.push((0..VOCABULARY as u32).max_by(|a, b| score(a).total_cmp(&score(b))).unwrap());
                }
                let requests = vec![request(&prompt, sampling, 0, steps); BATCH];
                assert_eq!(generate(&engine, requests), [&sequence[prompt.len()..]; BATCH], "{sampling:?}");
            }
        }
    }
}

/// The rows run together, each with its own penalties and biases. All the sums are exact, so even ties are decided.
fn only_generated_tokens_are_counted(device: &Device) {
    let (logits, prompt) = (logits(), [vec![token(0) as u32; 70], vec![token(2) as u32]].concat());
    let biases = [(token(0) as u32, -100.0), (token(30) as u32, 3.5), (VOCABULARY as u32 - 1, 9.5)];
    let options = [(0.5, 0.0, 0), (0.0, 0.125, 0), (0.0, 0.0, 0), (0.0, 0.0, 1), (2.0, -0.25, 0), (0.25, 0.5, 3)];
    let requests = options.map(|(presence_penalty, frequency_penalty, biased)| Request {
        biases: (biased > 0).then(|| biases[..biased].into()),
        ..request(&prompt, Sampling { presence_penalty, frequency_penalty, ..Sampling::GREEDY }, 0, 60)
    });
    for (tokens, (presence, frequency, biased)) in generate(&constant(device, &logits), requests).iter().zip(options) {
        let mut scores = logits.clone();
        biases[..biased].iter().for_each(|&(token, bias)| scores[token as usize] += bias);
        assert_eq!(tokens.len(), 60);
        for (step, &token) in tokens.iter().enumerate() {
            let best = (0..VOCABULARY).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
            assert_eq!(token as usize, best, "step {step} with {presence}, {frequency} and {biased} biases");
            scores[best] -= frequency + if tokens[..step].contains(&token) { 0.0 } else { presence };
        }
    }
}

/// Together they take the stages that any of them needs, and each alone only its own.
fn a_seed_repeats_beside_any_other_options(device: &Device) {
    let options = [
        (1.0, 40, 0.95, 1.3),
        (1.0, 40, 0.95, 1.3),
        (0.0, 0, 1.0, 1.0),
        (0.7, 5, 1.0, 1.0),
        (0.0, 9, 0.5, 2.0),
        (1.2, 0, 1.0, 1.0),
    ];
    let requests = (0..).zip(options).map(|(seed, (temperature, top_k, top_p, repetition_penalty))| {
        request(
            &[7],
            Sampling { temperature, top_k, top_p, repetition_penalty, ..Sampling::GREEDY },
            seed,
            20 + 3 * seed as usize,
        )
    });
    let (engine, requests) = (constant(device, &logits()), Vec::from_iter(requests));
    let alone = Vec::from_iter(requests.iter().flat_map(|request| generate(&engine, [request.clone()])));
    assert_ne!(alone[0], alone[1][..20]);
    // The last needs every token's score, and the others only a shortlist.
    for count in [5, 6] {
        assert_eq!(generate(&engine, requests[..count].to_vec()), alone[..count]);
    }
}

fn bad_logits_give_no_token(device: &Device) {
    for bad in [f32::NAN, f32::INFINITY] {
        let mut logits = logits();
        logits[4000] = bad;
        for (temperature, top_k, repetition_penalty) in [(0.0, 0, 1.0), (0.0, 0, 1.2), (1.0, 0, 1.0), (1.0, 9, 1.2)] {
            let sampling = Sampling { temperature, top_k, top_p: 0.9, repetition_penalty, ..Sampling::GREEDY };
            let answers = answers(&constant(device, &logits), vec![request(&[0], sampling, 0, 2); BATCH]);
            assert!(answers.iter().all(|answer| answer.failed && answer.tokens.is_empty()), "{sampling:?}");
        }
    }
}
