//! The cases, in the order in which they run.

use tilegpt::Dtype;

use crate::work::{Family, FirstToken, Groups, Heads, KernelWork, Model, ModelWork, Pass, Product, Rows, Step, Work};

/// A named piece of work.
pub struct Case {
    pub name: String,
    pub work: Work,
    /// The target to force on the GPU, in place of its best.
    pub target: Option<&'static str>,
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
        model("decode-1558m-b1-int8", Pass::Decode, GPT2_1558M, 1, 256),
        model("decode-1558m-b1-fp8", Pass::Decode, GPT2_1558M, 1, 256),
        model("decode-124m-b64", Pass::Decode, GPT2_124M, 64, 256),
        model("decode-124m-b64-int8", Pass::Decode, GPT2_124M, 64, 256),
        model("decode-smollm2-135m-b1", Pass::Decode, SMOLLM2_135M, 1, 256),
        model("decode-llama-1b-b1", Pass::Decode, LLAMA_1B, 1, 256),
        model("prefill-124m-8x1024", Pass::Prefill, GPT2_124M, 8, 1024),
        model("prefill-124m-8x1024-int8", Pass::Prefill, GPT2_124M, 8, 1024),
        model("forward-6x128-8x128", Pass::Forward, gpt2(6, 4, 128), 8, 128),
    ];
    let [huge, large] = [8192, 4096].map(Product::cube);
    // GPT-2's projections, over eight sequences and over one.
    let [qkv, up, down, out, short_up] =
        [[8192, 2304, 768], [8192, 3072, 768], [8192, 768, 3072], [8192, 768, 768], [1024, 3072, 768]]
            .map(|[m, n, k]| Product { m, n, k });
    let [batched, single, long] = [[8, 12, 1024, 64], [1, 12, 1024, 64], [4, 16, 4096, 128]]
        .map(|[batch, heads, length, width]| Heads { batch, heads, length, width });
    let [short, tall] = [16_384, 131_072].map(|rows| Rows { rows, columns: 768 });

    let mut kernels = Vec::from([huge, large, qkv, up, down, out, short_up].map(KernelWork::Linear));
    // The projections of Llama 3.1 8B's shape, in a decode step: queries, keys and values; down; gate and up.
    for (n, k) in [(6144, 4096), (4096, 14_336), (28_672, 4096)] {
        kernels.extend([1, 8, 32, 64].map(|m| KernelWork::LinearFewRows(Product { m, n, k })));
    }
    kernels.extend([KernelWork::LinearGelu(up), KernelWork::LinearFp8(huge), KernelWork::LinearInt8(huge)]);
    // Beside GPT-2's, the MLP of Llama 3.2 1B's shape, over one pass of a prompt.
    let [wide_up, wide_down] = [(16_384, 2048), (2048, 8192)].map(|(n, k)| Product { m: 1024, n, k });
    kernels.extend([huge, large, short_up, wide_up, wide_down].map(KernelWork::LinearSparse));
    // Odd counts are multiples of no tile. With these, the rows that the check samples include some of every group.
    let rows = [2351, 37, 4631, 1097, 1233, 4649, 211, 2175];
    kernels.push(KernelWork::LinearGrouped(Groups { rows, n: 1024, k: 2048 }));
    kernels.extend([batched, single, long].map(KernelWork::Attention));
    kernels.push(KernelWork::AttentionSparse(long));
    kernels.extend([batched, long].map(KernelWork::AttentionPaged));
    for [batch, heads, key_heads, context] in [[1, 32, 8, 32_768], [64, 28, 4, 2048]] {
        kernels.push(KernelWork::AttentionStep(Step { batch, heads, key_heads, context, width: 128 }));
    }
    for rowwise in [KernelWork::LayerNorm, KernelWork::Gelu, KernelWork::Softmax] {
        kernels.extend([short, tall].map(rowwise));
    }
    kernels.extend([
        KernelWork::Matvec(Product { m: 1, n: 50_304, k: 1600 }),
        KernelWork::Transpose(Rows { rows: 8192, columns: 8192 }),
        KernelWork::Gather(tall),
        KernelWork::CrossEntropy(Rows { rows: 8192, columns: 50_257 }),
    ]);
    cases.extend(kernels.into_iter().map(kernel));
    cases.extend([KernelWork::Linear(large), KernelWork::Attention(batched)].map(kernel).map(on_sm_80));
    cases
}

pub fn cpu_cases() -> Vec<Case> {
    vec![
        model("cpu-decode-124m", Pass::Decode, GPT2_124M, 1, 256),
        model("cpu-decode-124m-int8", Pass::Decode, GPT2_124M, 1, 256),
        model("cpu-prefill-124m-512", Pass::Prefill, GPT2_124M, 1, 512),
        Case { name: "cpu-first-token-124m".to_owned(), work: Work::FirstToken(FirstToken::GPT2_124M), target: None },
    ]
}

/// The last word of the name may ask for sampling or for quantised weights.
fn model(name: &str, kind: Pass, model: Model, batch: usize, context: usize) -> Case {
    let (sampled, dtype) = match name.rsplit('-').next() {
        Some("sampled") => (true, Dtype::F16),
        Some("int8") => (false, Dtype::Int8),
        Some("fp8") => (false, Dtype::Fp8),
        _ => (false, Dtype::F16),
    };
    let work = ModelWork { kind, model, batch, context, sampled, dtype };
    Case { name: name.to_owned(), work: Work::Model(work), target: None }
}

fn kernel(work: KernelWork) -> Case {
    let product = |name, Product { m, n, k }| format!("{name}-{m}x{n}x{k}");
    let heads = |name, Heads { batch, heads, length, width }| format!("{name}-{batch}x{heads}x{length}x{width}");
    let rows = |name, Rows { rows, columns }| format!("{name}-{rows}x{columns}");
    let name = match work {
        KernelWork::Linear(sizes) | KernelWork::LinearFewRows(sizes) => product("linear", sizes),
        KernelWork::LinearGelu(sizes) => product("linear-gelu", sizes),
        KernelWork::LinearFp8(sizes) => product("linear-fp8", sizes),
        KernelWork::LinearInt8(sizes) => product("linear-int8", sizes),
        KernelWork::LinearSparse(sizes) => product("linear-sparse", sizes),
        KernelWork::LinearGrouped(groups) => product("linear-grouped", groups.product()),
        KernelWork::Matvec(Product { n, k, .. }) => format!("matvec-{n}x{k}"),
        KernelWork::Attention(sizes) => heads("attention", sizes),
        KernelWork::AttentionSparse(sizes) => heads("attention-sparse", sizes),
        KernelWork::AttentionPaged(sizes) => heads("attention-paged", sizes),
        KernelWork::AttentionStep(Step { batch, heads, key_heads, context, width }) => {
            format!("attention-step-{batch}x{heads}x{key_heads}x{context}x{width}")
        }
        KernelWork::LayerNorm(sizes) => rows("layernorm", sizes),
        KernelWork::Gelu(sizes) => rows("gelu", sizes),
        KernelWork::Softmax(sizes) => rows("softmax", sizes),
        KernelWork::Transpose(sizes) => rows("transpose", sizes),
        KernelWork::Gather(sizes) => rows("gather", sizes),
        KernelWork::CrossEntropy(sizes) => rows("cross-entropy", sizes),
    };
    Case { name, work: Work::Kernel(work), target: None }
}

fn on_sm_80(case: Case) -> Case {
    Case { name: format!("sm80-{}", case.name), target: Some("sm_80"), ..case }
}
