//! Shortlists: the groups of tokens with the highest peaks, and the best of their scores.

use super::GROUP_WIDTH;
use super::cutoff::{Single, search, sum_of_three, weights_from};
use tile_dsl::{In, One, Out, Scatter, Tile, kernel};

/// Lists the indices of each row's `count` highest `peaks`. Of equals, the first are taken. A row must have that many
/// peaks, and no NaN.
#[kernel(gpu(N = 2048, warps = (1, 8)), cpu(N = 512))]
pub fn best_groups(groups: Scatter<i32, (B, Rank)>, peaks: In<f32, (B, N)>, count: i32) {
    let floor = search(Single::full(count as f32), |thresholds| {
        let mut sums = Single::full((0.0, 0.0, 0.0));
        for n in N.tiles() {
            let terms = peaks.at(n).load().zip(thresholds, |peak, thresholds| weights_from(thresholds, peak, 1.0));
            sums = sums.zip(terms.reduce(n, (0.0, 0.0, 0.0), sum_of_three), sum_of_three);
        }
        sums
    })
    .map(|floor| floor.max(f32::NEG_INFINITY));

    // Those above the floor come first. Those that equal it follow, and fall off the end once the list is full.
    let mut listed = Single::full(0);
    for takes_equals in [false, true] {
        for n in N.tiles() {
            let peaks = peaks.at(n).load();
            let is_taken = if takes_equals { peaks.eq(floor) } else { peaks.gt(floor) };
            let (place, taken) = is_taken.select(1, 0).scan(n, 0, i32::wrapping_add);
            groups.store_at(is_taken.select(listed + place - 1, -1), n.index(), n);
            listed = listed + taken;
        }
    }
}

/// Copies the listed `groups` of [`GROUP_WIDTH`] scores, and stores which tokens they belong to.
#[kernel(tile(Rank = 16, Member <= 32))]
pub fn take_groups(
    best: Out<f32, (B, Rank, Member)>,
    tokens: Out<i32, (B, Rank, Member)>,
    scores: In<f32, (B, Group, Member)>,
    groups: In<i32, (B, Rank)>,
) {
    let groups = groups.load();
    best.store(scores.gather(groups));
    tokens.store(groups * GROUP_WIDTH as i32 + Member.index());
}

/// [`best_groups`] and [`take_groups`] in one launch, for few rows. Each group counts those that come before it, where
/// equals go by index, and copies itself to that place if there is one. `all` is `peaks` again.
#[kernel(gpu(Group = 1, Other = 2048, Member <= 32, warps = (1, 2)), cpu(Group = 1, Other = 512, Member <= 32))]
pub fn rank_groups(
    best: Scatter<f32, (B, Rank, Member)>,
    tokens: Scatter<i32, (B, Rank, Member)>,
    scores: In<f32, (B, Group, Member)>,
    peaks: In<f32, (B, Group)>,
    all: In<f32, (B, Other)>,
) {
    let (scores, own, mut ahead) = (scores.load(), peaks.load(), Tile::<Group, One, i32>::full(0));
    for other in Other.tiles() {
        let others = all.at(other).load();
        ahead = ahead + (others.gt(own) | others.eq(own) & other.index().lt(Group.index())).select(1, 0).sum(other);
    }
    best.store_at(ahead, scores, (Group, Member));
    tokens.store_at(ahead, Group.index() * GROUP_WIDTH as i32 + Member.index(), (Group, Member));
}

/// [`rank_groups`] for single `scores`, which each have a token. `all` is `scores` again.
#[kernel(gpu(Other = 2048, warps = (1, 2)), cpu(Other = 512))]
pub fn rank_scores(
    best: Scatter<f32, (B, Rank)>,
    best_tokens: Scatter<i32, (B, Rank)>,
    scores: In<f32, (B, Own)>,
    tokens: In<i32, (B, Own)>,
    all: In<f32, (B, Other)>,
) {
    let (own, tokens, mut ahead) = (scores.load(), tokens.load(), Single::full(0));
    for other in Other.tiles() {
        let others = all.at(other).load();
        ahead = ahead + (others.gt(own) | others.eq(own) & other.index().lt(Own.index())).select(1, 0).sum(other);
    }
    best.store_at(ahead, own, Own);
    best_tokens.store_at(ahead, tokens, Own);
}
