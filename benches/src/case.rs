//! The cases, and the least memory traffic and arithmetic that each needs.

use serde::Serialize;

use crate::first_token::FirstToken;

/// A named piece of work.
pub struct Case {
    pub name: String,
    pub work: Work,
    /// The target to force on the GPU, in place of its best.
    pub target: Option<&'static str>,
}

/// What a case computes. Peers receive it as JSON.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Work {
    Kernel(KernelWork),
    Model(ModelWork),
    FirstToken(FirstToken),
}

/// One launch on bf16 tensors.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum KernelWork {
    Linear { m: usize, n: usize, k: usize },
    LinearGelu { m: usize, n: usize, k: usize },
    Attention { batch: usize, heads: usize, length: usize, width: usize },
    LayerNorm { rows: usize, columns: usize },
    Gelu { rows: usize, columns: usize },
    Softmax { rows: usize, columns: usize },
    Matvec { n: usize, k: usize },
    Transpose { rows: usize, columns: usize },
    Gather { rows: usize, columns: usize },
    CrossEntropy { rows: usize, columns: usize },
}

/// One pass through a model with random f16 weights.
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
}

/// A model's family and sizes. Its head is its token table.
#[derive(Clone, Copy, Serialize)]
pub struct Model {
    pub family: Family,
    pub layers: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub width: usize,
    pub inner: usize,
    pub vocabulary: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Gpt2,
    Llama,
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

const GPT2_124M: Model = gpt2(12, 12, 768);
const GPT2_1558M: Model = gpt2(48, 25, 1600);
const SMOLLM2_135M: Model =
    Model { family: Family::Llama, layers: 30, heads: 9, key_heads: 3, width: 576, inner: 1536, vocabulary: 49_152 };
const LLAMA_1B: Model =
    Model { family: Family::Llama, layers: 16, heads: 32, key_heads: 8, width: 2048, inner: 8192, vocabulary: 128_256 };

const fn gpt2(layers: usize, heads: usize, width: usize) -> Model {
    Model { family: Family::Gpt2, layers, heads, key_heads: heads, width, inner: 4 * width, vocabulary: 50_257 }
}

pub fn gpu_cases() -> Vec<Case> {
    let mut cases = vec![
        model("decode-124m-b1", Pass::Decode, GPT2_124M, 1, 256),
        model("decode-124m-b1-sampled", Pass::Decode, GPT2_124M, 1, 256),
        model("decode-1558m-b1", Pass::Decode, GPT2_1558M, 1, 256),
        model("decode-124m-b64", Pass::Decode, GPT2_124M, 64, 256),
        model("decode-smollm2-135m-b1", Pass::Decode, SMOLLM2_135M, 1, 256),
        model("decode-llama-1b-b1", Pass::Decode, LLAMA_1B, 1, 256),
        model("prefill-124m-8x1024", Pass::Prefill, GPT2_124M, 8, 1024),
        model("forward-6x128-8x128", Pass::Forward, gpt2(6, 4, 128), 8, 128),
    ];
    let products = [
        [8192, 8192, 8192],
        [4096, 4096, 4096],
        [8192, 2304, 768],
        [8192, 3072, 768],
        [8192, 768, 3072],
        [8192, 768, 768],
        [1024, 3072, 768],
    ];
    cases.extend(products.map(|[m, n, k]| kernel(KernelWork::Linear { m, n, k })));
    cases.push(kernel(KernelWork::LinearGelu { m: 8192, n: 3072, k: 768 }));
    for [batch, heads, length, width] in [[8, 12, 1024, 64], [1, 12, 1024, 64], [4, 16, 4096, 128]] {
        cases.push(kernel(KernelWork::Attention { batch, heads, length, width }));
    }
    let (heights, columns) = ([16_384, 131_072], 768);
    cases.extend(heights.map(|rows| kernel(KernelWork::LayerNorm { rows, columns })));
    cases.extend(heights.map(|rows| kernel(KernelWork::Gelu { rows, columns })));
    cases.extend(heights.map(|rows| kernel(KernelWork::Softmax { rows, columns })));
    cases.push(kernel(KernelWork::Matvec { n: 50_304, k: 1600 }));
    cases.push(kernel(KernelWork::Transpose { rows: 8192, columns: 8192 }));
    cases.push(kernel(KernelWork::Gather { rows: 131_072, columns }));
    cases.push(kernel(KernelWork::CrossEntropy { rows: 8192, columns: 50_257 }));
    cases.push(on_sm_80(kernel(KernelWork::Linear { m: 4096, n: 4096, k: 4096 })));
    cases.push(on_sm_80(kernel(KernelWork::Attention { batch: 8, heads: 12, length: 1024, width: 64 })));
    cases
}

pub fn cpu_cases() -> Vec<Case> {
    vec![
        model("cpu-decode-124m", Pass::Decode, GPT2_124M, 1, 256),
        model("cpu-prefill-124m-512", Pass::Prefill, GPT2_124M, 1, 512),
        Case { name: "cpu-first-token-124m".to_owned(), work: Work::FirstToken(FirstToken::GPT2_124M), target: None },
    ]
}

fn model(name: &str, kind: Pass, model: Model, batch: usize, context: usize) -> Case {
    let work = ModelWork { kind, model, batch, context, sampled: name.ends_with("-sampled") };
    Case { name: name.to_owned(), work: Work::Model(work), target: None }
}

fn kernel(work: KernelWork) -> Case {
    let name = match work {
        KernelWork::Linear { m, n, k } => format!("linear-{m}x{n}x{k}"),
        KernelWork::LinearGelu { m, n, k } => format!("linear-gelu-{m}x{n}x{k}"),
        KernelWork::Attention { batch, heads, length, width } => format!("attention-{batch}x{heads}x{length}x{width}"),
        KernelWork::LayerNorm { rows, columns } => format!("layernorm-{rows}x{columns}"),
        KernelWork::Gelu { rows, columns } => format!("gelu-{rows}x{columns}"),
        KernelWork::Softmax { rows, columns } => format!("softmax-{rows}x{columns}"),
        KernelWork::Matvec { n, k } => format!("matvec-{n}x{k}"),
        KernelWork::Transpose { rows, columns } => format!("transpose-{rows}x{columns}"),
        KernelWork::Gather { rows, columns } => format!("gather-{rows}x{columns}"),
        KernelWork::CrossEntropy { rows, columns } => format!("cross-entropy-{rows}x{columns}"),
    };
    Case { name, work: Work::Kernel(work), target: None }
}

fn on_sm_80(case: Case) -> Case {
    Case { name: format!("sm80-{}", case.name), target: Some("sm_80"), ..case }
}

/// What no implementation can avoid: reading each input and writing each output once, and the matrix arithmetic.
#[derive(Clone, Copy)]
pub struct Cost {
    pub bytes: usize,
    pub flops: usize,
}

impl Work {
    pub fn cost(&self) -> Cost {
        match self {
            Self::Kernel(work) => work.cost(),
            Self::Model(work) => work.cost(),
            Self::FirstToken(_) => FirstToken::COST,
        }
    }
}

impl KernelWork {
    pub fn has_twin(&self) -> bool {
        !matches!(self, Self::Transpose { .. } | Self::Gather { .. } | Self::CrossEntropy { .. })
    }

    pub fn cost(&self) -> Cost {
        let (elements, products) = match *self {
            Self::Linear { m, n, k } | Self::LinearGelu { m, n, k } => (m * k + n * k + m * n, m * n * k),
            Self::Attention { batch, heads, length, width } => {
                let queries = batch * heads * length * width;
                (4 * queries, queries * (length + 1))
            }
            Self::LayerNorm { rows, columns } | Self::Gelu { rows, columns } | Self::Softmax { rows, columns } => {
                (2 * rows * columns, 0)
            }
            Self::Matvec { n, k } => (n * k + n + k, n * k),
            Self::Transpose { rows, columns } | Self::Gather { rows, columns } => (2 * rows * columns, 0),
            Self::CrossEntropy { rows, columns } => (rows * columns + rows, 0),
        };
        Cost { bytes: 2 * elements, flops: 2 * products }
    }
}

impl ModelWork {
    fn cost(&self) -> Cost {
        let Self {
            kind,
            model: Model { family, layers, heads, key_heads, width, inner, vocabulary },
            batch,
            context,
            ..
        } = *self;
        let (key_width, mlp_matrices) = (width / heads * key_heads, if family == Family::Llama { 3 } else { 2 });
        let (body, head) = (layers * width * (2 * width + 2 * key_width + mlp_matrices * inner), vocabulary * width);
        // For each sequence: new tokens, pairs of a query and a key, and rows of logits.
        let (tokens, pairs, scored) = match kind {
            Pass::Decode => (1, context, 1),
            Pass::Prefill => (context, context * (context + 1) / 2, 1),
            Pass::Forward => (context, context * (context + 1) / 2, context),
        };
        // A forward pass owes its caller the logits; the others read or leave a cache.
        let per_sequence = match kind {
            Pass::Forward => 2 * scored * vocabulary,
            Pass::Decode | Pass::Prefill => 2 * (2 * layers * context * key_width),
        };
        let products = tokens * body + scored * head + 2 * layers * pairs * width;
        Cost { bytes: 2 * (body + head) + batch * per_sequence, flops: 2 * batch * products }
    }
}
