//! What a `quantization_config` says about how a checkpoint's matrices are stored.

use serde_json::{Value, json};

use crate::checkpoint::Settings;
use crate::error::Result;

/// Each matrix's own tensors say whether it follows this, since a checkpoint leaves some as they were.
#[derive(Clone, Copy)]
pub(crate) struct Scheme {
    /// How short codes lie in words, if there are any.
    pub(super) packing: Option<Packing>,
    pub(super) bits: usize,
    /// The columns that share a scale, if not all of a row's.
    pub(super) group: Option<usize>,
    /// The rows and the columns of 8-bit floats that share a scale, where a matrix has many along each.
    pub(super) block: [usize; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    Awq,
    /// Its first format stores each zero less one.
    Gptq {
        lowers_zeros: bool,
    },
    CompressedTensors,
}

impl Scheme {
    pub const NONE: Self = Self { packing: None, bits: 8, group: None, block: [128; 2] };

    pub fn read(config: &Settings) -> Result<Self> {
        let keys = &config.nested("quantization_config")?;
        if keys.keys().next().is_none() {
            return Ok(Self::NONE);
        }
        let group = || -> Result<_> { Ok(keys.get::<isize>("group_size")?.unwrap_or(128).try_into().ok()) };
        let scheme = match keys.get::<String>("quant_method")?.unwrap_or_default().to_lowercase().as_str() {
            "awq" => {
                ["version", "format"].iter().try_for_each(|key| keys.refuse_unless_among(key, &["gemm", "GEMM"]))?;
                keys.refuse_unless(&[("bits", json!(4)), ("zero_point", json!(true))])?;
                Self { packing: Some(Packing::Awq), bits: 4, group: group()?, ..Self::NONE }
            }
            "gptq" => {
                let key = if keys.has("checkpoint_format") { "checkpoint_format" } else { "format" };
                keys.refuse_unless_among(key, &["gptq", "gptq_v2"])?;
                let lowers_zeros = keys.get::<String>(key)?.is_none_or(|format| format == "gptq");
                let bits = bits(keys, "bits", "sym")?;
                Self { packing: Some(Packing::Gptq { lowers_zeros }), bits, group: group()?, ..Self::NONE }
            }
            "fp8" | "fbgemm_fp8" => {
                Self { block: keys.get("weight_block_size")?.unwrap_or(Self::NONE.block), ..Self::NONE }
            }
            "compressed-tensors" => Self::compressed(keys)?,
            other => {
                let known = r#""awq", "gptq", "fp8" and "compressed-tensors" are"#;
                return Err(
                    keys.refuse(format!("quantization_config: quant_method {other:?} is not supported; {known}"))
                );
            }
        };
        match scheme.block.contains(&0) || scheme.group == Some(0) {
            true => Err(keys.refuse("quantization_config: a group or a block cannot be empty")),
            false => Ok(scheme),
        }
    }

    fn compressed(keys: &Settings) -> Result<Self> {
        keys.refuse_unless_among(
            "format",
            &["pack-quantized", "float-quantized", "naive-quantized", "mixed-precision"],
        )?;
        keys.refuse_unless(&[("transform_config", json!({}))])?;
        keys.nested("sparsity_config")?.refuse_unless_among("format", &["dense"])?;
        let (groups, mut scheme) = (keys.nested("config_groups")?, Self::NONE);
        for name in groups.keys() {
            let weights = &groups.nested(name)?.nested("weights")?;
            if weights.get::<Value>("type")? == Some(json!("float")) {
                weights.refuse_unless(&[("num_bits", json!(8))])?;
                scheme.block = weights.get("block_structure")?.unwrap_or(scheme.block);
            } else if weights.has("num_bits") {
                let (bits, group) = (bits(weights, "num_bits", "symmetric")?, weights.get::<isize>("group_size")?);
                let (packing, group) =
                    (Some(Packing::CompressedTensors), group.and_then(|group| group.try_into().ok()));
                scheme = Self { packing, bits, group, ..scheme };
            }
        }
        Ok(scheme)
    }
}

/// The bits of a code, under `key`. Another says whether zero is the middle code.
fn bits(keys: &Settings, key: &str, symmetric: &str) -> Result<usize> {
    match (keys.require(key)?, keys.get(symmetric)?.unwrap_or(true)) {
        (bits @ 4, _) | (bits @ 8, true) => Ok(bits),
        (bits, _) => {
            Err(keys.refuse(format!("quantization_config: {key} is {bits}, but must be 4, or 8 with {symmetric}")))
        }
    }
}
