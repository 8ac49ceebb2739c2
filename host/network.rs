//! What generation needs of a model, whatever its architecture and element type.

use tile_runtime::Graph;

use crate::error::Result;

/// Weights on a device.
pub(crate) trait Network: Send + Sync {
    /// How many tokens it knows.
    fn vocabulary(&self) -> usize;

    /// The longest sequence that it can hold.
    fn context(&self) -> usize;

    /// Starts a sequence with room for `capacity` tokens, and launches the pick of the one that follows `prompt`.
    fn prefill(&self, prompt: &[u32], capacity: usize) -> Result<Box<dyn Sequence>>;
}

/// A sequence in a network's cache. Reads wait for the launches before them, and a token of -1 means no finite logit.
pub(crate) trait Sequence: Send {
    /// Records a burst of decode steps, which each replay takes further.
    fn capture_burst(&mut self) -> Result<Graph>;

    /// The tokens that the last burst picked.
    fn tokens(&self) -> Result<Vec<i32>>;

    /// The latest token alone.
    fn latest_tokens(&self) -> Result<Vec<i32>>;

    /// The logits that it was picked from.
    fn logits(&self) -> Result<Vec<f32>>;
}
