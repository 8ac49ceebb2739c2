//! One copy of a problem's inputs and output on a device, and the call that joins them.

use gpu_kernels::{Epilogue, handwritten};
use tile_dsl::{Element, bf16};
use tile_runtime::{Device, Error, Tensor};

use super::output::Output;
use super::paged::Paged;
use super::problem::{EPSILON, Problem};
use crate::subject::Side;
use crate::work::{Groups, Heads, Images, KernelWork};

pub struct Set {
    pub output: Output,
    pub launch: Launch,
}

type Launch = Box<dyn FnMut(&Device, Side) -> Result<(), Error>>;

/// The small tensors, which every set shares.
#[derive(Clone)]
pub struct Shared {
    parameters: Vec<Tensor<f32>>,
    indices: Vec<Tensor<i32>>,
}

impl Shared {
    pub fn new(device: &Device, problem: &Problem) -> Result<Self, Error> {
        let parameters = problem.parameters.iter().map(|values| device.tensor(&[values.len()], values));
        let indices = problem.indices.iter().map(|indices| device.tensor(&indices.shape, &indices.values));
        Ok(Self { parameters: parameters.collect::<Result<_, _>>()?, indices: indices.collect::<Result<_, _>>()? })
    }
}

impl Set {
    pub fn new(device: &Device, problem: &Problem, Shared { parameters, indices }: Shared) -> Result<Self, Error> {
        let set = Builder { device, problem };
        match problem.work {
            KernelWork::Linear(_) | KernelWork::LinearFewRows(_) | KernelWork::LinearGelu(_) => {
                set.bf16(move |device, side, y, [x, w]| {
                    let bias = parameters.first();
                    let epilogue = if bias.is_some() { Epilogue::Gelu } else { Epilogue::Store };
                    match side {
                        Side::Dsl => gpu_kernels::linear(device, y, x, w, None, bias, epilogue),
                        Side::Twin => handwritten::linear(device, y, x, w, bias, epilogue),
                    }
                })
            }
            KernelWork::LinearFp8(_) => set
                .of(problem.upload(device)?, |device, _, y, [x, w]| example_kernels::fp8_matmul(device, y, x, w, 1.0)),
            KernelWork::LinearInt8(_) => {
                set.of(problem.upload(device)?, |device, _, y, [x, w]| example_kernels::int8_matmul(device, y, x, w))
            }
            KernelWork::LinearSparse(_) => {
                let (x, w) = (&problem.inputs[0], &problem.inputs[1]);
                let inputs = (x.upload::<bf16>(device)?, device.sparse(w.shape, &w.to_vec())?);
                set.of::<bf16, _>(inputs, |device, _, y, (x, w)| {
                    gpu_kernels::linear(device, y, x, w, None, None, Epilogue::Store)
                })
            }
            KernelWork::LinearGrouped(Groups { rows, n, .. }) => set.bf16(move |device, _, y, [x, w]| {
                example_kernels::grouped_matmul(device, y, x, &w.split(0, [rows.len(), n])?, &indices[0])
            }),
            KernelWork::Matvec(_) => set.bf16(|device, side, y, [x, w]| match side {
                Side::Dsl => gpu_kernels::matvec(device, y, x, w, None, None, Epilogue::Store),
                Side::Twin => handwritten::matvec(device, y, x, w, None, Epilogue::Store),
            }),
            KernelWork::Attention(sizes) => set.attention(sizes, |device, side, y, [q, k, v], scale| match side {
                Side::Dsl => gpu_kernels::attention(device, y, q, k, v, None, scale),
                Side::Twin => handwritten::attention(device, y, q, k, v, None, scale),
            }),
            KernelWork::AttentionSparse(sizes) => set.attention(sizes, move |device, _, y, [q, k, v], scale| {
                gpu_kernels::sparse_attention(device, y, q, k, v, &indices[0], scale)
            }),
            KernelWork::AttentionPaged(sizes) => set.paged_attention(sizes.into(), indices),
            KernelWork::AttentionStep(sizes) => set.paged_attention(sizes.into(), indices),
            KernelWork::LayerNorm(_) => set.bf16(move |device, side, y, [x]| match side {
                Side::Dsl => gpu_kernels::layer_norm(device, y, x, &parameters[0], &parameters[1], EPSILON),
                Side::Twin => handwritten::layer_norm(device, y, x, &parameters[0], &parameters[1], EPSILON),
            }),
            KernelWork::Gelu(_) => set.bf16(|device, side, y, [x]| match side {
                Side::Dsl => gpu_kernels::gelu(device, y, x),
                Side::Twin => handwritten::gelu(device, y, x),
            }),
            KernelWork::Softmax(_) => set.bf16(|device, side, y, [x]| match side {
                Side::Dsl => gpu_kernels::softmax(device, y, x),
                Side::Twin => handwritten::softmax(device, y, x),
            }),
            KernelWork::AttentionBackward(sizes) => set.attention_backward(sizes),
            KernelWork::LinearTf32(_) => {
                set.of(problem.upload(device)?, |device, _, y, [x, w]| example_kernels::tf32_matmul(device, y, x, w))
            }
            KernelWork::Stencil(_) => set.of(problem.upload(device)?, {
                let weights = device.tensor(&[3, 3], &problem.parameters[0])?;
                move |device, _, y, [x]| example_kernels::stencil(device, y, x, &weights)
            }),
            KernelWork::GroupNorm(Images { batch, side, channels, groups }) => set.bf16(move |device, _, y, [x]| {
                let sizes = [groups, channels / groups];
                let split = |matrix: &Tensor<bf16>| matrix.split(1, sizes)?.split(0, [batch, side * side]);
                let (gain, bias) = (parameters[0].split(0, sizes)?, parameters[1].split(0, sizes)?);
                example_kernels::group_norm(device, &mut split(y)?, &split(x)?, &gain, &bias, EPSILON)
            }),
            KernelWork::PlainLinear(_) => set.bf16(|device, _, y, [x, w]| tuning::plain_matmul(device, y, x, w)),
            KernelWork::PlainGelu(_) => set.bf16(|device, _, y, [x]| tuning::plain_gelu(device, y, x)),
            KernelWork::PlainSoftmax(_) => set.bf16(|device, _, y, [x]| tuning::plain_softmax(device, y, x)),
            KernelWork::Transpose(_) => set.bf16(|device, _, y, [x]| example_kernels::transpose(device, y, x)),
            KernelWork::Gather(_) => {
                set.bf16(move |device, _, y, [table]| example_kernels::gather_rows(device, y, table, &indices[0]))
            }
            KernelWork::CrossEntropy(_) => set.bf16(move |device, _, y, [logits]| {
                example_kernels::cross_entropy(device, &mut y.select(0, 0)?, logits, &indices[0])
            }),
        }
    }
}

struct Builder<'a> {
    device: &'a Device,
    problem: &'a Problem,
}

impl Builder<'_> {
    fn of<Y: Element, Inputs: 'static>(
        self,
        inputs: Inputs,
        call: impl Fn(&Device, Side, &mut Tensor<Y>, &Inputs) -> Result<(), Error> + 'static,
    ) -> Result<Set, Error>
    where
        Output: From<Tensor<Y>>,
    {
        let mut y = self.device.zeros(&self.problem.output_shape)?;
        let output = y.clone().into();
        Ok(Set { output, launch: Box::new(move |device, side| call(device, side, &mut y, &inputs)) })
    }

    fn bf16<const INPUTS: usize>(
        self,
        call: impl Fn(&Device, Side, &mut Tensor<bf16>, &[Tensor<bf16>; INPUTS]) -> Result<(), Error> + 'static,
    ) -> Result<Set, Error> {
        let inputs = self.problem.upload(self.device)?;
        self.of(inputs, call)
    }

    /// Gives `call` its matrices split into heads, and the scores' scale.
    fn attention(
        self,
        Heads { batch, heads, length, width }: Heads,
        call: impl Fn(&Device, Side, &mut Tensor<bf16>, [&Tensor<bf16>; 3], f32) -> Result<(), Error> + 'static,
    ) -> Result<Set, Error> {
        let split = move |matrix: &Tensor<bf16>| matrix.split(0, [batch * heads, length])?.split(0, [batch, heads]);
        self.bf16(move |device, side, y, [q, k, v]| {
            call(device, side, &mut split(y)?, [&split(q)?, &split(k)?, &split(v)?], (width as f32).sqrt().recip())
        })
    }

    /// The forward pass runs once, beforehand.
    fn attention_backward(self, Heads { batch, heads, length, width }: Heads) -> Result<Set, Error> {
        let (device, shape, scale) = (self.device, [batch, heads, length, width], (width as f32).sqrt().recip());
        let split = move |matrix: &Tensor<bf16>| matrix.split(0, [batch * heads, length])?.split(0, [batch, heads]);
        let [q, k, v, dout] = self.problem.upload::<bf16, 4>(device)?.each_ref().map(split);
        let (q, k, v, dout) = (q?, k?, v?, dout?);
        let (mut out, mut log_totals) = (device.zeros(&shape)?, device.zeros(&shape[..3])?);
        training_kernels::attention_forward(device, &mut out, &mut log_totals, &q, &k, &v, None, scale)?;
        let results = (device.zeros(&shape)?, device.zeros(&shape)?, device.zeros(&shape)?, device.zeros(&shape[..3])?);
        self.of(results, move |device, _, dq, results| {
            let (mut dk, mut dv, mut sums, mut deltas) = results.clone();
            training_kernels::begin_attention_backward(device, &mut sums, &mut deltas, &dout, &out)?;
            training_kernels::attention_backward(
                device,
                &mut dk,
                &mut dv,
                &mut sums,
                &dout,
                &q,
                &k,
                &v,
                &log_totals,
                &deltas,
                None,
                scale,
            )?;
            training_kernels::end_attention_backward(device, &mut split(dq)?, &sums, scale)
        })
    }

    fn paged_attention(self, sizes: Paged, indices: Vec<Tensor<i32>>) -> Result<Set, Error> {
        let [queries, cache, past] = indices.try_into().expect("a paged problem has three tensors of indices");
        let scale = (sizes.width as f32).sqrt().recip();
        self.bf16(move |device, _, y, [q, k, v]| {
            let (mut out, q, k, v) = (sizes.by_key_head(y)?, sizes.by_key_head(q)?, sizes.pool(k)?, sizes.pool(v)?);
            gpu_kernels::paged_attention(device, &mut out, &q, &k, &v, &queries, &cache, &past, scale)
        })
    }
}
