//! The groups of tokens with the highest peaks.

use super::GROUP_WIDTH;
use tile_dsl::{In, One, Out, Tile, kernel};

/// Stores how many of `all` come before each of `values` in descending order, where equals go by index. Given the same
/// tensor twice, with no NaN, that is a permutation.
#[kernel(gpu(Other = 2048, warps = (1, 2)), cpu(Other = 512))]
pub fn rank(ranks: Out<i32, (B, N)>, values: In<f32, (B, N)>, all: In<f32, (B, Other)>) {
    let (own, mut ahead) = (values.load(), Tile::full(0));
    for other in Other.tiles() {
        let others = all.at(other).load();
        ahead = ahead + (others.gt(own) | others.eq(own) & other.index().lt(N.index())).select(1, 0).sum(other);
    }
    ranks.store(ahead);
}

/// Copies the groups of [`GROUP_WIDTH`](crate::GROUP_WIDTH) scores that have the first ranks, in order, and stores
/// which tokens they belong to. Each of those ranks must occur.
#[kernel(gpu(N = 2048, Member <= 32, warps = (1, 4)), cpu(N = 512, Member <= 32))]
pub fn shortlist(
    best: Out<f32, (B, Rank, Member)>,
    tokens: Out<i32, (B, Rank, Member)>,
    scores: In<f32, (B, Group, Member)>,
    ranks: In<i32, (B, N)>,
) {
    let mut group = Tile::<One, One, i32>::full(0);
    for n in N.tiles() {
        group = group + ranks.at(n).load().eq(Rank.index()).select(n.index(), 0).sum(n);
    }
    best.store(scores.gather(group));
    tokens.store(group * GROUP_WIDTH as i32 + Member.index());
}
