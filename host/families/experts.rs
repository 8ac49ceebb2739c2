//! The keys and the weights' names of a mixture of experts.

use super::limits::{self, check_size};
use super::llama::module;
use super::{Blueprint, Experts, Part, StoredProjection};
use crate::checkpoint::Settings;
use crate::error::{Error, Result};

/// What a family's checkpoints call a layer's experts when they keep them apart. Stacked, all call them the same.
pub(super) struct Names {
    pub block: &'static str,
    /// An expert's gate, what that multiplies, and its way back down.
    pub matrices: [&'static str; 3],
}

impl Blueprint {
    /// Gives experts to the layers for which `has_experts` holds. `usual` has the counts for a config that lacks them.
    pub(super) fn read_experts(
        &mut self,
        settings: &Settings,
        usual: Experts,
        names: &Names,
        has_experts: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let count = settings.get("num_experts")?.or(settings.get("num_local_experts")?).unwrap_or(usual.count);
        let (chosen, width) = (settings.get("num_experts_per_tok")?.unwrap_or(usual.chosen), self.shape.width);
        check_size("the count of experts", count, limits::COUNT)
            .and(check_size("num_experts_per_tok", chosen, count))
            .and(check_size("an expert's intermediate size", usual.inner, limits::INNER))
            .map_err(Error::Shape)?;

        let (Names { block, matrices: [gate, up, down] }, inner) = (names, usual.inner);
        for (index, layer) in self.layers.iter_mut().enumerate().filter(|(index, _)| has_experts(*index)) {
            let matrix = |apart: &[&str], stacked: &str, outputs: usize, inputs| {
                let part =
                    |name| Part::new(&module(index, &format!("{block}.experts.*.{name}")), outputs / apart.len());
                let (name, shape) = (module(index, &format!("mlp.experts.{stacked}")), vec![count, outputs]);
                let otherwise = Some(Part { name, shape, outputs: 0..count * outputs, rotated: false });
                StoredProjection {
                    repeats: count,
                    otherwise,
                    ..StoredProjection::new(apart.iter().map(part).collect(), inputs)
                }
            };
            let router = |block: &str| Part::new(&module(index, &format!("{block}.gate")), count);
            let apart = StoredProjection::new(vec![router(block)], width);
            layer.router = Some(StoredProjection { otherwise: Some(router("mlp")), ..apart });
            layer.up = matrix(&[gate, up], "gate_up_proj", 2 * inner, width);
            layer.down = matrix(&[down], "down_proj", width, inner);
            self.shape.experts = Some(Experts { count, chosen, ..usual });
        }
        if self.layers.iter().all(|layer| layer.router.is_some()) {
            self.shape.inner = 0;
        }
        Ok(())
    }
}
