//! What no implementation can avoid: reading each input and writing each output once, and the arithmetic.

use serde::{Deserialize, Serialize};

use crate::work::{
    BLOCK, Family, Heads, KernelWork, Model, ModelWork, Pass, Product, Requests, Rows, Step, Weights, Work, blocks_meet,
};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cost {
    pub bytes: usize,
    /// Where there are products, two for each that is not skipped, and nothing else.
    pub operations: usize,
}

impl Work {
    pub fn cost(&self) -> Cost {
        match self {
            Self::Kernel(work) => work.cost(),
            Self::Model(work) => work.cost(),
            Self::Requests(work) => work.cost(),
            // GPT-2's parameters are read once as `f32`.
            Self::FirstToken(_) => Cost { bytes: 4 * 124_439_808, operations: 0 },
        }
    }

    /// Whether both sides of its products are 8-bit, which doubles the tensor cores' rate.
    pub fn multiplies_bytes(&self) -> bool {
        matches!(self, Self::Kernel(KernelWork::LinearFp8(_) | KernelWork::LinearInt8(_)))
    }
}

impl KernelWork {
    pub fn cost(&self) -> Cost {
        match *self {
            Self::Linear(product)
            | Self::LinearFewRows(product)
            | Self::LinearGelu(product)
            | Self::PlainLinear(product)
            | Self::Matvec(product) => product.cost([16, 16, 16]),
            Self::LinearTf32(product) => product.cost([32, 32, 32]),
            Self::LinearFp8(product) => product.cost([8, 8, 16]),
            Self::LinearInt8(product) => product.cost([8, 8, 32]),
            // Four weights take two values and four bits of positions.
            Self::LinearSparse(product) => Cost { operations: product.count(), ..product.cost([16, 9, 16]) },
            Self::LinearGrouped(groups) => groups.product().cost([16, 16 * groups.rows.len(), 16]),
            Self::Attention(heads) | Self::AttentionPaged(heads) => heads.cost(causal_pairs(heads.length)),
            // Five products for the forward pass's two, and eight tensors for its four.
            Self::AttentionBackward(heads) => {
                let Cost { bytes, operations } = heads.cost(causal_pairs(heads.length));
                Cost { bytes: 2 * bytes, operations: operations / 2 * 5 }
            }
            // The heads that share keys and values need to read them only once.
            Self::AttentionStep(Step { batch, heads, key_heads, context, width }) => Cost {
                bytes: 2 * 2 * batch * (key_heads * context + heads) * width,
                operations: 2 * 2 * batch * heads * context * width,
            },
            Self::AttentionSparse(heads) => {
                let blocks = heads.length / BLOCK;
                let whole =
                    (0..blocks).flat_map(|queries| (0..queries).filter(move |&keys| blocks_meet(queries, keys)));
                heads.cost(whole.count() * BLOCK.pow(2) + blocks * causal_pairs(BLOCK))
            }
            // Sum, centre, square, sum, scale, gain and bias.
            Self::LayerNorm(rows) => rows.cost(7),
            Self::GroupNorm(images) => images.matrix().cost(7),
            Self::Stencil(rows) => Cost { bytes: 2 * rows.cost(0).bytes, ..rows.cost(17) },
            // Four for the cubic, the tanh, and three for what follows it.
            Self::Gelu(rows) | Self::PlainGelu(rows) => rows.cost(8),
            // Peak, shift, exponential, sum and division.
            Self::Softmax(rows) | Self::PlainSoftmax(rows) => rows.cost(5),
            // Softmax without its division, and one result for each row.
            Self::CrossEntropy(Rows { rows, columns }) => {
                Cost { bytes: 2 * (rows * columns + rows), operations: 4 * rows * columns }
            }
            // These do no arithmetic. A move counts as an operation, so that they have a place on logarithmic axes.
            Self::Transpose(rows) | Self::Gather(rows) => rows.cost(1),
        }
    }
}

impl Product {
    fn count(self) -> usize {
        self.m * self.n * self.k
    }

    /// Given the bits of an input, a weight and an output.
    fn cost(self, [input, weight, output]: [usize; 3]) -> Cost {
        let Self { m, n, k } = self;
        Cost { bytes: (m * k * input + n * k * weight + m * n * output) / 8, operations: 2 * self.count() }
    }
}

impl Heads {
    /// Given the pairs of a query and a key in one head.
    fn cost(self, pairs: usize) -> Cost {
        let columns = self.batch * self.heads * self.width;
        Cost { bytes: 2 * 4 * columns * self.length, operations: 2 * 2 * columns * pairs }
    }
}

impl Rows {
    /// Given the operations on each element.
    fn cost(self, operations: usize) -> Cost {
        let elements = self.rows * self.columns;
        Cost { bytes: 2 * 2 * elements, operations: operations * elements }
    }
}

impl ModelWork {
    fn cost(&self) -> Cost {
        let Self { kind, model, batch, context, .. } = *self;
        let Model { family, layers, heads, key_heads, head_width, width, inner, experts, chosen, vocabulary, .. } =
            model;
        let (query_width, key_width) = (heads * head_width, key_heads * head_width);
        let mlp_matrices = if family == Family::Gpt2 { 2 } else { 3 };
        let with_experts = |used: f64| {
            let router = if experts > 1 { experts } else { 0 };
            width * (2 * query_width + 2 * key_width + router + (used * (mlp_matrices * inner) as f64) as usize)
        };
        // A token multiplies by its own experts, and the pass reads all that its tokens reach if they choose at random.
        let tokens = if kind == Pass::Decode { batch } else { batch * context };
        let reached = experts as f64 * (1.0 - (1.0 - chosen as f64 / experts as f64).powi(tokens as i32));
        let (layer, body, head) = (with_experts(chosen as f64), layers * with_experts(reached), vocabulary * width);
        // One layer's products for one sequence: for its last token alone, and for all of its tokens.
        let step = layer + 2 * context * query_width;
        let prompt = context * layer + 2 * causal_pairs(context) * query_width;
        let products = match kind {
            Pass::Decode => layers * step + head,
            // Only the last logits are wanted, so the top layer finds every token's keys and values for the cache, and
            // then takes a decode step for the last token.
            Pass::Prefill => (layers - 1) * prompt + context * width * 2 * key_width + step + head,
            Pass::Forward => layers * prompt + context * head,
        };
        // A forward pass owes its caller the logits; the others read or leave a cache.
        let per_sequence = match kind {
            Pass::Forward => 2 * context * vocabulary,
            Pass::Decode | Pass::Prefill => 2 * (2 * layers * context * key_width),
        };
        // An 8-bit matrix has an f32 scale for each output. Any is widened first, so its arithmetic is 16-bit.
        let outputs = layers * (query_width + 2 * width + 2 * key_width + (mlp_matrices - 1) * inner);
        let weight_bytes = match self.model.weights {
            Weights::F16 => 2 * (body + head),
            Weights::Int8 | Weights::Fp8 => body + 4 * outputs + 2 * head,
            // These are a block's bytes and its weights. A mix of types counts as its smallest.
            Weights::Awq => body * 133 / 256 + 2 * head,
            Weights::File("Q8_0") => (body + head) * 34 / 32,
            Weights::Q4km | Weights::File(_) => (body * 144 + head * 210) / 256,
        };
        Cost { bytes: weight_bytes + batch * per_sequence, operations: 2 * batch * products }
    }
}

impl Requests {
    /// Each prompt's arithmetic but the shared part's, and then steps of the whole batch, which read that part once.
    fn cost(&self) -> Cost {
        let Self { model, count, shared, new_tokens, .. } = *self;
        let pass =
            |kind, batch, context| ModelWork { kind, model, batch, context, sampled: false, constrained: false }.cost();
        let prefill = |context| if context == 0 { 0 } else { pass(Pass::Prefill, 1, context).operations };
        let prompts: usize = self.own_lengths().map(|own| prefill(shared + own) - prefill(shared)).sum();
        let own = self.own_lengths().sum::<usize>() / count + new_tokens / 2;
        Cost {
            bytes: new_tokens * pass(Pass::Decode, count, own + shared / count).bytes,
            operations: prefill(shared)
                + prompts
                + (new_tokens - 1) * pass(Pass::Decode, count, shared + own).operations,
        }
    }
}

fn causal_pairs(length: usize) -> usize {
    length * (length + 1) / 2
}
