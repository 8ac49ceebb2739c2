//! What generation needs of a model, whatever its architecture and element type.

use tile_runtime::Graph;

use crate::error::Result;
use crate::sampling::Sampling;

/// Whether a product of `rows` with an (`outputs`, `inputs`) matrix that is 2:4 takes the sparse path.
pub type SparseRule = fn(rows: usize, outputs: usize, inputs: usize) -> bool;

/// Weights on a device.
pub trait Network: Send + Sync {
    /// How many tokens it knows.
    fn vocabulary(&self) -> usize;

    /// The longest sequence that it can hold.
    fn context(&self) -> usize;

    /// The device memory that each token of a slot's capacity takes.
    fn cache_bytes_per_token(&self) -> usize;

    /// Adds packed copies of the layers' 16-bit matrices that are 2:4, as far as `spare_bytes` go. Slots made from now
    /// on use them where `rule` says.
    fn pack_sparse(&mut self, rule: SparseRule, spare_bytes: usize) -> Result<()>;

    /// Allocates all that `batch` sequences of up to `capacity` tokens need.
    fn slots(&self, batch: usize, capacity: usize) -> Result<Box<dyn Slots>>;
}

/// Independent sequences that decode together.
///
/// Reads wait for the launches before them. A token is -1 where the logits were not finite.
pub trait Slots: Send {
    /// Sets how every slot's tokens are chosen, which is greedily at first. Do so before any prefill or capture.
    fn set_sampling(&mut self, sampling: Sampling) -> Result<()>;

    /// Makes `slot` hold `tokens`, whose first `cached` are in its cache already, and launches the pick of the next.
    ///
    /// That pick replaces the slot's latest token, so read a burst's [`tokens`](Self::tokens) first. `seed` and a
    /// token's position decide each draw.
    fn prefill_slot(&mut self, slot: usize, tokens: &[u32], cached: usize, seed: u64) -> Result<()>;

    /// Forgets a slot's sequence, so that bursts spend no attention on it. Its tokens then mean nothing.
    fn release(&mut self, slot: usize) -> Result<()>;

    /// The decode steps in a burst.
    fn burst_steps(&self) -> usize;

    /// Records a burst. Tokens and positions stay on the device, so each replay goes on where the last one stopped.
    ///
    /// A step past a slot's capacity is harmless, but its token means nothing.
    fn capture_burst(&mut self) -> Result<Graph>;

    /// The last burst's tokens, as (steps, batch).
    fn tokens(&self) -> Result<Vec<i32>>;

    /// Each slot's latest token, whether from prefill or from a burst. It is not yet in the cache.
    fn latest_tokens(&self) -> Result<Vec<i32>>;

    /// The logits that the latest tokens were picked from, as (batch, vocabulary).
    fn logits(&self) -> Result<Vec<f32>>;

    /// The negative log-likelihood of each token after the first, given those before it. It overwrites slot 0.
    fn score(&mut self, tokens: &[u32]) -> Result<Vec<f32>>;
}
