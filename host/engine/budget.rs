//! How much an engine may hold, and how much it runs at once.

use gpu_kernels::PAGE_SIZE;

use crate::error::{Error, Result};
use crate::families::Stretch;
use crate::model::{Activations, Half, KvCache, MOST_ROWS, Transformer};

/// A GPU's graph holds the steps that read about this many bytes of weights, which takes a few milliseconds. Beside
/// that, the round trip to the host no longer shows in the rate.
const BURST_BYTES: usize = 16 << 30;
const LONGEST_BURST: usize = 16;
/// A GPU's short step takes as many tokens as this over the bytes of weights, which lasts about 10 ms. With fewer than
/// the least, reading the weights would be most of its time.
const SHORT_STEP_BYTES: usize = 8 << 40;
const SHORTEST_STEP: usize = 512;
/// The same for the CPU, in tokens.
const CPU_SHORT_STEP: usize = 64;
/// Decode steps are padded to a power of two up to this many rows, and then to a multiple of it.
const ROW_GRAIN: usize = 32;

/// Bounds on a model's KV cache, for [`Model::load_with`](crate::Model::load_with).
///
/// ```
/// let limits = tilegpt::Limits::default().kv_memory(2 << 30).max_context(4096);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Limits {
    kv_memory: Option<usize>,
    max_context: Option<usize>,
    pub(crate) serves: bool,
}

impl Limits {
    /// Lets the cache take up to this many bytes. The default is half of what the weights leave free on the device.
    pub fn kv_memory(self, bytes: usize) -> Self {
        Self { kv_memory: Some(bytes), ..self }
    }

    /// Lets a sequence have up to this many tokens. It never has more than the model or the cache can hold.
    pub fn max_context(self, tokens: usize) -> Self {
        Self { max_context: Some(tokens), ..self }
    }

    /// Whether the model is for a server. So that no stream stalls, prompts then take short steps, and a GPU's cache
    /// never has to grow.
    #[doc(hidden)]
    pub fn serves(self, serves: bool) -> Self {
        Self { serves, ..self }
    }
}

/// What the limits come to, for one model on its device.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The longest sequence. The most pages hold it.
    pub context: usize,
    /// The pages that the cache has once it is first used.
    pub first_pages: usize,
    /// The most pages that it may grow to.
    pub pages: usize,
    /// The most tokens in a step.
    pub tokens: usize,
    /// The most while sequences decode and few prompts wait.
    pub short_tokens: usize,
    /// The most sequences in a step.
    pub sequences: usize,
    /// The steps that are launched together when every sequence decodes.
    pub burst: usize,
    /// Whether a step is launched before the last one's tokens have been read. The CPU runs on its caller's time, so
    /// there this would only delay them.
    pub runs_ahead: bool,
    /// How the model's keys depend on their sequence's length, if they do.
    pub stretch: Option<Stretch>,
}

impl Budget {
    /// Fits `limits` to the memory that is free now.
    pub fn new<T: Half>(model: &Transformer<T>, limits: &Limits) -> Result<Self> {
        let (is_gpu, free) = (model.device.is_gpu(), model.device.available_bytes()?);
        let (tokens, sequences, first_bytes) = if is_gpu { (MOST_ROWS, 512, 128 << 20) } else { (512, 64, 16 << 20) };
        // A step's activations may take a sixteenth of the memory, and so may its logits, scores and penalties.
        let fitting = |most: usize, bytes_each: usize| 1 << (free / 16 / bytes_each).clamp(1, most).ilog2();
        let tokens = fitting(tokens, Activations::row_bytes(model));
        let sequences = fitting(sequences.min(tokens), 3 * model.shape.vocabulary * size_of::<f32>());

        let page_bytes = KvCache::page_bytes(model);
        if let Some(bytes) = limits.kv_memory.filter(|&bytes| bytes < page_bytes) {
            let problem = format!("the KV memory is {bytes} bytes, but this model needs at least {page_bytes}");
            return Err(Error::InvalidOption { problem });
        }
        if limits.max_context == Some(0) {
            return Err(Error::InvalidOption { problem: "the longest context must be at least 1 token".to_owned() });
        }
        let bytes = limits.kv_memory.unwrap_or(free / 2).min(free - free / 8);
        let pages = (bytes / page_bytes).clamp(1, KvCache::most_pages(model));
        // A cache lies beside its old self while it grows, so one of over half the memory has to start whole.
        let starts_whole = bytes > free / 2 || limits.serves && is_gpu;
        let short_tokens = match (limits.serves, is_gpu) {
            (true, true) => 1 << (SHORT_STEP_BYTES / model.pass_bytes()).max(SHORTEST_STEP).ilog2(),
            (true, false) => CPU_SHORT_STEP,
            (false, _) => tokens,
        };
        Ok(Self {
            context: model.shape.context.min(pages * PAGE_SIZE).min(limits.max_context.unwrap_or(usize::MAX)),
            first_pages: if starts_whole { pages } else { (first_bytes / page_bytes).clamp(1, pages) },
            pages,
            tokens,
            short_tokens,
            sequences,
            burst: if is_gpu { (BURST_BYTES / model.pass_bytes()).clamp(1, LONGEST_BURST) } else { 1 },
            runs_ahead: is_gpu,
            stretch: model.shape.stretch,
        })
    }

    /// The rows that a GPU's decode step of so many sequences takes. Padding lets a few graphs serve every batch.
    pub fn padded(&self, count: usize) -> usize {
        let rows = if count <= ROW_GRAIN { count.next_power_of_two() } else { count.next_multiple_of(ROW_GRAIN) };
        rows.min(self.sequences)
    }
}
