//! A model before it is loaded: its sizes, and where a checkpoint keeps each of its weights.
//!
//! This is all that a family says. The loader follows it, and so does the check of the files' headers.

use gpu_kernels::engine::Gating;

use super::{Part, Rope, Shape, StoredNorm, StoredProjection};
use crate::checkpoint::weights::WeightSource;

/// The head's name in every family, as transformers saves it.
pub(super) const HEAD: &str = "lm_head.weight";

/// All that is known of a model from its config.
pub struct Blueprint {
    pub(crate) shape: Shape,
    pub(crate) token_table: &'static str,
    /// What a token's row of that table is multiplied by.
    pub(crate) token_scale: f32,
    pub(crate) head: &'static str,
    pub(crate) tied_head: bool,
    /// Whether its activations need the range of `bf16`.
    pub(crate) overflows_f16: bool,
    pub(crate) positions: Positions,
    pub(crate) activation: Activation,
    pub(crate) layers: Vec<StoredLayer>,
    pub(crate) final_norm: StoredNorm,
}

/// How a model knows where a token is.
pub(crate) enum Positions {
    /// The name of a table with a row for each position, which is added to the token's.
    Learned(&'static str),
    /// Each layer takes one of these. They all turn the same columns.
    Rotary(Vec<Rope>),
}

/// What lies between an MLP's two projections.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activation {
    Gelu,
    ExactGelu,
    /// The first projection has twice the outputs: the gates, then what they multiply.
    Gated(Gating),
}

pub(crate) struct StoredLayer {
    pub attention_norm: StoredNorm,
    pub qkv: StoredProjection,
    /// The RMSNorms of each head of queries, and of keys. All layers have them, or none.
    pub head_norms: Option<[StoredNorm; 2]>,
    pub reach: Reach,
    pub attention_out: StoredProjection,
    pub mlp_norm: StoredNorm,
    /// With a router, `up` and `down` hold every expert's, one below another.
    pub router: Option<StoredProjection>,
    pub up: StoredProjection,
    pub down: StoredProjection,
    /// The RMSNorms of attention's output and of the MLP's, on their way into the residual stream.
    pub output_norms: Option<[StoredNorm; 2]>,
}

/// How a layer's queries meet its keys.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    /// What their products are multiplied by.
    pub scale: f32,
    /// Which of the model's ropes turns them.
    pub rope: usize,
    /// The most keys that a query sees, its own among them.
    pub window: Option<usize>,
}

impl Blueprint {
    /// The token table in `source`. A tied table and head may be stored once, under either name.
    pub(crate) fn token_table_in(&self, source: &impl WeightSource) -> StoredProjection {
        let stored_as_head = self.tied_head && !source.contains(self.token_table) && source.contains(self.head);
        self.table(if stored_as_head { self.head } else { self.token_table })
    }

    /// The head, unless it is the token table.
    pub(crate) fn own_head(&self) -> Option<StoredProjection> {
        (!self.tied_head).then(|| self.table(self.head))
    }

    fn table(&self, name: &str) -> StoredProjection {
        let part = Part::new(name.trim_end_matches(".weight"), self.shape.vocabulary);
        StoredProjection::new(vec![part], self.shape.width)
    }
}

impl Reach {
    /// Over all earlier keys.
    pub fn full(scale: f32) -> Self {
        Self { scale, rope: 0, window: None }
    }
}
