//! The code beneath [`Model`](crate::Model), for this project's benchmarks and tests. It may change in any release.
//!
//! ```
//! use tilegpt::engine::{Gpt2Config, RandomWeights, Session, Slots, Transformer, f16};
//! use tilegpt::{Device, Dtype};
//!
//! let (layers, heads, width, vocabulary, context) = (2, 4, 64, 100, 32);
//! let blueprint = Gpt2Config::new(layers, heads, width, vocabulary, context).blueprint()?;
//! let model = Transformer::<f16>::load(&Device::cpu()?, &blueprint, Dtype::F16, &RandomWeights { seed: 7 })?;
//!
//! let (batch, length) = (2, 3);
//! let mut session = Session::new(&model, batch, length, context)?;
//! session.set_prompt(0, &[5, 6, 7, 50, 60, 70])?;
//! session.prefill()?;
//! assert_eq!(session.logits()?.len(), batch * vocabulary);
//!
//! session.capture_burst()?.replay()?;
//! assert_eq!(session.tokens()?.len(), session.burst_steps() * batch);
//! # Ok::<(), tilegpt::Error>(())
//! ```

pub use half::{bf16, f16};

pub use crate::dtype::Half;
pub use crate::gpt2::Gpt2Config;
pub use crate::llama::LlamaConfig;
pub use crate::network::{Network, Slots, SparseRule};
pub use crate::sampling::Sampling;
pub use crate::transformer::{Blueprint, Session, Transformer, sparse_is_faster};
pub use crate::weights::{RandomWeights, Weight, WeightSource};

/// The commit that this crate was built from, or `unknown`.
pub const COMMIT: &str = env!("TILEGPT_COMMIT");

/// A loaded checkpoint's weights.
pub fn network(model: &mut crate::Model) -> &mut dyn Network {
    &mut *model.network
}
