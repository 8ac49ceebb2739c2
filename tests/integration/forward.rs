//! Random-weight models against the plain forward pass, by every route from tokens to logits.

use tilegpt::engine::{Gpt2Config, Half, Session, Slots, Transformer, Weight, bf16, f16};
use tilegpt::{Device, Dtype};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::plain::{self, assert_close, tolerance};

const VOCABULARY: usize = 331;
const SECOND_PROMPT: usize = 5;
const DECODE_STEPS: usize = 16;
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

fn check<T: Half>(device: &Device, dtype: Dtype, config: Gpt2Config, first_prompt: usize) {
    let parameters = Parameters::random::<T>(config, 2);
    let model = Transformer::<T>::load(device, &config.blueprint().unwrap(), dtype, &parameters).unwrap();
    let parameters = parameters.held_as(dtype);
    for batch in [1, 3] {
        let length = first_prompt + SECOND_PROMPT;
        let token = |row: usize, position: usize| ((row * 101 + position * position * 7 + 3) % VOCABULARY) as i32;
        let prompts = (0..batch).map(|row| (0..length).map(|position| token(row, position)).collect()).collect();
        let case = Case {
            device,
            parameters: &parameters,
            model: &model,
            prompts,
            spans: [0..first_prompt, first_prompt..length],
        };
        let expected = case.check_prefill_and_decode();
        case.check_all_logits::<f32>(&expected);
        case.check_all_logits::<T>(&expected);
    }
}

/// A batch of prompts, each fed in two parts so that the second goes on top of a cache.
struct Case<'a, T: Half> {
    device: &'a Device,
    parameters: &'a Parameters,
    model: &'a Transformer<T>,
    prompts: Vec<Vec<i32>>,
    spans: [Span; 2],
}

type Span = std::ops::Range<usize>;

/// By sequence, position and token.
type Logits = Vec<Vec<Vec<f64>>>;

impl<T: Half> Case<'_, T> {
    /// Returns the plain logits, which cannot be computed until decoding has picked its tokens.
    fn check_prefill_and_decode(&self) -> Logits {
        let (mut session, mut sequences) = (self.session(), self.prompts.clone());
        let mut logits_at = Vec::new();
        for span in &self.spans {
            self.feed(&mut session, span);
            session.prefill().unwrap();
            logits_at.push((span.end - 1, session.logits().unwrap()));
        }
        let mut append = |tokens: Vec<i32>| {
            (0..self.prompts.len()).cycle().zip(tokens).for_each(|(row, token)| sequences[row].push(token));
            sequences[0].len()
        };
        append(session.latest_tokens().unwrap());
        let burst = session.capture_burst().unwrap();
        for _ in 0..DECODE_STEPS / session.burst_steps() {
            burst.replay().unwrap();
            logits_at.push((append(session.tokens().unwrap()) - 2, session.logits().unwrap()));
        }

        let expected: Logits = sequences.iter().map(|tokens| plain::logits(self.parameters, tokens)).collect();
        for (position, logits) in logits_at {
            self.compare(&logits, &expected, &(position..position + 1), "last logits");
        }
        for (tokens, expected) in sequences.iter().zip(&expected) {
            for position in self.spans[1].end..tokens.len() {
                let logits = &expected[position - 1];
                let shortfall = logits.iter().copied().fold(f64::MIN, f64::max) - logits[tokens[position] as usize];
                assert!(shortfall <= 2.0 * tolerance::<T>(), "the token at {position} is {shortfall} below the best");
            }
        }
        expected
    }

    fn check_all_logits<Y: Weight>(&self, expected: &Logits) {
        let mut session = self.session();
        for span in &self.spans {
            let rows = self.prompts.len() * span.len();
            let poison = vec![Y::narrow(f32::NAN); rows * VOCABULARY];
            let mut logits = self.device.tensor(&[rows, VOCABULARY], &poison).unwrap();
            self.feed(&mut session, span);
            // The second replay shows that the first changed nothing that the pass reads.
            let graph = self.device.capture(|| session.forward(&mut logits)).unwrap();
            graph.replay().and_then(|()| graph.replay()).unwrap();
            let logits: Vec<f32> = logits.to_vec().unwrap().into_iter().map(Y::widen).collect();
            self.compare(&logits, expected, span, &format!("all logits as {}", Y::TYPE));
        }
    }

    fn session(&self) -> Session<T> {
        let longest = self.spans[0].len().max(self.spans[1].len());
        Session::new(self.model, self.prompts.len(), longest, self.spans[1].end + DECODE_STEPS).unwrap()
    }

    fn feed(&self, session: &mut Session<T>, span: &Span) {
        let tokens: Vec<i32> = self.prompts.iter().flat_map(|prompt| &prompt[span.clone()]).copied().collect();
        session.set_prompt(span.start, &tokens).unwrap();
    }

    fn compare(&self, actual: &[f32], expected: &Logits, span: &Span, what: &str) {
        let expected: Vec<f64> = expected.iter().flat_map(|rows| rows[span.clone()].concat()).collect();
        assert_close::<T>(actual, &expected, &format!("{} {what} at {span:?}, batch {}", T::TYPE, self.prompts.len()));
    }
}
