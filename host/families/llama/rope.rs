//! How fast each pair of a head's columns turns with the position, and how `config.json` spells that.

use std::f32::consts::TAU;

use serde_json::{Map, Value};

use crate::checkpoint::Settings;
use crate::error::Result;

/// Rotary positions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rope {
    /// The base whose powers are the pairs' periods.
    pub theta: f32,
    /// How those are stretched for a longer context.
    pub scaling: Scaling,
}

/// A stretch of the periods.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scaling {
    /// All by this factor.
    Linear(f32),
    /// Only the slow pairs', judged by how many turns they make in the context that the model was first trained for.
    Llama3 {
        /// The stretch of the slowest.
        factor: f32,
        /// Pairs with fewer turns get all of the stretch.
        low_turns: f32,
        /// Pairs with more turns get none.
        high_turns: f32,
        /// That first context.
        context: f32,
    },
}

impl Rope {
    /// Periods that are not stretched.
    pub const fn new(theta: f32) -> Self {
        Self { theta, scaling: Scaling::Linear(1.0) }
    }

    /// Reads the older `rope_theta` and `rope_scaling`, or the newer `rope_parameters`, with transformers' precedence.
    pub(super) fn read(settings: &Settings, context: usize) -> Result<Self> {
        let older = settings.get::<Map<String, Value>>("rope_scaling")?.filter(|keys| !keys.is_empty());
        let (name, keys) = match older {
            Some(keys) => ("rope_scaling", keys),
            None => ("rope_parameters", settings.get("rope_parameters")?.unwrap_or_default()),
        };
        let refuse = |problem: String| settings.refuse(format!("{name}: {problem}"));
        let given = |key: &str| keys.get(key).filter(|value| !value.is_null());
        let number = |key: &str, default: Option<f32>| match given(key) {
            Some(value) => value.as_f64().map(|x| x as f32).ok_or_else(|| refuse(format!("{key} is not a number"))),
            None => default.ok_or_else(|| refuse(format!("{key} is missing"))),
        };
        let inherited = |key: &str, default: f32| number(key, Some(settings.get(key)?.unwrap_or(default)));

        if let Some((key, _)) = keys.iter().find(|(_, value)| value.is_object()) {
            return Err(refuse(format!("separate parameters for {key} are not supported")));
        }
        if inherited("partial_rotary_factor", 1.0)? != 1.0 {
            return Err(settings.refuse("partial_rotary_factor is not supported, unless it is 1"));
        }
        let scaling = match given("rope_type").or(given("type")) {
            None => Scaling::Linear(1.0),
            Some(kind) if kind == "default" => Scaling::Linear(1.0),
            Some(kind) if kind == "linear" => Scaling::Linear(number("factor", None)?),
            Some(kind) if kind == "llama3" => {
                let key = "original_max_position_embeddings";
                Scaling::Llama3 {
                    factor: number("factor", None)?,
                    low_turns: number("low_freq_factor", None)?,
                    high_turns: number("high_freq_factor", None)?,
                    context: settings.get(key)?.map_or_else(|| number(key, Some(context as f32)), Ok)?,
                }
            }
            Some(kind) => {
                let known = r#""default", "linear" and "llama3" are"#;
                return Err(refuse(format!("rope_type {kind} is not supported; {known}")));
            }
        };
        Ok(Self { theta: inherited("rope_theta", 10_000.0)?, scaling })
    }

    /// Says which number is absurd.
    pub(super) fn check(&self) -> Result<(), String> {
        let positive = |name: &str, value: f32| match value.is_normal() && value > 0.0 {
            true => Ok(()),
            false => Err(format!("{name} is {value}, but must be positive and finite")),
        };
        positive("rope_theta", self.theta)?;
        match self.scaling {
            Scaling::Linear(factor) => positive("the rope's factor", factor),
            Scaling::Llama3 { factor, low_turns, high_turns, context } => {
                positive("the rope's factor", factor)?;
                positive("low_freq_factor", low_turns)?;
                positive("high_freq_factor less low_freq_factor", high_turns - low_turns)?;
                positive("original_max_position_embeddings", context)
            }
        }
    }

    /// Each pair's angle for one position, in radians.
    pub(super) fn frequencies(&self, head_width: usize) -> impl Iterator<Item = f32> {
        let plain =
            (0..head_width).step_by(2).map(move |column| self.theta.powf(column as f32 / head_width as f32).recip());
        plain.map(|frequency| match self.scaling {
            Scaling::Linear(factor) => frequency / factor,
            Scaling::Llama3 { factor, low_turns, high_turns, context } => {
                let kept = ((context * frequency / TAU - low_turns) / (high_turns - low_turns)).clamp(0.0, 1.0);
                (1.0 - kept) * frequency / factor + kept * frequency
            }
        })
    }
}
