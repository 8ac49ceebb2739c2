//! The cases, in the order in which they run.

use crate::work::{
    Family, FirstToken, Groups, Heads, Images, KernelWork, Model, ModelWork, Pass, Product, Requests, Rows, Step,
    Weights, Work,
};

/// A named piece of work.
pub struct Case {
    pub name: String,
    pub work: Work,
    /// The target to force on the GPU, in place of its best.
    pub target: Option<&'static str>,
}

pub const GPT2_124M: Model = gpt2(12, 12, 768);
const GPT2_1558M: Model = gpt2(48, 25, 1600);
const SMOLLM2_135M: Model = llama(30, [9, 3], [576, 1536], 49_152);
const QWEN2_05B: Model = Model { family: Family::Qwen2, ..llama(24, [14, 2], [896, 4864], 151_936) };
const LLAMA_1B: Model = llama(16, [32, 8], [2048, 8192], 128_256);
pub const LLAMA_8B: Model = llama(32, [32, 8], [4096, 14_336], 128_256);
const QWEN3_06B: Model = Model { family: Family::Qwen3, head_width: 128, ..llama(28, [16, 8], [1024, 3072], 151_936) };
const QWEN3_30B: Model = Model {
    family: Family::Qwen3Moe,
    head_width: 128,
    experts: 128,
    chosen: 8,
    ..llama(48, [32, 4], [2048, 768], 151_936)
};

const fn gpt2(layers: usize, heads: usize, width: usize) -> Model {
    Model { family: Family::Gpt2, positions: 1024, ..llama(layers, [heads; 2], [width, 4 * width], 50_257) }
}

const fn llama(layers: usize, [heads, key_heads]: [usize; 2], [width, inner]: [usize; 2], vocabulary: usize) -> Model {
    let (family, head_width, experts, chosen, positions) = (Family::Llama, width / heads, 1, 1, 40_960);
    Model {
        family,
        layers,
        heads,
        key_heads,
        head_width,
        width,
        inner,
        experts,
        chosen,
        vocabulary,
        positions,
        weights: Weights::F16,
    }
}

pub fn gpu_cases() -> Vec<Case> {
    let mut cases = vec![
        model("decode-124m-b1", Pass::Decode, GPT2_124M, 1, 256),
        model("decode-124m-b1-sampled", Pass::Decode, GPT2_124M, 1, 256),
        model("decode-1558m-b1", Pass::Decode, GPT2_1558M, 1, 256),
        model("decode-1558m-b1-int8", Pass::Decode, GPT2_1558M.with(Weights::Int8), 1, 256),
        model("decode-1558m-b1-fp8", Pass::Decode, GPT2_1558M.with(Weights::Fp8), 1, 256),
        model("decode-124m-b64", Pass::Decode, GPT2_124M, 64, 256),
        model("decode-124m-b64-int8", Pass::Decode, GPT2_124M.with(Weights::Int8), 64, 256),
        model("decode-124m-b64-constrained", Pass::Decode, GPT2_124M, 64, 256),
        model("decode-llama-8b-b64-constrained", Pass::Decode, LLAMA_8B, 64, 256),
        model("decode-smollm2-135m-b1", Pass::Decode, SMOLLM2_135M, 1, 256),
        model("prefill-124m-8x1024", Pass::Prefill, GPT2_124M, 8, 1024),
        model("prefill-124m-8x1024-int8", Pass::Prefill, GPT2_124M.with(Weights::Int8), 8, 1024),
        model("forward-6x128-8x128", Pass::Forward, gpt2(6, 4, 128), 8, 128),
    ];
    for (name, shape) in [("qwen2-0.5b", QWEN2_05B), ("llama-1b", LLAMA_1B), ("llama-8b", LLAMA_8B)] {
        cases.extend(engine_cases(name, shape));
    }
    let only = |name, shape, endings: &'static [&str]| {
        engine_cases(name, shape).filter(|case| endings.iter().any(|ending| case.name.ends_with(ending)))
    };
    cases.extend(only("qwen3-0.6b", QWEN3_06B, &["-b1", "batch-qwen3-0.6b"]));
    cases.extend(only("qwen3-30b-a3b", QWEN3_30B, &["-b1", "-b8", "-b64", "-1x8192"]));
    cases.extend(only("llama-8b-int4", LLAMA_8B.with(Weights::Awq), &["-b1", "-b8", "-b64", "-1x8192"]));
    cases.extend(only("llama-8b-q4km", LLAMA_8B.with(Weights::Q4km), &["-b1"]));
    cases.extend(only("llama-8b-fp8", LLAMA_8B.with(Weights::Fp8), &["-b1", "-b8"]));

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
    kernels.extend([batched, long].map(KernelWork::AttentionBackward));
    kernels.extend([
        KernelWork::Stencil(Rows { rows: 8192, columns: 8192 }),
        KernelWork::GroupNorm(Images { batch: 32, side: 64, channels: 256, groups: 32 }),
        KernelWork::LinearTf32(large),
        KernelWork::PlainLinear(large),
        KernelWork::PlainGelu(short),
        KernelWork::PlainSoftmax(short),
    ]);
    cases.extend(kernels.into_iter().map(kernel));
    cases.extend([KernelWork::Linear(large), KernelWork::Attention(batched)].map(kernel).map(on_sm_80));
    cases
}

/// Decoding at several batches and contexts, a long prompt, a crowd, and a crowd that shares its prompts' start.
fn engine_cases(name: &str, shape: Model) -> impl Iterator<Item = Case> {
    let decodes = [(1, 256), (1, 8192), (1, 32_768), (8, 256), (64, 256), (64, 2048)].map(|(batch, context)| {
        let suffix = if context < 1024 { String::new() } else { format!("-c{}k", context / 1024) };
        model(&format!("decode-{name}-b{batch}{suffix}"), Pass::Decode, shape, batch, context)
    });
    let requests = |name, count, shared, own, new_tokens| Case {
        name,
        work: Work::Requests(Requests { model: shape, count, shared, own, new_tokens }),
        target: None,
    };
    decodes.into_iter().chain([
        requests(format!("prefill-{name}-1x8192"), 1, 0, [8192; 2], 1),
        requests(format!("batch-{name}"), 256, 0, [100, 1024], 256),
        requests(format!("prefix-{name}"), 256, 2048, [32; 2], 32),
    ])
}

pub fn cpu_cases() -> Vec<Case> {
    vec![
        model("cpu-decode-124m", Pass::Decode, GPT2_124M, 1, 256),
        model("cpu-decode-124m-int8", Pass::Decode, GPT2_124M.with(Weights::Int8), 1, 256),
        model("cpu-prefill-124m-512", Pass::Prefill, GPT2_124M, 1, 512),
        model("cpu-decode-smollm2-135m-q8", Pass::Decode, SMOLLM2_135M.with(Weights::File("Q8_0")), 1, 256),
        model("cpu-decode-smollm2-135m-q4km", Pass::Decode, SMOLLM2_135M.with(Weights::File("Q4_K_M")), 1, 256),
        model("cpu-prefill-smollm2-135m-q4km-512", Pass::Prefill, SMOLLM2_135M.with(Weights::File("Q4_K_M")), 1, 512),
        Case { name: "cpu-first-token-124m".to_owned(), work: Work::FirstToken(FirstToken::GPT2_124M), target: None },
    ]
}

/// The last word of the name may ask for sampling or constraints.
fn model(name: &str, kind: Pass, model: Model, batch: usize, context: usize) -> Case {
    let (sampled, constrained) = (name.ends_with("-sampled"), name.ends_with("-constrained"));
    let work = ModelWork { kind, model, batch, context, sampled, constrained };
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
        KernelWork::AttentionBackward(sizes) => heads("attention-backward", sizes),
        KernelWork::LinearTf32(sizes) => product("linear-tf32", sizes),
        KernelWork::Stencil(sizes) => rows("stencil", sizes),
        KernelWork::GroupNorm(Images { batch, side, channels, .. }) => {
            format!("groupnorm-{batch}x{side}x{side}x{channels}")
        }
        KernelWork::PlainLinear(sizes) => product("unscheduled-linear", sizes),
        KernelWork::PlainGelu(sizes) => rows("unscheduled-gelu", sizes),
        KernelWork::PlainSoftmax(sizes) => rows("unscheduled-softmax", sizes),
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
