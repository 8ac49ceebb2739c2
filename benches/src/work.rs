//! What a case computes. Peers receive it as JSON.

use std::f64::consts::GOLDEN_RATIO;

use serde::{Serialize, Serializer};
use serde_json::json;

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Work {
    Kernel(KernelWork),
    Model(ModelWork),
    Requests(Requests),
    FirstToken(FirstToken),
}

/// One launch, on bf16 tensors unless its name says otherwise.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum KernelWork {
    Linear(Product),
    /// A decode step's product, whose time goes in reading the weights.
    LinearFewRows(Product),
    LinearGelu(Product),
    /// Its output is bf16.
    LinearFp8(Product),
    /// Its output is i32.
    LinearInt8(Product),
    /// Two of every four weights are zero.
    LinearSparse(Product),
    LinearGrouped(Groups),
    /// On f32 tensors.
    LinearTf32(Product),
    Matvec(Product),
    Attention(Heads),
    /// Of the causal blocks, only every fourth diagonal.
    AttentionSparse(Heads),
    /// The sequences lie end to end, and their keys and values in shuffled pages.
    AttentionPaged(Heads),
    /// One query for each sequence, over shuffled pages.
    AttentionStep(Step),
    /// All three gradients, in three launches.
    AttentionBackward(Heads),
    LayerNorm(Rows),
    GroupNorm(Images),
    /// 3 x 3, on f32 tensors.
    Stencil(Rows),
    Gelu(Rows),
    Softmax(Rows),
    Transpose(Rows),
    Gather(Rows),
    CrossEntropy(Rows),
    /// These are the kernels with no schedule.
    PlainLinear(Product),
    PlainGelu(Rows),
    PlainSoftmax(Rows),
}

/// `m` inputs of width `k`, times `n` rows of weights.
#[derive(Clone, Copy, Serialize)]
pub struct Product {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

/// Runs of inputs of width `k`, each times its own `n` rows of weights.
#[derive(Clone, Copy, Serialize)]
pub struct Groups {
    pub rows: [usize; 8],
    pub n: usize,
    pub k: usize,
}

#[derive(Clone, Copy, Serialize)]
pub struct Heads {
    pub batch: usize,
    pub heads: usize,
    pub length: usize,
    pub width: usize,
}

#[derive(Clone, Copy, Serialize)]
pub struct Step {
    pub batch: usize,
    pub heads: usize,
    pub key_heads: usize,
    /// The positions that a query attends to, its own included.
    pub context: usize,
    pub width: usize,
}

#[derive(Clone, Copy, Serialize)]
pub struct Rows {
    pub rows: usize,
    pub columns: usize,
}

/// Square images, with the channels last.
#[derive(Clone, Copy, Serialize)]
pub struct Images {
    pub batch: usize,
    pub side: usize,
    pub channels: usize,
    pub groups: usize,
}

/// One pass through a model with random weights.
#[derive(Clone, Copy, Serialize)]
pub struct ModelWork {
    pub kind: Pass,
    #[serde(flatten)]
    pub model: Model,
    pub batch: usize,
    /// The positions that the last token attends to, its own included.
    pub context: usize,
    /// Whether tokens are drawn with top-k and top-p. Otherwise they are the likeliest.
    pub sampled: bool,
    /// Whether some sequences follow a JSON schema. The others are timed.
    #[serde(skip)]
    pub constrained: bool,
}

/// Prompts that all arrive at once at an engine whose cache is empty, and are continued greedily.
#[derive(Clone, Copy)]
pub struct Requests {
    pub model: Model,
    pub count: usize,
    /// The tokens that every prompt starts with.
    pub shared: usize,
    /// The fewest and the most tokens that follow those in a prompt.
    pub own: [usize; 2],
    pub new_tokens: usize,
}

/// A model's family and sizes. Its head is its token table.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Model {
    pub family: Family,
    pub layers: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub head_width: usize,
    pub width: usize,
    /// The width of an MLP, or of each expert.
    pub inner: usize,
    /// The experts of a layer, and how many of them each token goes to. Both are 1 in a model that has none.
    pub experts: usize,
    pub chosen: usize,
    pub vocabulary: usize,
    /// The longest sequence.
    pub positions: usize,
    pub weights: Weights,
}

/// The form of a model's weights.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Weights {
    F16,
    /// These three are the layers' matrices' form, and all else is f16.
    Int8,
    Fp8,
    /// With groups of 128.
    Awq,
    /// The types that llama.cpp's Q4_K_M gives each tensor.
    Q4km,
    /// Those of SmolLM2's GGUF file of this type.
    File(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Gpt2,
    Llama,
    /// Llama with biases on its queries, keys and values.
    Qwen2,
    /// Llama with norms on its heads.
    Qwen3,
    Qwen3Moe,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pass {
    /// One token on top of a cache, and the pick of the next.
    Decode,
    /// The whole context, the last position's logits, and the pick.
    Prefill,
    /// The whole context, and every position's logits.
    Forward,
}

/// A published model, a prompt, and the likeliest token after it according to transformers.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", rename = "first_token")]
pub struct FirstToken {
    pub model: &'static str,
    pub prompt: &'static str,
    pub expected: &'static str,
}

impl Work {
    /// If this saves bytes or arithmetic, reads through pages, has constraints or lacks a schedule, our own work that
    /// does not, and its name.
    pub fn baseline(self) -> Option<(&'static str, Self)> {
        use KernelWork::{Attention, AttentionPaged, AttentionSparse, Linear, LinearFp8, LinearInt8, LinearSparse};
        match self {
            Self::Kernel(LinearFp8(product) | LinearInt8(product)) => Some(("bf16", Self::Kernel(Linear(product)))),
            Self::Kernel(LinearSparse(product)) => Some(("dense", Self::Kernel(Linear(product)))),
            Self::Kernel(AttentionSparse(heads) | AttentionPaged(heads)) => {
                Some(("dense", Self::Kernel(Attention(heads))))
            }
            Self::Kernel(KernelWork::PlainLinear(product)) => Some(("tuned", Self::Kernel(Linear(product)))),
            Self::Kernel(KernelWork::PlainGelu(rows)) => Some(("tuned", Self::Kernel(KernelWork::Gelu(rows)))),
            Self::Kernel(KernelWork::PlainSoftmax(rows)) => Some(("tuned", Self::Kernel(KernelWork::Softmax(rows)))),
            Self::Model(work) if !matches!(work.model.weights, Weights::F16 | Weights::File(_)) => {
                Some(("f16", Self::Model(ModelWork { model: work.model.with(Weights::F16), ..work })))
            }
            Self::Model(work) if work.constrained => {
                Some(("unconstrained", Self::Model(ModelWork { constrained: false, ..work })))
            }
            _ => None,
        }
    }

    pub fn model(&self) -> Option<Model> {
        match self {
            Self::Model(ModelWork { model, .. }) | Self::Requests(Requests { model, .. }) => Some(*model),
            Self::Kernel(_) | Self::FirstToken(_) => None,
        }
    }

    /// The peers have only some quantised models, and no constraints. A kernel with no schedule is set beside our own.
    pub fn has_peers(&self) -> bool {
        match self {
            Self::Model(ModelWork { model, constrained, .. }) => match model.weights {
                Weights::F16 | Weights::Awq | Weights::File(_) => !constrained,
                Weights::Fp8 => model.family != Family::Gpt2,
                Weights::Int8 | Weights::Q4km => false,
            },
            Self::Kernel(KernelWork::PlainLinear(_) | KernelWork::PlainGelu(_) | KernelWork::PlainSoftmax(_)) => false,
            _ => true,
        }
    }
}

impl KernelWork {
    pub fn has_twin(&self) -> bool {
        use KernelWork::{Attention, Gelu, LayerNorm, Linear, LinearGelu, Matvec, Softmax};
        matches!(self, Linear(_) | LinearGelu(_) | Matvec(_) | Attention(_) | LayerNorm(_) | Gelu(_) | Softmax(_))
    }

    /// Whether it is part of a decode step, which reads many times the size of L2 before it reads anything again.
    pub fn streams(&self) -> bool {
        matches!(self, Self::LinearFewRows(_) | Self::AttentionStep(_))
    }
}

impl Model {
    pub const fn with(self, weights: Weights) -> Self {
        Self { weights, ..self }
    }
}

impl Requests {
    /// Spread evenly over their range, in no order.
    pub fn own_lengths(self) -> impl Iterator<Item = usize> {
        let [fewest, most] = self.own;
        (0..self.count).map(move |index| fewest + (index as f64 / GOLDEN_RATIO % 1.0 * (most - fewest) as f64) as usize)
    }
}

impl Serialize for Requests {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self { model, shared, new_tokens, .. }, own) = (self, Vec::from_iter(self.own_lengths()));
        json!({ "kind": "requests", "model": model, "shared": shared, "own_lengths": own, "new_tokens": new_tokens })
            .serialize(serializer)
    }
}

impl FirstToken {
    pub const GPT2_124M: Self = Self {
        model: "openai-community/gpt2",
        prompt: "When the rain finally stopped, the children ran outside to",
        expected: " see",
    };
}

impl Product {
    pub const fn cube(side: usize) -> Self {
        Self { m: side, n: side, k: side }
    }
}

impl Images {
    /// With a row for each pixel.
    pub fn matrix(self) -> Rows {
        Rows { rows: self.batch * self.side.pow(2), columns: self.channels }
    }
}

impl Groups {
    /// The product that has the same inputs, outputs and arithmetic, but only one group's weights.
    pub fn product(self) -> Product {
        Product { m: self.rows.iter().sum(), n: self.n, k: self.k }
    }
}

/// The queries, or the keys, in a block of sparse attention.
pub const BLOCK: usize = gpu_kernels::ATTENTION_BLOCK as usize;

/// Whether, in [`KernelWork::AttentionSparse`], this block of queries meets that block of keys.
pub fn blocks_meet(queries: usize, keys: usize) -> bool {
    keys <= queries && (queries - keys).is_multiple_of(4)
}
