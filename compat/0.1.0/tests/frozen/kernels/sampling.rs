//! The penalty, the shortlist of groups, and the draw.

use crate::test_rig::{Array, Bound, Number, Placement, Placement::Framed, exactly};
use gpu_kernels::{GROUP_WIDTH, SAMPLE_MAX};
use rand::Rng;
use tile_runtime::Result;

use super::rig::{Rig, describe};

const PENALTY: f32 = 1.7;

fn penalise(rig: &mut Rig, groups: usize, has_seen: bool, at: [Placement; 3]) -> Result<()> {
    let (case, shape) = (describe!("penalise {groups} groups, seen {has_seen} {at:?}"), [2, groups, GROUP_WIDTH]);
    let marks: Vec<f64> = (0..2 * groups * GROUP_WIDTH).map(|_| rig.random.random_bool(0.3).into()).collect();
    let latest = [-1.0, (groups * GROUP_WIDTH) as f64 - 1.0];
    let (logits, ids) = (rig.noise::<f32>(&shape, at[1], 3.0)?, rig.input::<i32>(&[2], at[1], &latest)?);
    let (mut scores, mut peaks) = (rig.output::<f32>(&shape, at[0])?, rig.output::<f32>(&shape[..2], at[0])?);
    let mut seen = rig.state::<i32>(&shape, at[2], &marks)?;
    let given = has_seen.then_some(&mut seen.tensor);
    gpu_kernels::penalise(
        &rig.device,
        &mut scores.tensor,
        &mut peaks.tensor,
        &logits.tensor,
        given,
        &ids.tensor,
        PENALTY,
    )?;

    let places = |row: usize| row * GROUP_WIDTH..(row + 1) * GROUP_WIDTH;
    let mark = |place: usize| if has_seen && place + 1 == marks.len() { 1.0 } else { marks[place] };
    let score = |place: usize| {
        let (logit, penalty) =
            (logits.values[place], if has_seen && mark(place) == 1.0 { PENALTY.into() } else { 1.0 });
        let value = (logit * penalty).min(logit / penalty);
        Bound { value, error: 3.0 * f32::UNIT * value.abs() }
    };
    let peak = |row| places(row).map(score).max_by(|a, b| a.value.total_cmp(&b.value)).unwrap();
    seen.check(&case, |row| exactly(places(row).map(mark)))?;
    scores.check(&case, |row| places(row).map(score).collect())?;
    peaks.check(&case, |batch| (batch * groups..(batch + 1) * groups).map(peak).collect())
}

/// The peaks are rounded, so that many tie.
fn shortlist(rig: &mut Rig, groups: usize, count: usize, at: [Placement; 3]) -> Result<()> {
    let case = describe!("rank and shortlist {count} of {groups} {at:?}");
    let values: Vec<_> = rig.normal(&[2, groups], -9.0, 5.0).into_iter().map(f64::round).collect();
    let (peaks, scores) =
        (rig.input::<f32>(&[2, groups], at[1], &values)?, rig.noise::<f32>(&[2, groups, GROUP_WIDTH], at[1], 1.0)?);
    let (mut ranks, shape) = (rig.output::<i32>(&[2, groups], at[2])?, [2, count, GROUP_WIDTH]);
    let (mut best, mut tokens) = (rig.output::<f32>(&shape, at[0])?, rig.output::<i32>(&shape, at[0])?);
    gpu_kernels::rank(&rig.device, &mut ranks.tensor, &peaks.tensor, &peaks.tensor)?;
    gpu_kernels::shortlist(&rig.device, &mut best.tensor, &mut tokens.tensor, &scores.tensor, &ranks.tensor)?;

    let orders = [0, 1].map(|batch| {
        let mut order: Vec<_> = (0..groups).collect();
        order.sort_by(|&a, &b| peaks.row(batch)[b].partial_cmp(&peaks.row(batch)[a]).unwrap());
        order
    });
    let rank = |batch: usize, group| orders[batch].iter().position(|&found| found == group).unwrap() as f64;
    let group = |row: usize| orders[row / count][row % count];
    ranks.check(&case, |batch| exactly((0..groups).map(|group| rank(batch, group))))?;
    best.check(&case, |row| exactly(scores.row(row / count * groups + group(row))))?;
    tokens.check(&case, |row| exactly((0..GROUP_WIDTH).map(|member| (group(row) * GROUP_WIDTH + member) as f64)))
}

/// The places that `draws` seeds pick from one row of scores, as a sorted set. Token ids run backwards.
fn drawn(rig: &Rig, scores: &[f64], parts: usize, (top_k, top_p): (i32, f32), at: Placement) -> Result<Vec<i32>> {
    const DRAWS: usize = 64;
    let case = describe!("sample from {} in {parts} parts, top-k {top_k}, top-p {top_p} {at:?}", scores.len());
    let (shape, last) = ([DRAWS, parts, scores.len() / parts], scores.len() as i32 - 1);
    let ids: Vec<_> = (0..=last).rev().map(f64::from).collect();
    let (scores, tokens) =
        (rig.input::<f32>(&shape, at, &scores.repeat(DRAWS))?, rig.input::<i32>(&shape, at, &ids.repeat(DRAWS))?);
    let seeds = rig.input::<i32>(&[DRAWS], at, &(0..DRAWS).map(|seed| seed as f64).collect::<Vec<_>>())?;
    let (mut picked, mut position) = (rig.output::<i32>(&[DRAWS], at)?, rig.state::<i32>(&[DRAWS], at, &[5.0; DRAWS])?);
    let (picks, next) = (&mut picked.tensor, &mut position.tensor);
    gpu_kernels::sample(&rig.device, picks, &scores.tensor, &tokens.tensor, &seeds.tensor, next, 2, 0.5, top_k, top_p)?;
    position.check(&case, |_| exactly([7.0; DRAWS]))?;
    let place = |&token: &f64| if token < 0.0 { token as i32 } else { last - token as i32 };
    let mut places: Vec<_> = Array::snapshot(&picked.tensor)?.values.iter().map(place).collect();
    places.sort_unstable();
    places.dedup();
    Ok(places)
}

/// Five scores, each one `f32` under the last, weigh the same, so every cut shows in which of them are drawn.
fn cuts(rig: &Rig, [parts, width]: [usize; 2], top: f32, at: Placement) -> Result<()> {
    let length = parts * width;
    let (places, mut scores) = ([0, 1, length / 2, length - 2, length - 1], vec![f64::from(top) - 50.0; length]);
    scores[2] = f64::NEG_INFINITY;
    for (place, score) in places.into_iter().zip(std::iter::successors(Some(top), |score| Some(score.next_down()))) {
        scores[place] = score.into();
    }
    for (cut, kept) in [
        ((0, 1.0), 5),
        ((1, 1.0), 1),
        ((4, 1.0), 4),
        ((0, 0.5), 3),
        ((4, 0.45), 2),
        ((0, 1e-30), 1),
        ((1 << 20, 0.7), 4),
    ] {
        assert_eq!(drawn(rig, &scores, parts, cut, at)?, places.map(|place| place as i32)[..kept]);
    }
    Ok(())
}

pub fn penalise_edges(rig: &mut Rig) -> Result<()> {
    for groups in [1, 15, 17, 257, 1575] {
        [false, true].into_iter().try_for_each(|has_seen| penalise(rig, groups, has_seen, [Framed; 3]))?;
    }
    Ok(())
}

pub fn shortlist_edges(rig: &mut Rig) -> Result<()> {
    let sizes = [(1, 1), (17, 17), (513, 50), (2047, 3), (2049, 256), (4751, 40)];
    sizes.into_iter().try_for_each(|(groups, count)| shortlist(rig, groups, count, [Framed; 3]))
}

pub fn sample_cuts_exactly(rig: &mut Rig) -> Result<()> {
    for (shape, top) in
        [([1, 9], 1.0), ([1, 2048], -120.0), ([1, 2049], 30.0), ([2, SAMPLE_MAX], -0.5), ([5, 33], 1e-20)]
    {
        cuts(rig, shape, top, Framed)?;
    }
    Ok(())
}

pub fn sample_ties_and_infinities(rig: &mut Rig) -> Result<()> {
    let none = f64::NEG_INFINITY;
    assert_eq!(drawn(rig, &[2.0, 1.9, 2.0, 2.0], 1, (2, 1.0), Framed)?, [0, 2, 3]);
    assert_eq!(drawn(rig, &[0.0, -0.1, -0.0], 1, (0, 0.1), Framed)?, [0, 2]);
    assert_eq!(drawn(rig, &[none, f32::MIN.into(), none], 1, (2, 0.9), Framed)?, [1]);
    assert_eq!(drawn(rig, &[none, none], 1, (1, 0.9), Framed)?, [-1]);
    assert_eq!(drawn(rig, &[1.0, f64::INFINITY], 1, (0, 1.0), Framed)?, [-1]);
    Ok(())
}

pub fn sampling_views(rig: &mut Rig) -> Result<()> {
    for at in Placement::mixes() {
        penalise(rig, 19, true, at)?;
        shortlist(rig, 67, 5, at)?;
    }
    Placement::ALL.into_iter().try_for_each(|at| cuts(rig, [2, 131], 3.0, at))
}
