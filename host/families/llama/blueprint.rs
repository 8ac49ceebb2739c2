//! The names and layouts of Llama's weights in a checkpoint.

use gpu_kernels::engine::Gating;

use super::LlamaConfig;
use crate::error::{Error, Result};
use crate::families::blueprint::HEAD;
use crate::families::{
    Activation, Blueprint, Part, Positions, Reach, Rope, Shape, StoredLayer, StoredNorm, StoredProjection,
};

/// The full name of a layer's module.
pub(in crate::families) fn module(layer: usize, name: &str) -> String {
    format!("layers.{layer}.{name}")
}

impl LlamaConfig {
    /// The model that this describes, unless it is absurd or too wide for the kernels. Its rope is the plain one.
    pub fn blueprint(&self) -> Result<Blueprint> {
        self.check().map_err(Error::Shape)?;
        let Self { width, heads, key_heads, head_width, inner, vocabulary, context, .. } = *self;
        let (rotary_width, experts, stretch) = (head_width, None, None);
        let shape =
            Shape { width, heads, key_heads, head_width, rotary_width, inner, experts, vocabulary, context, stretch };
        Ok(Blueprint {
            shape,
            token_table: "embed_tokens.weight",
            token_scale: 1.0,
            head: HEAD,
            tied_head: self.tied_head,
            overflows_f16: false,
            positions: Positions::Rotary(vec![Rope::new(10_000.0, head_width)]),
            activation: Activation::Gated(Gating::Silu),
            layers: (0..self.layers).map(|index| self.layer(&shape, index)).collect(),
            final_norm: self.norm("norm".to_owned()),
        })
    }

    fn layer(&self, shape: &Shape, index: usize) -> StoredLayer {
        let (Self { width, inner, .. }, queries, keys) = (*self, shape.query_width(), shape.key_width());
        let plain = |name, outputs| Part::new(&module(index, name), outputs);
        let rotated = |name, outputs| Part { rotated: true, ..plain(name, outputs) };
        let projection =
            |parts, inputs, has_bias| StoredProjection { has_bias, ..StoredProjection::new(parts, inputs) };
        let qkv = vec![
            rotated("self_attn.q_proj", queries),
            rotated("self_attn.k_proj", keys),
            plain("self_attn.v_proj", keys),
        ];
        StoredLayer {
            attention_norm: self.norm(module(index, "input_layernorm")),
            qkv: projection(qkv, width, self.qkv_bias),
            head_norms: None,
            reach: Reach::full((self.head_width as f32).sqrt().recip()),
            attention_out: projection(vec![plain("self_attn.o_proj", width)], queries, self.output_bias),
            mlp_norm: self.norm(module(index, "post_attention_layernorm")),
            router: None,
            up: projection(vec![plain("mlp.gate_proj", inner), plain("mlp.up_proj", inner)], width, self.mlp_bias),
            down: projection(vec![plain("mlp.down_proj", width)], inner, self.mlp_bias),
            output_norms: None,
        }
    }

    pub(in crate::families) fn norm(&self, module: String) -> StoredNorm {
        StoredNorm { module, has_bias: false, epsilon: self.epsilon, offset: 0.0 }
    }
}
