//! The keys that say how a rotary model's layers see positions: their ropes and their windows.

use crate::checkpoint::Settings;
use crate::error::{Error, Result};
use crate::families::limits::{self, check_size};
use crate::families::rope::RopeKeys;
use crate::families::{Blueprint, Positions, Rope};

impl Blueprint {
    /// Gives every layer the config's one rope, which turns whole heads. `theta` is the family's usual one.
    pub(in crate::families) fn read_rope(&mut self, settings: &Settings, theta: f64) -> Result<()> {
        let rope = self.whole_rope(&RopeKeys::of(settings)?, settings.get("rope_theta")?.unwrap_or(theta))?;
        self.set_ropes(vec![rope])
    }

    pub(in crate::families) fn whole_rope(&self, keys: &RopeKeys, theta: f64) -> Result<Rope> {
        match keys.partial_factor()? {
            1.0 => keys.read(self.shape.head_width, self.shape.context, theta),
            _ => Err(keys.refuse("this model_type takes no partial_rotary_factor other than 1")),
        }
    }

    /// A rope that is scaled for a longer context than `max_position_embeddings` gives the model that.
    pub(in crate::families) fn set_ropes(&mut self, ropes: Vec<Rope>) -> Result<()> {
        let mut stretches = ropes.iter().filter_map(|rope| Some(rope.stretched.as_ref()?.stretch));
        self.shape.stretch = stretches.next();
        if stretches.any(|stretch| Some(stretch) != self.shape.stretch) {
            return Err(Error::Shape("rope_parameters: the ropes cannot follow the length in different ways".into()));
        }
        self.shape.rotary_width = 2 * ropes[0].frequencies.len();
        self.shape.context =
            ropes.iter().map(|rope| rope.context).fold(self.shape.context, usize::max).min(limits::TOKENS);
        self.positions = Positions::Rotary(ropes);
        Ok(())
    }

    /// Gives `window` to the layers that `layer_types` says slide, or without that key, to those that `usually` do.
    /// Returns which they are. The ropes come first, since a window that holds the whole context is none.
    pub(in crate::families) fn read_windows(
        &mut self,
        settings: &Settings,
        window: Option<usize>,
        usually: impl Fn(usize) -> bool,
    ) -> Result<Vec<bool>> {
        window.map_or(Ok(()), |window| check_size("sliding_window", window, usize::MAX)).map_err(Error::Shape)?;
        let slides = |kind: &String| match kind.as_str() {
            "full_attention" => Ok(false),
            "sliding_attention" if window.is_some() => Ok(true),
            "sliding_attention" => Err(settings.refuse("layer_types has sliding layers, but no sliding_window is on")),
            _ => Err(settings.refuse(format!("layer_types has {kind:?}, which is not supported"))),
        };
        let sliding: Vec<bool> = match settings.get::<Vec<String>>("layer_types")? {
            Some(kinds) if kinds.len() == self.layers.len() => kinds.iter().map(slides).collect::<Result<_>>()?,
            Some(_) => return Err(settings.refuse("layer_types must have num_hidden_layers entries")),
            None => (0..self.layers.len()).map(usually).collect(),
        };
        for (layer, &slides) in self.layers.iter_mut().zip(&sliding) {
            layer.reach.window = window.filter(|&window| slides && window < self.shape.context);
        }
        Ok(sliding)
    }
}
