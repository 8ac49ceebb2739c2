//! The choice of each sequence's next token, by its own options.

use gpu_kernels::engine::{adjust, best_groups, draw, likeliest, mark_seen, take_groups};
use gpu_kernels::{GROUP_WIDTH, PAGE_SIZE, SAMPLE_MAX};
use rand::Rng;
use test_rig::{Array, Bound, Number, PageTable, Placement, Placement::Framed, exactly};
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

pub fn a_sequences_tokens_are_marked(rig: &mut Rig) -> Result<()> {
    let (lengths, penalties, vocabulary, slots) = ([0, 1, 65, 2100], [2.0, 3.0, 0.5, 1.5], 3000, 140 * PAGE_SIZE);
    let table = PageTable::shuffled(&mut rig.random, [4, 33], PAGE_SIZE, slots);
    let tokens = Vec::from_iter((0..slots).map(|_| rig.random.random_range(-9..vocabulary as i32 + 9).into()));
    Placement::mixes().try_for_each(|[marks_at, inputs_at]| {
        let mut marks = rig.state::<f32>(&[4, vocabulary], marks_at, &vec![0.0; 4 * vocabulary])?;
        let (history, given) =
            (rig.input::<i32>(&[slots], inputs_at, &tokens)?, rig.input(&[4], inputs_at, &penalties)?);
        let (pages, length) = (rig.device.tensor(&table.shape, &table.entries)?, integers(rig, &lengths)?);
        mark_seen(&rig.device, &mut marks.tensor, &given.tensor, &history.tensor, &pages, &length)?;
        marks.check("mark_seen", |row| {
            let mut expected = vec![0.0; vocabulary];
            let seen = (0..lengths[row] as usize).map(|index| tokens[table.slot(row, index).unwrap()]);
            for token in seen.filter(|token| (0.0..vocabulary as f64).contains(token)) {
                expected[token as usize] = penalties[row];
            }
            exactly(expected)
        })
    })
}

fn run_adjust(rig: &mut Rig, groups: usize, has_marks: bool, at: [Placement; 3]) -> Result<()> {
    let (case, shape) = (describe!("adjust {groups} groups, marks {has_marks} {at:?}"), [2, groups, GROUP_WIDTH]);
    let (length, mut values) = (groups * GROUP_WIDTH, rig.normal(&shape, 0.0, 3.0));
    (values[1], values[length + 2], values[length - 1]) = (f64::NAN, f64::NEG_INFINITY, f64::NAN);
    let penalties = Vec::from_iter((0..2 * length).map(|_| [0.0, 0.0, 1.75, 0.5][rig.random.random_range(0..4)]));
    let (logits, mut marks) = (rig.input::<f32>(&shape, at[1], &values)?, rig.state::<f32>(&shape, at[2], &penalties)?);
    let (mut scores, mut peaks) = (rig.output::<f32>(&shape, at[0])?, rig.output::<f32>(&shape[..2], at[0])?);
    let (given, vocabulary) = (has_marks.then_some(&mut marks.tensor), length - 5);
    adjust(&rig.device, &mut scores.tensor, &mut peaks.tensor, &logits.tensor, given, vocabulary as i32)?;

    let score = |place: usize| {
        let penalty = if has_marks && penalties[place] != 0.0 { penalties[place] } else { 1.0 };
        let value = match logits.values[place] {
            _ if place % length >= vocabulary => f64::NEG_INFINITY,
            logit if !logit.is_finite() => f64::INFINITY,
            logit if logit < 0.0 => logit * penalty,
            logit => logit / penalty,
        };
        Bound { value, error: 3.0 * f32::UNIT * value.abs() }
    };
    let group = |row: usize| (row * GROUP_WIDTH..(row + 1) * GROUP_WIDTH).map(score);
    let peak = |row| group(row).max_by(|a, b| a.value.total_cmp(&b.value)).unwrap();
    marks.equals(|place| if has_marks { 0.0 } else { penalties[place] })?;
    scores.check(&case, |row| group(row).collect())?;
    peaks.check(&case, |batch| (batch * groups..(batch + 1) * groups).map(peak).collect())
}

pub fn logits_become_scores(rig: &mut Rig) -> Result<()> {
    for groups in [1, 15, 17, 257, 1575] {
        [false, true].into_iter().try_for_each(|has_marks| run_adjust(rig, groups, has_marks, [Framed; 3]))?;
    }
    Placement::mixes().try_for_each(|at| run_adjust(rig, 19, true, at))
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
            (Vec::from_iter(0..groups), Vec::from_iter(lists.row(batch).iter().map(|&g| g as usize)));
        order.sort_by(|&a, &b| peaks.row(batch)[b].total_cmp(&peaks.row(batch)[a]));
        order[..count].sort_unstable();
        got.sort_unstable();
        assert_eq!(got, order[..count], "{case}");
    }
    best.check(&case, |row| exactly(scores.row(row / count * groups + lists.values[row] as usize)))?;
    tokens.equals(|place| lists.values[place / GROUP_WIDTH] * GROUP_WIDTH as f64 + (place % GROUP_WIDTH) as f64)
}

pub fn the_best_groups_are_taken(rig: &mut Rig) -> Result<()> {
    for (groups, count) in [(1, 1), (17, 17), (513, 64), (2047, 3), (2049, 256), (4751, 48)] {
        run_groups(rig, groups, count, [Framed; 3])?;
    }
    Placement::mixes().try_for_each(|at| run_groups(rig, 67, 5, at))
}

/// Five scores, each one `f32` under the last, weigh the same, so each row's cuts show in which of them are drawn.
fn run_draws(rig: &Rig, [parts, width]: [usize; 2], at: Placement) -> Result<()> {
    const DRAWS: usize = 48;
    // A temperature, top-k and top-p, and how many of the five they keep.
    let kinds =
        [([0.5, 0.0, 1.0], 5), ([0.0, 0.0, 1.0], 1), ([2.0, 4.0, 1.0], 4), ([1.0, 0.0, 0.5], 3), ([1.0, 4.0, 0.45], 2)];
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
    [131, 2051]
        .into_iter()
        .try_for_each(|width| Placement::ALL.into_iter().try_for_each(|at| run_draws(rig, [1, width], at)))
}
