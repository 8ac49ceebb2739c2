//! GGUF's quantised types. Each stores a row as blocks, which hold their own scales.

use half::f16;
use tile_dsl::Coding;

use super::{Codes, Grouping};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::checkpoint) enum Block {
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q8_0,
    Q4K,
    Q5K,
    Q6K,
}

impl Block {
    /// A block's elements, and its bytes.
    pub fn sizes(self) -> (usize, usize) {
        match self {
            Self::Q4_0 => (32, 18),
            Self::Q4_1 => (32, 20),
            Self::Q5_0 => (32, 22),
            Self::Q5_1 => (32, 24),
            Self::Q8_0 => (32, 34),
            Self::Q4K => (256, 144),
            Self::Q5K => (256, 176),
            Self::Q6K => (256, 210),
        }
    }

    pub fn grouping(self) -> Grouping {
        match self {
            Self::Q4_0 => Grouping::new(Coding::Int4, 32),
            Self::Q4_1 | Self::Q4K => Grouping::new(Coding::Int4Min, 32),
            Self::Q5_0 => Grouping::new(Coding::Int5, 32),
            Self::Q5_1 | Self::Q5K => Grouping::new(Coding::Int5Min, 32),
            Self::Q6K => Grouping::new(Coding::Int6, 16),
            Self::Q8_0 => Grouping::new(Coding::Int8, 32),
        }
    }

    /// The codes and the numbers of whole blocks.
    pub fn decode(self, bytes: &[u8]) -> Codes {
        let (mut all, count) = (Codes::default(), self.grouping().coding.numbers());
        for block in bytes.chunks_exact(self.sizes().1) {
            match self {
                Self::Q4K | Self::Q5K => decode_with_minima(block, &mut all),
                Self::Q6K => decode_six_bits(block, &mut all),
                _ => {
                    all.numbers.extend((0..count).map(|index| half_at(block, 2 * index)));
                    decode_one_group(&block[2 * count..], &mut all.codes);
                }
            }
        }
        all
    }
}

/// 32 signed bytes, or 16 bytes of low bits, which a word of fifth bits may come before.
fn decode_one_group(bytes: &[u8], codes: &mut Vec<u8>) {
    if bytes.len() == 32 {
        return codes.extend(bytes.iter().map(|byte| byte ^ 0x80));
    }
    let (high, low) = bytes.split_at(bytes.len() - 16);
    let high = high.try_into().map_or(0, u32::from_le_bytes);
    codes.extend((0..32).map(|index| low[index % 16] >> (index / 16 * 4) & 0xf | ((high >> index & 1) as u8) << 4));
}

/// Two halves, which the eight groups' 6-bit scales and minima are multiples of; any fifth bits; and the low bits.
fn decode_with_minima(block: &[u8], all: &mut Codes) {
    let (units, factors) = ([half_at(block, 0), -half_at(block, 2)], &block[4..16]);
    let (high, low) = block[16..].split_at(block.len() - 16 - 128);
    for group in 0..8 {
        all.numbers.extend([0, 1].map(|which| {
            let early = factors[4 * which + group % 4];
            let factor = if group < 4 { early & 63 } else { factors[4 + group] >> (4 * which) & 0xf | early >> 6 << 4 };
            units[which] * f32::from(factor)
        }));
        let fifth = |index: usize| high.get(index).map_or(0, |byte| (byte >> group & 1) * 16);
        all.codes.extend((0..32).map(|index| low[group / 2 * 32 + index] >> (group % 2 * 4) & 0xf | fifth(index)));
    }
}

/// The low bits, the high bits, sixteen signed scales, and the half that those are multiples of.
fn decode_six_bits(block: &[u8], all: &mut Codes) {
    let unit = half_at(block, 208);
    all.numbers.extend(block[192..208].iter().map(|factor| unit * f32::from(factor.cast_signed())));
    for (low, high) in block[..128].chunks(64).zip(block[128..192].chunks(32)) {
        let code = |at: usize| low[at % 64] >> (at / 64 * 4) & 0xf | (high[at % 32] >> (at / 32 * 2) & 3) << 4;
        all.codes.extend((0..128).map(code));
    }
}

fn half_at(block: &[u8], byte: usize) -> f32 {
    f16::from_le_bytes([block[byte], block[byte + 1]]).to_f32()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::Block::*;

    #[derive(serde::Deserialize)]
    struct Case {
        bytes: Vec<u8>,
        values: Vec<f32>,
    }

    #[test]
    fn each_type_widens_to_the_values_that_gguf_gives() {
        let text =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reference/blocks.json")).unwrap();
        let cases: HashMap<String, Case> = serde_json::from_str(&text).unwrap();
        for block in [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4K, Q5K, Q6K] {
            let Case { bytes, values } = &cases[&format!("{block:?}").replace('K', "_K")];
            assert_eq!(&block.grouping().widen(&block.decode(bytes), values.len()), values, "{block:?}");
        }
    }
}
