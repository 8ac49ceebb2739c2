//! A softmax over rows that arrive a tile at a time.

use core::f32::consts::LOG2_E;
use tile_dsl::{Dim, One, Reducible, Span, Tile, math};

/// Each row's highest score so far, and its total weight against that peak. It works in powers of 2, so that scaling a
/// score and subtracting the peak are one instruction before the exponential.
pub struct OnlineSoftmax<R: Dim> {
    scale: f32,
    peak: Tile<R, One>,
    total: Tile<R, One>,
}

impl<R: Dim> OnlineSoftmax<R> {
    /// For scores that are to be multiplied by a positive `scale`.
    #[inline(always)]
    pub fn new(scale: f32) -> Self {
        // From a finite peak, a masked score's distance is minus infinity, not NaN.
        Self { scale: scale * LOG2_E, peak: Tile::full(f32::MIN), total: Tile::zero() }
    }

    /// With one score already seen, whose weight is 1.
    #[inline(always)]
    pub fn starting_with(score: Tile<R, One>, scale: f32) -> Self {
        Self { peak: score * (scale * LOG2_E), total: Tile::full(1.0), ..Self::new(scale) }
    }

    /// Returns these scores' weights, and the factor by which the earlier weights shrink.
    #[inline(always)]
    pub fn push<S: Reducible>(&mut self, scores: Tile<R, S>, along: Span<S>) -> (Tile<R, S>, Tile<R, One>) {
        let peak = self.peak.zip(scores.max(along) * self.scale, f32::max);
        let (weights, decay) = ((scores * self.scale - peak).exp2(), (self.peak - peak).exp2());
        (self.peak, self.total) = (peak, self.total * decay + weights.sum(along));
        (weights, decay)
    }

    /// Divides a weighted sum by the total weight. A row with none gives zeros.
    #[inline(always)]
    pub fn normalise<C: tile_dsl::Axis>(self, sum: Tile<R, C>) -> Tile<R, C> {
        sum * self.total.map(|total| if total == 0.0 { 0.0 } else { math::recip(total) })
    }
}
