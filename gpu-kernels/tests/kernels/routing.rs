//! From a router's logits to sorted pairs of a token and an expert, and back into the residual stream.

use gpu_kernels::engine::{add_experts, route, sort_pairs};
use rand::Rng;
use test_rig::{Bound, Number, Placement, Placement::Framed, sum_error};
use tile_dsl::Float;
use tile_runtime::Result;

use crate::{
    rig::{Rig, describe},
    softmax,
    step::integers,
};

/// Every fifth row is padding. Logits of 16 bits often tie.
pub fn the_likeliest_experts_are_chosen<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let sizes = [[1, 1, 1], [0, 8, 2], [7, 8, 2], [67, 128, 8], [5, 129, 7], [3, 40, 40], [6, 1024, 33]];
    let views = Placement::mixes().map(|at| ([6, 60, 4], at));
    for ([rows, count, chosen], at) in sizes.map(|sizes| (sizes, [Framed; 3])).into_iter().chain(views) {
        let (case, logits) =
            (describe!("route {rows}x{count} to {chosen} {at:?}"), rig.noise::<T>(&[rows, count], at[2], 2.0)?);
        let mut experts = rig.state::<i32>(&[rows, chosen], at[0], &vec![7777.0; rows * chosen])?;
        let mut weights = rig.output::<f32>(&[rows, chosen], at[1])?;
        let slots = integers(rig, &Vec::from_iter((0..rows as i32).map(|row| 3 - row % 5)))?;
        route(&rig.device, &mut experts.tensor, &mut weights.tensor, &logits.tensor, &slots, chosen as i32)?;
        let best = |row: usize| {
            let mut order = Vec::from_iter(0..count);
            order.sort_by(|&a, &b| logits.row(row)[b].total_cmp(&logits.row(row)[a]));
            order.into_iter().take(chosen)
        };
        let expert = |row: usize, expert: usize| Bound::exact(if row % 5 == 4 { -1.0 } else { expert as f64 });
        experts.check(&case, |row| best(row).map(|it| expert(row, it)).collect())?;
        weights.check(&case, |row| {
            let shares = softmax::reference(logits.row(row));
            best(row).map(|expert| shares[expert].rounded::<f32>()).collect()
        })?;
    }
    Ok(())
}

pub fn pairs_are_sorted(rig: &mut Rig) -> Result<()> {
    let sizes = [[0, 3], [1, 1], [64, 128], [512, 8], [513, 5], [4097, 130], [20_000, 3]];
    let views = Placement::mixes().map(|at| ([600, 7], at));
    for ([pairs, count], at) in sizes.map(|sizes| (sizes, [Framed; 3])).into_iter().chain(views) {
        println!("sort_pairs {pairs} among {count} {at:?}");
        let experts = Vec::from_iter((0..pairs).map(|_| rig.random.random_range(-1..=count as i32)));
        let given = rig.state::<i32>(&[pairs], at[2], &Vec::from_iter(experts.iter().copied().map(f64::from)))?;
        let unset = |length, at| rig.state::<i32>(&[length], at, &vec![-7.0; length]);
        let (mut counts, mut places, mut rows) = (unset(count, at[0])?, unset(pairs, at[1])?, unset(pairs, at[1])?);
        sort_pairs(&rig.device, &mut counts.tensor, &mut places.tensor, &mut rows.tensor, &given.tensor, 3)?;

        let mut sorted = Vec::from_iter((0..pairs).filter(|&pair| (0..count as i32).contains(&experts[pair])));
        sorted.sort_by_key(|&pair| experts[pair]);
        let mut expected = vec![-7.0; pairs];
        sorted.iter().enumerate().for_each(|(place, &pair)| expected[pair] = place as f64);
        counts.equals(|expert| experts.iter().filter(|&&it| it == expert as i32).count() as f64)?;
        places.equals(|pair| expected[pair])?;
        rows.equals(|place| sorted.get(place).map_or(-7.0, |pair| (pair / 3) as f64))?;
    }
    Ok(())
}

/// The first output is NaN, and no pair has it.
pub fn outputs_are_weighed_and_added<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let sizes = [[1, 1, 1], [0, 2, 8], [5, 2, 513], [3, 8, 2048], [9, 11, 1031]];
    let views = Placement::mixes().map(|at| ([5, 3, 131], at));
    for ([rows, chosen, width], at) in sizes.map(|sizes| (sizes, [Framed; 3])).into_iter().chain(views) {
        let (case, pairs) = (describe!("add_experts {rows}x{chosen}x{width} {at:?}"), rows * chosen);
        let values = [vec![f64::NAN; width], rig.normal(&[20, width], 0.0, 1.0)].concat();
        let (outputs, before) = (rig.input::<T>(&[21, width], at[1], &values)?, rig.normal(&[rows, width], 0.0, 1.0));
        let places = Vec::from_iter((0..pairs).map(|_| f64::from(rig.random.random_range(1..21))));
        let weights = Vec::from_iter((0..pairs).map(|_| rig.random.random_range(0.01..1.0)));
        let (places, weights) =
            (rig.state::<i32>(&[rows, chosen], at[2], &places)?, rig.input::<f32>(&[rows, chosen], at[2], &weights)?);
        for normalises in [false, true] {
            let mut x = rig.state::<f32>(&[rows, width], at[0], &before)?;
            add_experts(&rig.device, &mut x.tensor, &outputs.tensor, &places.tensor, &weights.tensor, normalises)?;
            x.check(&case, |row| {
                let total = if normalises { weights.row(row).iter().sum() } else { 1.0 };
                let element = |(column, before): (usize, &f64)| {
                    let chosen_outputs =
                        Vec::from_iter(places.row(row).iter().map(|&place| outputs.row(place as usize)[column]));
                    let (sum, magnitude) = test_rig::dot(&chosen_outputs, weights.row(row));
                    Bound { value: before + sum / total, error: sum_error(chosen) * magnitude / total }.rounded::<f32>()
                };
                x.row(row).iter().enumerate().map(element).collect()
            })?;
        }
    }
    Ok(())
}
