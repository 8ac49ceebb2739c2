//! Random-weight models against the plain forward pass, by every route from tokens to logits.

use tilegpt::internals::{Budget, Engine, Gpt2Config, Half, Transformer, bf16, f16};
use tilegpt::{Device, Dtype};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::plain::{self, assert_close, assert_greedy};
use crate::fixtures::routes::{answers, budget, one_pass, with_logits};

const VOCABULARY: usize = 331;
const SECOND_CHUNK: usize = 5;
const STEPS: usize = 17;
/// The types whose activations are `f16`.
const WITH_F16: [Dtype; 3] = [Dtype::F16, Dtype::Int8, Dtype::Fp8];

on_both_devices!(shape_3x3x48, shape_6x4x128, shape_2x25x1600, one_layer_and_one_token, too_wide_for_one_row_kernels);

fn shape_3x3x48(device: &Device) {
    for dtype in WITH_F16 {
        check::<f16>(device, dtype, Gpt2Config::new(3, 3, 48, VOCABULARY, 160), 67);
    }
    check::<bf16>(device, Dtype::Bf16, Gpt2Config::new(3, 3, 48, VOCABULARY, 160), 67);
}

fn shape_6x4x128(device: &Device) {
    check::<f16>(device, Dtype::F16, Gpt2Config::new(6, 4, 128, VOCABULARY, 160), 131);
}

fn shape_2x25x1600(device: &Device) {
    for dtype in WITH_F16 {
        check::<f16>(device, dtype, Gpt2Config::new(2, 25, 1600, VOCABULARY, 160), 19);
    }
}

fn one_layer_and_one_token(device: &Device) {
    check::<f16>(device, Dtype::F16, Gpt2Config::new(1, 1, 128, VOCABULARY, 160), 1);
}

fn too_wide_for_one_row_kernels(device: &Device) {
    let (width, inner) = (gpu_kernels::NORM_MATVEC_MAX + 128, gpu_kernels::MATVEC_MAX + 8);
    let config = Gpt2Config { inner, ..Gpt2Config::new(1, width / 128, width, VOCABULARY, 160) };
    for dtype in [Dtype::F16, Dtype::Int8] {
        check::<f16>(device, dtype, config, 2);
    }
}

/// A lone prompt runs in two chunks, so that the second goes on top of a cache.
fn check<T: Half>(device: &Device, dtype: Dtype, config: Gpt2Config, first_chunk: usize) {
    let parameters = Parameters::random::<T>(config, 2);
    let model = Transformer::<T>::load(device, &config.blueprint().unwrap(), dtype, &parameters).unwrap();
    let (parameters, length) = (parameters.held_as(dtype), first_chunk + SECOND_CHUNK);
    for batch in [1, 3] {
        let token = |row: usize, position: usize| ((row * 101 + position * position * 7 + 3) % VOCABULARY) as u32;
        let prompts = Vec::from_iter((0..batch).map(|row| Vec::from_iter((0..length).map(|place| token(row, place)))));
        let engine = Engine::new(&model, Budget { tokens: batch * first_chunk, sequences: batch, ..budget(&model) });
        let answers = answers(&engine.unwrap(), prompts.iter().map(|prompt| with_logits(prompt, STEPS)));
        for (prompt, answer) in prompts.iter().zip(answers) {
            let (tokens, what) = ([prompt, &answer.tokens[..STEPS - 1]].concat(), format!("{dtype:?}, batch {batch}"));
            let expected = plain::logits(&parameters, &Vec::from_iter(tokens.iter().map(|token| token.cast_signed())));
            assert_greedy::<T>(&answer, &expected[length - 1..], &what);
            for logits in [one_pass::<T, f32>(device, &model, prompt), one_pass::<T, T>(device, &model, prompt)] {
                assert_close::<T>(&logits.concat(), &expected[..length].concat(), &format!("{what}, all logits"));
            }
        }
    }
}
