//! The largest models that the kernels take, and the checks that every family's config shares.

/// Layers in a model, and heads or experts in a layer.
pub(crate) const COUNT: usize = 1024;
/// The residual stream's width, which a norm holds in one tile.
pub(crate) const WIDTH: usize = 8192;
/// A head's width, which attention holds in one tile.
pub(crate) const HEAD_WIDTH: usize = 256;
/// The MLP's width.
pub(crate) const INNER: usize = 1 << 20;
/// Tokens in the vocabulary, and in the context.
pub(crate) const TOKENS: usize = 1 << 24;

/// Refuses a size that is 0 or over its limit.
pub(crate) fn check_size(key: &str, size: usize, limit: usize) -> Result<(), String> {
    match (1..=limit).contains(&size) {
        true => Ok(()),
        false => Err(format!("{key} is {size}, but must be from 1 to {limit}")),
    }
}

/// Refuses what a norm cannot add under its root.
pub(crate) fn check_epsilon(key: &str, epsilon: f32) -> Result<(), String> {
    match epsilon.is_finite() && epsilon >= 0.0 {
        true => Ok(()),
        false => Err(format!("{key} is {epsilon}, but must be finite and not negative")),
    }
}
