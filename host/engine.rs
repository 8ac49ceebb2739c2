//! The code beneath [`Model`](crate::Model), for this project's benchmarks and tests. It may change in any release.
//!
//! ```
//! use tilegpt::Device;
//! use tilegpt::engine::{Config, RandomWeights, Session, Slots, Transformer, f16};
//!
//! let (layers, heads, width, vocabulary, context) = (2, 4, 64, 100, 32);
//! let config = Config::new(layers, heads, width, vocabulary, context);
//! let model = Transformer::<f16>::gpt2(&Device::cpu()?, config, &RandomWeights { seed: 7 })?;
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

pub use crate::gpt2::Config;
pub use crate::llama::{Config as LlamaConfig, Rope, Scaling};
pub use crate::network::{Network, Slots};
pub use crate::sampling::Sampling;
pub use crate::transformer::{Session, Transformer};
pub use crate::weights::{RandomWeights, Weight, WeightSource};

/// The commit that this crate was built from, or `unknown`.
pub const COMMIT: &str = env!("TILEGPT_COMMIT");
