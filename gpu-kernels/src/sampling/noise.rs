//! Random numbers that are a function of where they are used, so that no generator has a state.

use tile_dsl::math;

/// The stream of the draw at `position` of a sequence with this `seed`.
#[inline(always)]
pub fn stream(seed: i32, position: i32) -> u64 {
    splitmix(seed.cast_unsigned().into(), position)
}

/// A token's standard Gumbel variable, in powers of 2. The token whose sum of this and the logarithm of its weight is
/// highest is a draw in proportion to the weights.
#[inline(always)]
pub fn gumbel(stream: u64, token: i32) -> f32 {
    const STEP: f32 = 1.0 / (1_u64 << 32) as f32;
    let uniform = (((splitmix(stream, token) >> 32) as u32 as f32 + 0.5) * STEP).min(1.0_f32.next_down());
    // An unlikely token wins by a tiny `-ln(1 - uniform)`, whose digits the subtraction would lose.
    let series = uniform * (1.0 + uniform * (0.5 + uniform * (1.0 / 3.0 + uniform * 0.25)));
    -math::log2(if uniform < 0.03 { series } else { -math::ln(1.0 - uniform) })
}

/// Output number `index` of the SplitMix64 generator.
#[inline(always)]
fn splitmix(seed: u64, index: i32) -> u64 {
    let bits = seed.wrapping_add((u64::from(index.cast_unsigned()) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
