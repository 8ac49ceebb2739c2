//! A scan from the end, carried from tile to tile.

use tile_dsl::{In, One, Out, Tile, kernel};

/// `returns[t] = rewards[t] + discount * returns[t + 1]` along each row.
#[kernel(gpu(Row = 1, T = 1024), cpu(Row = 4, T = 512))]
pub fn discounted_return(returns: Out<f32, (Row, T)>, rewards: In<f32, (Row, T)>, discount: f32) {
    // A stretch of steps is the map from the return after it to that at its start: a factor and a sum.
    let apply = |(factor, sum): (f32, f32), after: f32| sum + factor * after;
    let mut after = Tile::<Row, One>::zero();
    for t in T.tiles().rev() {
        let steps = rewards.at(t).load().map(|reward| (discount, reward));
        let (onwards, all) =
            steps.scan_back(t, (1.0, 0.0), |early, (factor, sum)| (early.0 * factor, apply(early, sum)));
        returns.at(t).store(onwards.zip(after, apply));
        after = all.zip(after, apply);
    }
}
