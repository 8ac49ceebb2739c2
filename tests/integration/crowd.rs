//! A request gives what it would alone, in one pass, whatever else the engine is doing.

use gpu_kernels::PAGE_SIZE;
use rayon::prelude::*;
use tilegpt::internals::{
    Budget, Engine, Gpt2Config, LlamaConfig, RandomWeights, Request, Transformer, Weight, WeightSource, f16,
};
use tilegpt::{Device, Dtype, Error};

use crate::fixtures::plain::{assert_close, assert_greedy, loss};
use crate::fixtures::routes::{Answer, answers, budget, engine, one_pass, widened, with_logits};

const VOCABULARY: usize = 331;
/// The token whose row of the table is NaN.
const POISON: u32 = 330;
const CONTEXT: usize = 1200;
const STEPS: usize = 19;

on_both_devices!(
    alone_and_in_a_crowd,
    in_chunks,
    on_a_shared_prefix,
    after_being_evicted,
    beside_one_whose_logits_are_not_finite,
    while_others_join_and_leave,
    from_many_threads,
    losses_follow_from_the_logits,
);

/// Random weights, with which [`POISON`] is never picked either.
struct Poisoned;

impl WeightSource for Poisoned {
    fn contains(&self, _: &str) -> bool {
        true
    }

    fn read<T: Weight>(&self, name: &str, shape: &[usize], start: usize, weights: &mut [T]) -> Result<(), Error> {
        RandomWeights { seed: 8 }.read(name, shape, start, weights)?;
        if shape[0] == VOCABULARY {
            let row = (start..).zip(weights).filter(|(place, _)| place / shape[1] == POISON as usize);
            row.for_each(|(_, weight)| *weight = T::narrow(if name == "lm_head.weight" { 0.0 } else { f32::NAN }));
        }
        Ok(())
    }

    fn read_transposed<T: Weight>(&self, name: &str, shape: [usize; 2]) -> Result<Vec<T>, Error> {
        RandomWeights { seed: 8 }.read_transposed(name, shape)
    }
}

struct Subject<'a> {
    device: &'a Device,
    model: Transformer<f16>,
}

/// The last has a group of queries that is more than one tile's rows.
fn subjects(device: &Device) -> [Subject<'_>; 4] {
    let sizes = LlamaConfig { layers: 2, vocabulary: VOCABULARY, context: CONTEXT, ..LlamaConfig::LLAMA };
    let blueprints = [
        Gpt2Config { tied_head: false, ..Gpt2Config::new(2, 3, 48, VOCABULARY, CONTEXT) }.blueprint(),
        LlamaConfig { heads: 6, key_heads: 2, head_width: 16, width: 72, inner: 100, ..sizes }.blueprint(),
        LlamaConfig { heads: 2, key_heads: 1, head_width: 128, width: 64, inner: 64, mlp_bias: true, ..sizes }
            .blueprint(),
        LlamaConfig { heads: 71, key_heads: 1, head_width: 8, width: 32, inner: 32, ..sizes }.blueprint(),
    ];
    let load = |blueprint| Transformer::load(device, &blueprint, Dtype::F16, &Poisoned).unwrap();
    blueprints.map(|blueprint| Subject { device, model: load(blueprint.unwrap()) })
}

fn prompt(length: usize) -> Vec<u32> {
    (0..length).map(|position| ((position * position * 7 + length) % POISON as usize) as u32).collect()
}

impl Subject<'_> {
    fn engine(&self, change: impl FnOnce(Budget) -> Budget) -> Engine {
        Engine::new(&self.model, change(budget(&self.model))).unwrap()
    }

    fn logits(&self, tokens: &[u32]) -> Vec<Vec<f64>> {
        one_pass::<f16, f32>(self.device, &self.model, tokens).iter().map(|row| widened(row)).collect()
    }

    #[track_caller]
    fn check(&self, prompt: &[u32], steps: usize, answer: &Answer) {
        assert_eq!((answer.tokens.len(), answer.failed), (steps, false));
        let expected = self.logits(&[prompt, &answer.tokens[..steps - 1]].concat());
        assert_greedy::<f16>(answer, &expected[prompt.len() - 1..], &format!("after {} tokens", prompt.len()));
    }

    /// Runs the prompts together, checks each, and returns how many of its tokens it found in the cache.
    #[track_caller]
    fn run(&self, engine: &Engine, prompts: &[Vec<u32>], steps: usize) -> Vec<usize> {
        let answers = answers(engine, prompts.iter().map(|prompt| with_logits(prompt, steps)));
        prompts.iter().zip(&answers).for_each(|(prompt, answer)| self.check(prompt, steps, answer));
        answers.iter().map(|answer| answer.cached_tokens).collect()
    }
}

fn alone_and_in_a_crowd(device: &Device) {
    for subject in subjects(device) {
        for lengths in [vec![1], vec![70], vec![760], vec![1100, 1, 37], (1..=70).collect()] {
            subject.run(&engine(&subject.model), &Vec::from_iter(lengths.into_iter().map(prompt)), STEPS);
        }
    }
}

fn in_chunks(device: &Device) {
    for subject in subjects(device) {
        for tokens in [2, 64, 100] {
            let engine = subject.engine(|budget| Budget { tokens, sequences: 2, ..budget });
            subject.run(&engine, &[201, 5, 129].map(prompt), STEPS);
        }
    }
}

fn on_a_shared_prefix(device: &Device) {
    for subject in subjects(device) {
        let (engine, text) = (subject.engine(|budget| Budget { first_pages: 64, ..budget }), prompt(200));
        let branch = |kept: usize, more: usize| [&text[..kept], &prompt(more)].concat();
        // The last has the text's second page, but after another first one.
        let moved = [&prompt(64), &text[64..]].concat();
        let prompts =
            [text.clone(), text.clone(), branch(128, 0), branch(128, 1), branch(127, 40), branch(63, 9), moved];
        assert_eq!(subject.run(&engine, &prompts, STEPS), [0, 192, 64, 128, 64, 0, 0]);

        // What was generated is found too, as in a chat's next turn.
        let reply = Answer::of(engine.submit(Request::greedy(text.clone(), 70)));
        assert_eq!(subject.run(&engine, &[[text, reply.tokens, prompt(3)].concat()], STEPS), [4 * PAGE_SIZE]);
    }
}

/// All four start, but they end on four pages each.
fn after_being_evicted(device: &Device) {
    for subject in subjects(device) {
        let engine = subject.engine(|budget| Budget { context: 4 * PAGE_SIZE, first_pages: 1, pages: 8, ..budget });
        subject.run(&engine, &[30, 31, 32, 33].map(prompt), 200);
    }
}

/// The second round gets the pages that the first has filled with NaN.
fn beside_one_whose_logits_are_not_finite(device: &Device) {
    for subject in subjects(device) {
        let engine = subject.engine(|budget| Budget { context: 3 * PAGE_SIZE, first_pages: 8, pages: 8, ..budget });
        for length in [5, 70, 6] {
            let damaged = engine.submit(with_logits(&[vec![POISON], prompt(150)].concat(), STEPS));
            subject.run(&engine, &[length, length + 1].map(prompt), STEPS);
            assert!(matches!(Answer::of(damaged), Answer { failed: true, tokens, .. } if tokens.is_empty()));
        }
    }
}

fn while_others_join_and_leave(device: &Device) {
    for subject in subjects(device) {
        let (engine, mut stayers, mut leaver) = (engine(&subject.model), Vec::new(), None);
        for length in [3, 90, 17, 64, 40] {
            stayers.push((prompt(length), engine.submit(with_logits(&prompt(length), 60))));
            engine.advance();
            leaver.replace(engine.submit(Request::greedy(prompt(length + 1), 500)));
            engine.advance();
        }
        drop(leaver);
        stayers.into_iter().for_each(|(prompt, ticket)| subject.check(&prompt, 60, &Answer::of(ticket)));
    }
}

fn from_many_threads(device: &Device) {
    let [_, subject, ..] = subjects(device);
    let (engine, threads) = (engine(&subject.model), rayon::ThreadPoolBuilder::new().num_threads(6).build().unwrap());
    threads.install(|| (1..40).into_par_iter().for_each(|index| _ = subject.run(&engine, &[prompt(5 * index)], STEPS)));
}

/// The scored text is preempted by the older request, part of the way through.
fn losses_follow_from_the_logits(device: &Device) {
    for subject in subjects(device) {
        let tokens = prompt(601);
        let logits = subject.logits(&tokens[..600]);
        let expected: Vec<_> = logits.iter().zip(&tokens[1..]).map(|(logits, &next)| loss(logits, next)).collect();
        let whole = engine(&subject.model);
        for length in [601, 2] {
            let losses = Answer::of(whole.submit(Request::scored(tokens[..length].to_vec()))).losses();
            assert_close::<f16>(&losses, &expected[..length - 1], "losses");
        }

        let tight = subject.engine(|budget| Budget { context: 640, pages: 12, tokens: 8, sequences: 2, ..budget });
        let answers = answers(&tight, [with_logits(&prompt(60), 100), Request::scored(tokens)]);
        subject.check(&prompt(60), 100, &answers[0]);
        assert_close::<f16>(&answers[1].losses(), &expected, "losses in a crowd");
    }
}
