//! The names and layouts of GPT-2's weights in a checkpoint.

use super::Gpt2Config;
use crate::error::{Error, Result};
use crate::families::blueprint::HEAD;
use crate::families::{
    Activation, Blueprint, Part, Positions, Reach, Shape, StoredLayer, StoredNorm, StoredProjection,
};

impl Gpt2Config {
    /// The model that this describes, unless it is absurd or too wide for the kernels.
    pub fn blueprint(&self) -> Result<Blueprint> {
        self.check().map_err(Error::Shape)?;
        let Self { width, heads, inner, vocabulary, context, .. } = *self;
        let (key_heads, head_width, rotary_width, experts, stretch) = (heads, self.head_width(), 0, None, None);
        Ok(Blueprint {
            shape: Shape {
                width,
                heads,
                key_heads,
                head_width,
                rotary_width,
                inner,
                experts,
                vocabulary,
                context,
                stretch,
            },
            token_table: "wte.weight",
            token_scale: 1.0,
            head: HEAD,
            tied_head: self.tied_head,
            overflows_f16: false,
            positions: Positions::Learned("wpe.weight"),
            activation: if self.exact_gelu { Activation::ExactGelu } else { Activation::Gelu },
            layers: (0..self.layers).map(|index| self.layer(index)).collect(),
            final_norm: self.norm("ln_f".to_owned()),
        })
    }

    fn layer(&self, index: usize) -> StoredLayer {
        let Self { width, inner, .. } = *self;
        let name = |module| format!("h.{index}.{module}");
        let projection = |module, inputs, outputs| StoredProjection {
            has_bias: true,
            transposed: true,
            ..StoredProjection::new(vec![Part::new(&name(module), outputs)], inputs)
        };
        StoredLayer {
            attention_norm: self.norm(name("ln_1")),
            qkv: projection("attn.c_attn", width, 3 * width),
            head_norms: None,
            reach: Reach::full(self.attention_scale(index)),
            attention_out: projection("attn.c_proj", width, width),
            mlp_norm: self.norm(name("ln_2")),
            router: None,
            up: projection("mlp.c_fc", width, inner),
            down: projection("mlp.c_proj", inner, width),
            output_norms: None,
        }
    }

    fn norm(&self, module: String) -> StoredNorm {
        StoredNorm { module, has_bias: true, epsilon: self.epsilon, offset: 0.0 }
    }
}
