//! How many tiles and blocks a call has in one variant. It all follows from the tensors' shapes, never their contents.

use tile_dsl::launch::{Coverage, GpuCode, Variant};
use tile_dsl::lowering::{groups_in_tile, parts};

use super::Call;
use crate::code;

/// Blocks for each multiprocessor that share a grid with segments, unless they are persistent. Each reads the counts
/// once, and the device evens out their work.
const SEGMENTED_BLOCKS: u64 = 32;

impl Call {
    /// The most tiles that `variant`'s grid can have, saturating. Each segment may end in a tile that it does not fill.
    /// Those along a balanced axis are `step` apart.
    pub fn tiles(&self, variant: &Variant, step: u32) -> u64 {
        self.count(variant, step, |length, step, segments| (length + segments * (step - 1)) / step)
    }

    /// About the tiles in the grid, if its segments are alike and fill their axis.
    pub fn likely_tiles(&self, variant: &Variant, step: u32) -> u64 {
        self.count(variant, step, |length, step, segments| segments * length.div_ceil(segments.max(1)).div_ceil(step))
    }

    /// `along_segments` counts the tiles along their axis, given its length, a tile's and the count of segments.
    fn count(&self, variant: &Variant, step: u32, along_segments: impl Fn(u64, u64, u64) -> u64) -> u64 {
        let persistent = code::persistent(variant);
        let length_of = |coverage| self.axes(coverage).next().map(|axis| self.lengths[axis] as u64);
        let along = |axis: usize| {
            let cluster = u64::from(persistent.filter(|blocks| blocks.rows == axis).map_or(1, |blocks| blocks.cluster));
            let members = length_of(Coverage::Member { of: axis }).unwrap_or(1);
            let tile = groups_in_tile(tile_length(variant, axis, step), members as u32);
            let (length, step) = (self.lengths[axis] as u64, cluster * u64::from(tile));
            cluster
                * match length_of(Coverage::Segment { tiled: Some(axis) }) {
                    _ if members == 0 => 0,
                    Some(0) => 0,
                    Some(segments) => along_segments(length, step, segments).min(length),
                    None => length.div_ceil(step),
                }
        };
        let segments = length_of(Coverage::Segment { tiled: None }).unwrap_or(1);
        self.axes(Coverage::Grid).map(along).fold(segments, u64::saturating_mul)
    }

    /// An axis's length, or the mean of its segments' if it is a grid axis that has them.
    pub fn usual_length(&self, axis: usize) -> usize {
        let segments = self.axes(Coverage::Segment { tiled: Some(axis) }).next();
        self.lengths[axis].div_ceil(segments.map_or(1, |number| self.lengths[number].max(1)))
    }

    pub fn has_segments(&self) -> bool {
        self.kernel.axes.iter().any(|axis| matches!(axis.coverage, Coverage::Segment { .. }))
    }

    /// The blocks that share each of so many tiles, if they are all alike.
    pub fn parts(&self, code: &GpuCode, tiles: u64, multiprocessors: u32) -> u32 {
        code.split.map_or(1, |split| {
            let loop_tiles = (self.lengths[split.axis] as u32).div_ceil(split.tile);
            parts(tiles.try_into().unwrap_or(u32::MAX), slots(code, multiprocessors), loop_tiles)
        })
    }

    /// The blocks to launch for a grid of at most so many tiles, before a persistent kernel's limit.
    pub fn blocks(&self, code: &GpuCode, tiles: u32, multiprocessors: u32) -> u32 {
        if !self.has_segments() {
            return tiles * self.parts(code, tiles.into(), multiprocessors);
        }
        (u64::from(tiles) + u64::from(slots(code, multiprocessors))).min(SEGMENTED_BLOCKS * u64::from(multiprocessors))
            as u32
    }
}

/// The indices that a tile covers along an axis, if those along a balanced one are `step` apart.
pub fn tile_length(variant: &Variant, axis: usize, step: u32) -> u32 {
    let is_balanced = code::persistent(variant).is_some_and(|blocks| blocks.balanced == Some(axis));
    if is_balanced { step } else { variant.tiles[axis] }
}

/// The slots of the workspace that a variant may use.
pub fn slots(code: &GpuCode, multiprocessors: u32) -> u32 {
    code.split.map_or(0, |split| split.occupancy * multiprocessors)
}
