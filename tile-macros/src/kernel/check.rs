//! The rules that make a block the only owner of what it writes, and every axis's place and length known.

use super::Kernel;
use crate::refuse;
use crate::signature::{Access, Tensor};
use syn::{Ident, Result};
use tile_plan::plan::{Coverage, Indexing};

impl Kernel {
    pub(super) fn check(&self) -> Result<()> {
        for (place, axis) in self.axes.iter().enumerate() {
            if !self.tensors().any(|(_, tensor)| tensor.axes.contains(&place)) {
                refuse!(axis.name, "no tensor has this axis");
            }
        }
        for (place, tensor) in self.tensors() {
            let name = &self.parameters[place].name;
            if tensor.access.is_view() {
                self.check_view(place, name, tensor)
            } else {
                self.check_table(place, name, tensor)
            }?;
        }
        Ok(())
    }

    fn check_view(&self, place: usize, name: &Ident, tensor: &Tensor) -> Result<()> {
        let tiled = self.tiled(&tensor.axes);
        if tiled.len() > 2 {
            refuse!(name, "at most two of a tensor's axes may be tiled or looped: leave the others without a size");
        }
        if tiled.iter().filter(|&&axis| self.axes[axis].indexing != Indexing::Linear).count() > 1 {
            refuse!(name, "only one of a tensor's axes may have pages or groups");
        }
        for (index, axis) in self.axes.iter().enumerate() {
            let has_it = tensor.axes.contains(&index);
            let is_looked_up = axis.coverage == Coverage::Indexed || matches!(axis.indexing, Indexing::Paged { .. });
            if has_it && is_looked_up && tensor.access.mutates() {
                refuse!(
                    name,
                    "a table places `{}`, and may repeat itself, so only an input can have that axis",
                    axis.name
                );
            }
            // Blocks that differ only in their segment write different parts of an axis that segments cut up.
            let separates_blocks = match axis.coverage {
                Coverage::Grid => true,
                // A group's first member stores its value.
                Coverage::Member { .. } => tensor.access == Access::InOut,
                Coverage::Segment { .. } => !tensor.axes.iter().any(|&own| self.axes[own].segmented),
                _ => false,
            };
            if separates_blocks && !has_it && tensor.access.writes() {
                refuse!(
                    name,
                    "this output lacks grid axis `{}`, so blocks would race to write it: \
                     give it that axis, or make it an `Atomic`",
                    axis.name
                );
            }
        }
        if self.products.totals.contains(&place) && (tiled.len() != 2 || tensor.element.name != "f32") {
            refuse!(name, "a product is added to an `Atomic` of `f32` that has two tiled axes");
        }
        if self.products.takes(place) || self.products.totals.contains(&place) {
            if tensor.axes.last().is_some_and(|&axis| self.axes[axis].is_placed()) {
                refuse!(name, "the last axis of a product's view cannot have segments, pages or groups");
            }
            if self.group().is_some_and(|(of, members)| tensor.axes.contains(&of) != tensor.axes.contains(&members)) {
                refuse!(name, "a product's view has both of a group's axes, or neither");
            }
        }
        Ok(())
    }

    /// Checks a tensor that bounds or places an axis.
    fn check_table(&self, place: usize, name: &Ident, tensor: &Tensor) -> Result<()> {
        let Some(index) = tensor.access.axis() else { return Ok(()) };
        let (axis, own) =
            (&self.axes[index], &tensor.axes[..tensor.axes.len() - usize::from(tensor.is_table_of_pages())]);
        let is_block_index = |&own: &usize| {
            self.axes[own].side.is_none()
                && matches!(self.axes[own].coverage, Coverage::Grid | Coverage::Segment { .. })
        };
        if !own.iter().all(is_block_index) {
            refuse!(name, "this tensor may only have untiled grid axes");
        }
        let is_placing = |access: Access| !matches!(access, Access::Origin(_) | Access::Length(_));
        let mut earlier = self.tensors().take_while(|&(other, _)| other < place).map(|(_, other)| other);
        let repeats = |other: Access| other == tensor.access || is_placing(other) && is_placing(tensor.access);
        if earlier.any(|other| other.access.axis() == Some(index) && repeats(other.access)) {
            refuse!(name, "an earlier parameter already says this of axis `{}`", axis.name);
        }
        if tensor.optional && is_placing(tensor.access) {
            refuse!(name, "a parameter that places an axis cannot be optional");
        }
        match (tensor.access, axis.coverage) {
            (Access::Origin(_), Coverage::Looped) => refuse!(name, "a looped axis starts at 0"),
            (Access::Origin(_) | Access::Length(_), Coverage::Member { .. } | Coverage::Indexed) => {
                refuse!(name, "a picked axis, and a group's members, have neither an origin nor a length")
            }
            (Access::Pages(..), coverage) if coverage != Coverage::Looped => {
                refuse!(name, "only a looped axis has pages")
            }
            (Access::Segments(_), Coverage::Grid | Coverage::Looped) if axis.side.is_some() => {
                let clashes = |other: &Tensor| match other.access {
                    Access::Segments(cut) => other.axes != tensor.axes || self.axes[cut].coverage == axis.coverage,
                    _ => false,
                };
                if self.tensors().any(|(other, it)| other < place && clashes(it)) {
                    refuse!(
                        name,
                        "a kernel's segments have one number, and cut up one grid axis and one looped axis at most"
                    );
                }
                Ok(())
            }
            (Access::Segments(_), _) => refuse!(name, "segments cut up a looped axis, or a grid axis with a tile size"),
            _ => Ok(()),
        }
    }
}
