//! How `config.json` spells rotary positions.

use std::f64::consts::TAU;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Rope, Stretch, Stretched};
use crate::checkpoint::Settings;
use crate::error::{Error, Result};
use crate::families::limits::{self, check_size};

const ORIGINAL: &str = "original_max_position_embeddings";

/// The keys of one rope, within a config whose own keys stand in for some that they lack.
pub(crate) struct RopeKeys<'a> {
    settings: &'a Settings,
    /// The config's key that holds them.
    name: &'a str,
    pub keys: Map<String, Value>,
}

impl<'a> RopeKeys<'a> {
    /// The older `rope_scaling`, or else the newer `rope_parameters`, as in transformers.
    pub fn of(settings: &'a Settings) -> Result<Self> {
        let older = Self::under(settings, "rope_scaling")?;
        if older.keys.is_empty() { Self::under(settings, "rope_parameters") } else { Ok(older) }
    }

    pub fn under(settings: &'a Settings, name: &'a str) -> Result<Self> {
        Ok(Self { settings, name, keys: settings.get(name)?.unwrap_or_default() })
    }

    /// Those for one type of layer, in a config that has several ropes.
    pub fn part(&self, layer_type: &str) -> Result<Self> {
        Ok(Self { keys: self.get(layer_type)?.unwrap_or_default(), ..*self })
    }

    pub fn kind(&self) -> Result<String> {
        Ok(self.get("rope_type")?.or(self.get("type")?).unwrap_or_else(|| "default".to_owned()))
    }

    /// The share of a head's columns that turn.
    pub fn partial_factor(&self) -> Result<f64> {
        let key = "partial_rotary_factor";
        self.positive(key, Some(self.settings.get(key)?.unwrap_or(1.0)))
    }

    /// The rope that turns so many `columns`, in a model of so many `positions`. `theta` is for keys that have none.
    pub fn read(&self, columns: usize, positions: usize, theta: f64) -> Result<Rope> {
        if let Some((key, _)) = self.keys.iter().find(|(_, value)| value.is_object()) {
            return Err(self.refuse(format!("separate parameters for {key} are not supported")));
        }
        let theta = self.positive("rope_theta", Some(theta))?;
        let plain = Rope::new(theta as f32, columns);
        let rope = match self.kind()?.as_str() {
            "default" => plain,
            "linear" => plain.slowed(self.positive("factor", None)? as f32, 0, |_, _| 0.0),
            "llama3" => self.llama3(plain, self.original(positions)?)?,
            "yarn" => self.yarn(plain, theta, positions)?,
            "dynamic" => self.dynamic(plain, positions)?,
            "longrope" => self.longrope(plain, positions)?,
            kind => {
                let known = r#""default", "linear", "llama3", "yarn", "dynamic" and "longrope" are"#;
                return Err(self.refuse(format!("rope_type {kind:?} is not supported; {known}")));
            }
        };
        let later = rope.stretched.iter().flat_map(|it| &it.pairs).map(|(frequency, _)| frequency);
        if !rope.frequencies.iter().chain(later).chain([&rope.magnitude]).all(|number| number.is_finite()) {
            return Err(self.refuse("its numbers give a frequency or a factor that is not finite"));
        }
        Ok(rope)
    }

    /// Pairs that make few turns in the original context are slowed, and those that make many are not.
    fn llama3(&self, plain: Rope, original: usize) -> Result<Rope> {
        let factor = self.positive("factor", None)? as f32;
        let (low, high) = (self.positive("low_freq_factor", None)?, self.positive("high_freq_factor", None)?);
        if high <= low {
            return Err(self.refuse("high_freq_factor must be above low_freq_factor"));
        }
        Ok(plain.slowed(factor, original, |_, turns| (turns - low as f32) / (high - low) as f32))
    }

    /// As [`Self::llama3`], but the ramp between the two is over the pairs' numbers, and scores are scaled up.
    fn yarn(&self, plain: Rope, theta: f64, positions: usize) -> Result<Rope> {
        let (original, pairs) = (self.original(positions)?, plain.frequencies.len() as f64);
        let factor = self.positive("factor", Some(positions as f64 / original as f64))?;
        let pair_making = |turns: f64| pairs * (original as f64 / (turns * TAU)).ln() / theta.ln();
        let first = pair_making(self.positive("beta_fast", Some(32.0))?);
        let last = pair_making(self.positive("beta_slow", Some(1.0))?);
        let (first, last) =
            if self.get("truncate")?.unwrap_or(true) { (first.floor(), last.ceil()) } else { (first, last) };
        let (first, last) = (first.max(0.0), last.min(2.0 * pairs - 1.0));
        let ramp = if first == last { 0.001 } else { last - first };

        let boost = |scale: f64| 1.0 + 0.1 * scale * factor.max(1.0).ln();
        let magnitude = match (self.get::<f64>("mscale")?, self.get::<f64>("mscale_all_dim")?) {
            (Some(above), Some(below)) if above * below != 0.0 => boost(above) / boost(below),
            _ => boost(1.0),
        };
        Ok(Rope {
            magnitude: self.positive("attention_factor", Some(magnitude))? as f32,
            context: (factor * original as f64) as usize,
            ..plain.slowed(factor as f32, original, |pair, _| 1.0 - (pair - first as f32) / ramp as f32)
        })
    }

    /// Theta grows with the length, so that the slowest pair is slowed by `1 + factor * (length / positions - 1)`.
    fn dynamic(&self, plain: Rope, positions: usize) -> Result<Rope> {
        let (factor, slowest) = (self.positive("factor", None)?, (plain.frequencies.len() - 1).max(1) as f32);
        let pairs =
            plain.frequencies.iter().enumerate().map(|(pair, &frequency)| (frequency, -(pair as f32) / slowest));
        let stretch = Stretch { original: positions, is_gradual: true, restarts: false };
        let stretched = Some(Stretched { stretch, growth: factor as f32, pairs: pairs.collect() });
        Ok(Rope { stretched, context: (factor * positions as f64) as usize, ..plain })
    }

    /// Each pair is slowed by a factor of its own, from one list up to the original length and from another after it.
    fn longrope(&self, plain: Rope, positions: usize) -> Result<Rope> {
        let (original, pairs) = (self.original(positions)?, plain.frequencies.len());
        let slowed = |key: &str| match self.get::<Vec<f32>>(key)? {
            Some(factors) if factors.len() == pairs && factors.iter().all(|&factor| factor > 0.0) => {
                Ok(Vec::from_iter(plain.frequencies.iter().zip(factors).map(|(frequency, factor)| frequency / factor)))
            }
            _ => Err(self.refuse(format!("{key} must list {pairs} positive numbers"))),
        };
        let factor = self.positive("factor", Some(positions as f64 / original as f64))?;
        let magnitude = (1.0 + factor.max(1.0).ln() / (original.max(2) as f64).ln()).sqrt();
        let stretch = Stretch { original, is_gradual: false, restarts: false };
        let pairs = slowed("long_factor")?.into_iter().map(|frequency| (frequency, 0.0)).collect();
        Ok(Rope {
            frequencies: slowed("short_factor")?,
            magnitude: self.positive("attention_factor", Some(magnitude))? as f32,
            stretched: Some(Stretched { stretch, growth: 0.0, pairs }),
            context: (factor * original as f64).round() as usize,
        })
    }

    /// The context that the model was first trained for. Here the config's own key comes first.
    fn original(&self, positions: usize) -> Result<usize> {
        let original = self.settings.get(ORIGINAL)?.or(self.get::<f64>(ORIGINAL)?).map_or(positions, |it| it as usize);
        check_size(ORIGINAL, original, limits::TOKENS).map_err(|problem| self.refuse(problem)).map(|()| original)
    }

    fn positive(&self, key: &str, usual: Option<f64>) -> Result<f64> {
        match self.get::<f64>(key)?.or(usual) {
            Some(value) if (value as f32).is_normal() && value > 0.0 => Ok(value),
            Some(value) => Err(self.refuse(format!("{key} is {value}, but must be positive and finite"))),
            None => Err(self.refuse(format!("{key} is missing"))),
        }
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.keys.get(key).cloned().unwrap_or_default();
        serde_json::from_value(value).map_err(|error| self.refuse(format!("{key}: {error}")))
    }

    pub fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        self.settings.refuse(format!("{}: {problem}", self.name))
    }
}
