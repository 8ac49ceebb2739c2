//! The names and layouts of Llama's weights in a checkpoint.

use super::LlamaConfig;
use crate::error::{Error, Result};
use crate::families::{Activation, Blueprint, Part, Positions, Shape, StoredLayer, StoredNorm, StoredProjection};

impl LlamaConfig {
    /// The model that this describes, unless it is absurd or too wide for the kernels.
    pub fn blueprint(&self) -> Result<Blueprint> {
        self.check().map_err(Error::Shape)?;
        let Self { width, heads, key_heads, head_width, inner, vocabulary, context, .. } = *self;
        let shape = Shape { width, heads, key_heads, head_width, inner, vocabulary, context };
        Ok(Blueprint {
            shape,
            token_table: "embed_tokens.weight",
            tied_head: self.tied_head,
            positions: Positions::Rotary(self.rope.frequencies(head_width).collect()),
            activation: Activation::SwiGlu,
            layers: (0..self.layers).map(|index| self.layer(&shape, index)).collect(),
            final_norm: self.norm("norm".to_owned()),
        })
    }

    fn layer(&self, shape: &Shape, index: usize) -> StoredLayer {
        let (Self { width, inner, .. }, queries, keys) = (*self, shape.query_width(), shape.key_width());
        let name = |module| format!("layers.{index}.{module}");
        let plain = |module, outputs| Part { module: name(module), outputs, rotated: false };
        let rotated = |module, outputs| Part { rotated: true, ..plain(module, outputs) };
        let projection = |parts, inputs, has_bias| StoredProjection { parts, inputs, has_bias, transposed: false };
        let qkv = vec![
            rotated("self_attn.q_proj", queries),
            rotated("self_attn.k_proj", keys),
            plain("self_attn.v_proj", keys),
        ];
        StoredLayer {
            attention_norm: self.norm(name("input_layernorm")),
            qkv: projection(qkv, width, self.qkv_bias),
            attention_scale: (self.head_width as f32).sqrt().recip(),
            attention_out: projection(vec![plain("self_attn.o_proj", width)], queries, self.output_bias),
            mlp_norm: self.norm(name("post_attention_layernorm")),
            up: projection(vec![plain("mlp.gate_proj", inner), plain("mlp.up_proj", inner)], width, self.mlp_bias),
            down: projection(vec![plain("mlp.down_proj", width)], inner, self.mlp_bias),
        }
    }

    fn norm(&self, module: String) -> StoredNorm {
        StoredNorm { module, has_bias: false, epsilon: self.epsilon }
    }
}
