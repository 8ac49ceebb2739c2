//! A layer of Llama 3.1 8B's shape at a long context, against plain `f64`.
//!
//! With one layer, a token's keys and values follow from its id alone until they are turned. So the reference projects
//! each token of a small vocabulary once, and can then afford any position.

use rayon::prelude::*;
use tilegpt::internals::{LlamaConfig, RandomWeights, Request, Transformer, WeightSource, f16};
use tilegpt::{Device, Dtype};

use crate::fixtures::plain::{assert_close, assert_greedy, loss};
use crate::fixtures::routes::{Answer, engine, with_logits};

/// That of a `LlamaConfig`'s rope.
const THETA: f64 = 10_000.0;
const CONFIG: LlamaConfig =
    LlamaConfig { layers: 1, key_heads: 8, inner: 14_336, vocabulary: 97, context: 16_384, ..LlamaConfig::LLAMA };
const WEIGHTS: RandomWeights = RandomWeights { seed: 11 };
const PROMPT: usize = 9000;
const STEPS: usize = 10;
const HEAD: usize = CONFIG.head_width;

on_both_devices!(a_wide_model_agrees_at_a_long_context);

type Rows = Vec<Vec<f64>>;

fn a_wide_model_agrees_at_a_long_context(device: &Device) {
    let model = Transformer::<f16>::load(device, &CONFIG.blueprint().unwrap(), Dtype::F16, &WEIGHTS).unwrap();
    // A late stretch favours a few tokens, so that the mean over far keys differs from the mean over near ones.
    let token = |place: usize| ((place * place + place / 7) % if place > 8000 { 5 } else { CONFIG.vocabulary }) as u32;
    let (engine, prompt) = (engine(&model), Vec::from_iter((0..PROMPT).map(token)));
    let losses = Answer::of(engine.submit(Request::scored(prompt.clone()))).losses();
    let answer = Answer::of(engine.submit(Request { shares_prefix: false, ..with_logits(&prompt, STEPS) }));

    let (scored, tokens) = ([0, 63, 64, 4500, 8191, 8192, PROMPT - 2], [prompt, answer.tokens.clone()].concat());
    let expected = logits(&tokens, &Vec::from_iter(scored.into_iter().chain(PROMPT - 1..PROMPT - 1 + STEPS)));
    let expected_losses = scored.iter().zip(&expected).map(|(&place, logits)| loss(logits, tokens[place + 1]));
    assert_close::<f16>(&scored.map(|place| losses[place]), &Vec::from_iter(expected_losses), "losses");
    assert_greedy::<f16>(&answer, &expected[scored.len()..], "decoding");
}

/// The logits that follow the tokens at `places`.
fn logits(tokens: &[u32], places: &[usize]) -> Rows {
    let LlamaConfig { width, inner, heads, key_heads, vocabulary, .. } = CONFIG;
    let table = tensor::<f16>("embed_tokens.weight", &[vocabulary, width]);
    let table: Rows = table.chunks(width).map(|row| row.iter().map(|&value| value.into()).collect()).collect();
    let normed = normalise("layers.0.input_layernorm", &table);
    let [k, v] = ["k", "v"].map(|kind| project(&format!("layers.0.self_attn.{kind}_proj"), key_heads * HEAD, &normed));
    let keys: Rows = tokens.par_iter().enumerate().map(|(place, &token)| turn(&k[token as usize], place)).collect();

    let at_places =
        |rows: &Rows| -> Rows { places.iter().map(|&place| rows[tokens[place] as usize].clone()).collect() };
    let queries = project("layers.0.self_attn.q_proj", heads * HEAD, &at_places(&normed));
    let attend = |(query, &place): (&Vec<f64>, &usize)| {
        let mut out = vec![0.0; heads * HEAD];
        for (head, (out, query)) in out.chunks_mut(HEAD).zip(turn(query, place).chunks(HEAD)).enumerate() {
            let first = head / (heads / key_heads) * HEAD;
            let weight = |key: &Vec<f64>| (dot(query, &key[first..]) / (HEAD as f64).sqrt()).exp();
            let weights: Vec<f64> = keys[..=place].iter().map(weight).collect();
            let total: f64 = weights.iter().sum();
            for (weight, &token) in weights.iter().zip(tokens) {
                out.iter_mut().zip(&v[token as usize][first..]).for_each(|(sum, value)| *sum += weight / total * value);
            }
        }
        out
    };
    let attended: Rows = queries.par_iter().zip(places).map(attend).collect();
    let x = zip(&at_places(&table), &project("layers.0.self_attn.o_proj", width, &attended), |a, b| a + b);
    let normed = normalise("layers.0.post_attention_layernorm", &x);
    let [gate, up] = ["gate", "up"].map(|kind| project(&format!("layers.0.mlp.{kind}_proj"), inner, &normed));
    let hidden = zip(&gate, &up, |gate, up| gate / (1.0 + (-gate).exp()) * up);
    let x = zip(&x, &project("layers.0.mlp.down_proj", width, &hidden), |a, b| a + b);
    project("lm_head", vocabulary, &normalise("norm", &x))
}

fn tensor<T: tilegpt::internals::Weight>(name: &str, shape: &[usize]) -> Vec<T> {
    let mut weights = vec![T::default(); shape.iter().product()];
    WEIGHTS.read(name, shape, 0, &mut weights).unwrap();
    weights
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn zip(a: &Rows, b: &Rows, each: impl Fn(f64, f64) -> f64) -> Rows {
    a.iter().zip(b).map(|(a, b)| a.iter().zip(b).map(|(&a, &b)| each(a, b)).collect()).collect()
}

fn normalise(module: &str, x: &Rows) -> Rows {
    let gain = tensor::<f32>(&format!("{module}.weight"), &[CONFIG.width]);
    let normalise_row = |row: &Vec<f64>| {
        let rms = (dot(row, row) / row.len() as f64 + f64::from(CONFIG.epsilon)).sqrt();
        row.iter().zip(&gain).map(|(value, &gain)| value / rms * f64::from(gain)).collect()
    };
    x.iter().map(normalise_row).collect()
}

fn project(module: &str, outputs: usize, x: &Rows) -> Rows {
    let weights = tensor::<f16>(&format!("{module}.weight"), &[outputs, x[0].len()]);
    let output = |weights: &[f16]| {
        let weights: Vec<f64> = weights.iter().map(|&weight| weight.into()).collect();
        x.iter().map(|row| dot(row, &weights)).collect()
    };
    let columns: Rows = weights.par_chunks(x[0].len()).map(output).collect();
    (0..x.len()).map(|row| columns.iter().map(|column| column[row]).collect()).collect()
}

/// Rotary positions as a checkpoint means them: each column of a head's first half turns with one of its second.
fn turn(heads: &[f64], place: usize) -> Vec<f64> {
    let element = |column: usize| {
        let angle = place as f64 * THETA.powf(-2.0 * (column % (HEAD / 2)) as f64 / HEAD as f64);
        let sign = if column % HEAD < HEAD / 2 { -1.0 } else { 1.0 };
        heads[column] * angle.cos() + sign * heads[column ^ (HEAD / 2)] * angle.sin()
    };
    (0..heads.len()).map(element).collect()
}
