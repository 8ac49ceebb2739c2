//! The score at which top-k or top-p cuts, found by a search over the bits of an `f32`.

use tile_dsl::{All, In, One, Parameter, Reducible, Span, Tile, Value, View, Walk, rounds};

pub type Single<E = f32> = Tile<One, One, E>;

/// A row of scores, in parts that each fit a tile.
pub struct Scores<'block, P: Parameter, Part, C> {
    pub view: View<'block, P, All<Part>, C>,
    pub parts: Walk<Part>,
    pub along: Span<C>,
}

impl<P: Parameter<Element = f32, Access = In>, Part: Reducible, C: Reducible> Scores<'_, P, Part, C> {
    /// One pass over the row, which combines what `terms` makes of each part.
    #[inline(always)]
    pub fn fold<E: Value>(
        &self,
        identity: E,
        combine: impl Fn(E, E) -> E + Copy + Sync,
        terms: impl Fn(Tile<Part, C>, Span<Part>) -> Tile<Part, C, E>,
    ) -> Single<E> {
        let mut total = Single::full(identity);
        for part in self.parts.tiles() {
            let terms = terms(self.view.at(part).load(), part);
            total = total.zip(terms.reduce(self.along, identity, combine).reduce(part, identity, combine), combine);
        }
        total
    }

    /// The highest score at and above which the weights sum to `needed`, or NaN if only minus infinity has that much.
    #[inline(always)]
    pub fn cutoff(&self, needed: Single, weigh: impl Fn(Tile<Part, C>) -> Tile<Part, C>) -> Single {
        search(
            needed,
            #[inline(always)]
            |thresholds| {
                self.fold(
                    (0.0, 0.0, 0.0),
                    sum_of_three,
                    #[inline(always)]
                    |scores, _| {
                        scores.zip3(weigh(scores), thresholds, |score, weight, at| weights_from(at, score, weight))
                    },
                )
            },
        )
    }
}

/// Three thresholds in ascending order, or a weight for each.
pub type Three = (f32, f32, f32);

/// The highest threshold for which `pass` gives at least the `needed` weight, or NaN if only minus infinity does.
#[inline(always)]
pub fn search(needed: Single, pass: impl Fn(Single<Three>) -> Single<Three>) -> Single {
    // A pass is bound by its reduction's latency, so each one tries three thresholds and settles two bits.
    let mut key = Single::full(0_u32);
    for round in rounds(u32::BITS / 2) {
        let shift = u32::BITS - 2 - 2 * round;
        let sums = pass(key.map(|key| (number(key | 1 << shift), number(key | 2 << shift), number(key | 3 << shift))));
        key = key.zip3(sums, needed, |key, (low, middle, high), needed| {
            let digit = if high >= needed {
                3
            } else if middle >= needed {
                2
            } else {
                u32::from(low >= needed)
            };
            key | digit << shift
        });
    }
    key.map(number)
}

/// A score's weight, for each threshold that it reaches.
#[inline(always)]
pub fn weights_from((low, middle, high): Three, score: f32, weight: f32) -> Three {
    let from = |threshold| if score >= threshold { weight } else { 0.0 };
    (from(low), from(middle), from(high))
}

#[inline(always)]
pub fn sum_of_three(a: Three, b: Three) -> Three {
    (a.0 + b.0, a.1 + b.1, a.2 + b.2)
}

/// The float that has place `key` in ascending order. NaNs lie at both ends.
#[inline(always)]
fn number(key: u32) -> f32 {
    const SIGN: u32 = 1 << 31;
    f32::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN })
}
