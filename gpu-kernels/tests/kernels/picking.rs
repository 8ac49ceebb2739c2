//! The choice of each sequence's next token, by its own options.

use gpu_kernels::engine::{best_groups, draw, likeliest, rank_groups, rank_scores, take_groups, top_losses};
use gpu_kernels::{GROUP_WIDTH, SAMPLE_MAX};
use rand::Rng;
use test_rig::{Array, Placement, Placement::Framed, exactly};
use tile_runtime::Result;

use crate::{
    rig::{Rig, describe},
    step::integers,
};

/// A zero from beyond a row's end would win, and the rounding makes many tie.
fn negative_scores(rig: &mut Rig, shape: &[usize]) -> Vec<f64> {
    rig.normal(shape, -100.0, 3.0).into_iter().map(f64::round).collect()
}

pub fn the_first_maximum_is_likeliest(rig: &mut Rig) -> Result<()> {
    let plain = [1, 17, 4095, 4097, 50_257, 151_936].map(|length| (length, Framed));
    for (length, at) in plain.into_iter().chain(Placement::ALL.map(|at| (9001, at))) {
        let (case, mut values) = (describe!("likeliest of {length} {at:?}"), negative_scores(rig, &[6, length]));
        (values[0], values[2 * length - 1]) = (-1.0, -1.0);
        for (row, bad) in (3..).zip([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]) {
            values[row * length + rig.random.random_range(0..length)] = bad;
        }
        let (logits, mut picks) = (rig.input::<f32>(&[6, length], at, &values)?, rig.output::<i32>(&[6], at)?);
        likeliest(&rig.device, &mut picks.tensor, &logits.tensor)?;
        let first_best = |row: &[f64]| (0..length).rev().max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap() as f64;
        picks.check(&case, |_| exactly((0..6).map(|row| if row < 3 { first_best(logits.row(row)) } else { -1.0 })))?;
    }
    Ok(())
}

/// The indices of `values` from the highest down, and of equals the first first.
fn descending(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}

fn run_groups(rig: &mut Rig, groups: usize, count: usize, at: [Placement; 3]) -> Result<()> {
    let (case, mut values) = (describe!("best {count} of {groups} groups {at:?}"), negative_scores(rig, &[2, groups]));
    values[groups + count / 2..].fill(f64::NEG_INFINITY);
    let (peaks, scores) =
        (rig.input::<f32>(&[2, groups], at[1], &values)?, rig.noise::<f32>(&[2, groups, GROUP_WIDTH], at[1], 1.0)?);
    let (mut listed, shape) = (rig.output::<i32>(&[2, count], at[2])?, [2, count, GROUP_WIDTH]);
    let (mut best, mut tokens) = (rig.output::<f32>(&shape, at[0])?, rig.output::<i32>(&shape, at[0])?);
    best_groups(&rig.device, &mut listed.tensor, &peaks.tensor, count as i32)?;
    take_groups(&rig.device, &mut best.tensor, &mut tokens.tensor, &scores.tensor, &listed.tensor)?;

    let lists = Array::snapshot(&listed.tensor)?;
    listed.equals(|place| lists.values[place])?;
    for batch in 0..2 {
        let (mut order, mut got) =
            (descending(peaks.row(batch)), Vec::from_iter(lists.row(batch).iter().map(|&g| g as usize)));
        order[..count].sort_unstable();
        got.sort_unstable();
        assert_eq!(got, order[..count], "{case}");
    }
    best.check(&case, |row| exactly(scores.row(row / count * groups + lists.values[row] as usize)))?;
    tokens.equals(|place| lists.values[place / GROUP_WIDTH] * GROUP_WIDTH as f64 + (place % GROUP_WIDTH) as f64)?;

    let (mut best, mut tokens) = (rig.output::<f32>(&shape, at[0])?, rig.output::<i32>(&shape, at[2])?);
    rank_groups(&rig.device, &mut best.tensor, &mut tokens.tensor, &scores.tensor, &peaks.tensor, &peaks.tensor)?;
    let orders = [0, 1].map(|batch| descending(peaks.row(batch)));
    let group = |row: usize| orders[row / count][row % count];
    best.check(&case, |row| exactly(scores.row(row / count * groups + group(row))))?;
    tokens.equals(|place| (group(place / GROUP_WIDTH) * GROUP_WIDTH + place % GROUP_WIDTH) as f64)
}

pub fn the_best_groups_are_taken(rig: &mut Rig) -> Result<()> {
    for (groups, count) in [(1, 1), (17, 17), (513, 64), (2047, 3), (2049, 256), (4751, 48)] {
        run_groups(rig, groups, count, [Framed; 3])?;
    }
    Placement::mixes().try_for_each(|at| run_groups(rig, 67, 5, at))
}

fn run_ranks(rig: &mut Rig, length: usize, count: usize, at: [Placement; 3]) -> Result<()> {
    let (case, mut values) = (describe!("best {count} of {length} scores {at:?}"), negative_scores(rig, &[2, length]));
    values[length + count / 2..].fill(f64::NEG_INFINITY);
    let ids = Vec::from_iter((0..2 * length).rev().map(|id| id as f64));
    let (scores, tokens) = (rig.input::<f32>(&[2, length], at[1], &values)?, rig.input(&[2, length], at[1], &ids)?);
    let (mut best, mut listed) = (rig.output::<f32>(&[2, count], at[0])?, rig.output::<i32>(&[2, count], at[2])?);
    rank_scores(&rig.device, &mut best.tensor, &mut listed.tensor, &scores.tensor, &tokens.tensor, &scores.tensor)?;
    let places = |row: usize| descending(scores.row(row)).into_iter().take(count);
    best.check(&case, |row| exactly(places(row).map(|place| scores.row(row)[place])))?;
    listed.check(&case, |row| exactly(places(row).map(|place| tokens.row(row)[place])))
}

pub fn the_best_scores_are_ranked(rig: &mut Rig) -> Result<()> {
    for (length, count) in [(1, 1), (17, 17), (513, 64), (2048, 64), (2049, 3), (4096, 128)] {
        run_ranks(rig, length, count, [Framed; 3])?;
    }
    Placement::mixes().try_for_each(|at| run_ranks(rig, 67, 5, at))
}

/// The candidates are a row's logits in reverse, and the second row has only three that are finite.
fn run_top(rig: &mut Rig, length: usize, count: usize, at: [Placement; 2]) -> Result<()> {
    let (case, mut values) = (describe!("top {count} of {length} {at:?}"), negative_scores(rig, &[2, length]));
    values[length + 3..].fill(f64::NEG_INFINITY);
    let reversed = Vec::from_iter(values.chunks(length).flat_map(|row| row.iter().rev().copied()));
    let ids = Vec::from_iter((0..length).rev().map(|id| id as f64)).repeat(2);
    let (logits, scores) =
        (rig.input::<f32>(&[2, length], at[1], &values)?, rig.input(&[2, length], at[1], &reversed)?);
    let (tokens, targets) = (rig.input(&[2, length], at[1], &ids)?, rig.input(&[2], at[1], &[2.0, 2.0])?);
    let given = rig.input::<f32>(&[2], at[1], &[40.5, 20.25])?;
    let (mut losses, mut top) = (rig.output::<f32>(&[2, count], at[0])?, rig.output::<i32>(&[2, count], at[0])?);
    let (scores, tokens, targets, rounds) = (&scores.tensor, &tokens.tensor, &targets.tensor, count as i32);
    let (device, all) = (&rig.device, &logits.tensor);
    top_losses(device, &mut losses.tensor, &mut top.tensor, scores, tokens, all, targets, &given.tensor, rounds)?;

    let listed = |row: usize| descending(logits.row(row)).into_iter().take(count);
    let loss = |row: usize, token: usize| given.values[row] + logits.row(row)[2] - logits.row(row)[token];
    let id = |row: usize, token: usize| if loss(row, token).is_finite() { token as f64 } else { -1.0 };
    top.check(&case, |row| exactly(listed(row).map(|token| id(row, token))))?;
    losses.check(&case, |row| exactly(listed(row).map(|token| loss(row, token))))
}

pub fn the_likeliest_are_listed_with_their_losses(rig: &mut Rig) -> Result<()> {
    for (length, count) in [(3, 1), (32, 32), (288, 20), (640, 20), (1024, 5)] {
        run_top(rig, length, count, [Framed; 2])?;
    }
    Placement::mixes().try_for_each(|at| run_top(rig, 67, 7, at))
}

/// Five scores, each one `f32` under the last, weigh the same, so each row's cuts show in which of them are drawn.
fn run_draws(rig: &Rig, [parts, width]: [usize; 2], at: Placement) -> Result<()> {
    const DRAWS: usize = 48;
    // A temperature, top-k, top-p and min-p, and how many of the five they keep.
    let kinds = [
        ([0.5, 0.0, 1.0, 0.0], 5),
        ([0.0, 0.0, 1.0, 0.0], 1),
        ([2.0, 4.0, 1.0, 0.0], 4),
        ([1.0, 0.0, 0.5, 0.0], 3),
        ([1.0, 4.0, 0.45, 0.0], 2),
        // At this temperature the other scores weigh 0.14 each, and only min-p keeps them out.
        ([100.0, 0.0, 1.0, 0.15], 5),
        ([0.1, 0.0, 1.0, 1.0], 1),
    ];
    let (length, rows) = (parts * width, kinds.len() * DRAWS);
    let (places, mut scores) = ([0, 1, length / 2, length - 2, length - 1], vec![-200.0; length]);
    for (place, score) in places.into_iter().zip(std::iter::successors(Some(-3f32), |score| Some(score.next_down()))) {
        scores[place] = score.into();
    }
    let (shape, ids) = ([rows, parts, width], Vec::from_iter((0..length).map(|id| id as f64)));
    let (scores, tokens) =
        (rig.input::<f32>(&shape, at, &scores.repeat(rows))?, rig.input(&shape, at, &ids.repeat(rows))?);
    let option = |which: usize| Vec::from_iter((0..rows).map(|row| kinds[row % kinds.len()].0[which]));
    let (temperature, top_p) = (rig.input(&[rows], at, &option(0))?, rig.input(&[rows], at, &option(2))?);
    let (top_k, mut picks) = (rig.input(&[rows], at, &option(1))?, rig.output::<i32>(&[rows], at)?);
    let min_p = rig.input(&[rows], at, &option(3))?;
    let (seeds, positions) = (integers(rig, &Vec::from_iter(0..rows as i32))?, integers(rig, &vec![5; rows])?);
    let (top_k, top_p, temperature) = (Some(&top_k.tensor), Some(&top_p.tensor), &temperature.tensor);
    draw(
        &rig.device,
        &mut picks.tensor,
        &scores.tensor,
        &tokens.tensor,
        &seeds,
        &positions,
        temperature,
        top_k,
        top_p,
        Some(&min_p.tensor),
    )?;

    let picks = picks.tensor.to_vec()?;
    for (first, (options, kept)) in kinds.into_iter().enumerate() {
        let drawn =
            std::collections::BTreeSet::from_iter(picks[first..].iter().step_by(kinds.len()).map(|&id| id as usize));
        assert_eq!(Vec::from_iter(drawn), places[..kept], "{options:?} over {parts}x{width} {at:?}");
    }
    Ok(())
}

pub fn each_row_draws_by_its_own_options(rig: &mut Rig) -> Result<()> {
    [[1, 9], [1, 2049], [2, SAMPLE_MAX / 2 + 8], [5, 33]]
        .into_iter()
        .try_for_each(|shape| run_draws(rig, shape, Framed))?;
    [67, 131, 2051]
        .into_iter()
        .try_for_each(|width| Placement::ALL.into_iter().try_for_each(|at| run_draws(rig, [1, width], at)))
}
