//! From logits to scores, by each sequence's own penalties, biases and mask.

use gpu_kernels::engine::{add_biases, add_seen, adjust, mark_seen};
use gpu_kernels::{GROUP_WIDTH, PAGE_SIZE};
use rand::Rng;
use test_rig::{Bound, Number, PageTable, Placement, Placement::Framed, exactly};
use tile_runtime::Result;

use crate::{
    rig::{Rig, describe},
    step::integers,
};

const VOCABULARY: usize = 3000;

/// Some of them are out of range.
fn random_tokens(rig: &mut Rig, count: usize) -> Vec<f64> {
    (0..count).map(|_| rig.random.random_range(-9..VOCABULARY as i32 + 9).into()).collect()
}

/// Each token's sum of its terms.
fn sums(terms: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let mut sums = vec![0.0; VOCABULARY];
    for (token, term) in terms.filter(|(token, _)| (0.0..VOCABULARY as f64).contains(token)) {
        sums[token as usize] += term;
    }
    sums
}

pub fn a_sequences_tokens_are_marked_and_counted(rig: &mut Rig) -> Result<()> {
    let (lengths, firsts, penalties) = ([0, 1, 65, 2100], [0, 1, 64, 70], [2.0, 3.0, 0.5, -1.5]);
    let slots = 140 * PAGE_SIZE;
    let (table, tokens) = (PageTable::shuffled(&mut rig.random, [4, 33], PAGE_SIZE, slots), random_tokens(rig, slots));
    let counts = |row: usize, first: i32| {
        sums((first..lengths[row]).map(|index| (tokens[table.slot(row, index as usize).unwrap()], 1.0))).into_iter()
    };
    Placement::mixes().try_for_each(|[marks_at, inputs_at]| {
        let zeros = || rig.state::<f32>(&[4, VOCABULARY], marks_at, &vec![0.0; 4 * VOCABULARY]);
        let (mut all, mut later, mut counted) = (zeros()?, zeros()?, zeros()?);
        let (history, given) =
            (rig.input::<i32>(&[slots], inputs_at, &tokens)?.tensor, rig.input(&[4], inputs_at, &penalties)?.tensor);
        let (pages, length) = (rig.device.tensor(&table.shape, &table.entries)?, integers(rig, &lengths)?);
        let first = integers(rig, &firsts)?;
        mark_seen(&rig.device, &mut all.tensor, &given, None, &history, &pages, &length)?;
        mark_seen(&rig.device, &mut later.tensor, &given, Some(&first), &history, &pages, &length)?;
        add_seen(&rig.device, &mut counted.tensor, &given, &first, &history, &pages, &length)?;
        let marks = |row: usize, first| exactly(counts(row, first).map(|count| count.min(1.0) * penalties[row]));
        all.check("mark_seen", |row| marks(row, 0))?;
        later.check("mark_seen from a position", |row| marks(row, firsts[row]))?;
        counted.check("add_seen", |row| exactly(counts(row, firsts[row]).map(|count| count * penalties[row])))
    })
}

pub fn biases_are_added(rig: &mut Rig) -> Result<()> {
    let plain = [1, 32, 1025].map(|count| (count, [Framed; 2]));
    plain.into_iter().chain(Placement::mixes().map(|at| (37, at))).try_for_each(|(count, at)| {
        let (case, shape) = (describe!("{count} biases {at:?}"), [3, count]);
        let (values, ids) = (rig.normal(&shape, 0.0, 30.0), random_tokens(rig, 3 * count));
        let biases = rig.input::<f32>(&shape, at[1], &Vec::from_iter(values.into_iter().map(f64::round)))?;
        let tokens = rig.input::<i32>(&shape, at[1], &ids)?;
        let mut offsets = rig.state::<f32>(&[3, VOCABULARY], at[0], &vec![0.5; 3 * VOCABULARY])?;
        add_biases(&rig.device, &mut offsets.tensor, &biases.tensor, &tokens.tensor)?;
        let terms = |row| tokens.row(row).iter().copied().zip(biases.row(row).iter().copied());
        offsets.check(&case, |row| exactly(sums(terms(row)).into_iter().map(|sum| sum + 0.5)))
    })
}

/// Only the first row is masked, if any is.
fn run_adjust(rig: &mut Rig, groups: usize, has: [bool; 3], at: [Placement; 3]) -> Result<()> {
    let case = describe!("adjust {groups} groups, with marks, offsets and masks {has:?} {at:?}");
    let ([has_marks, has_offsets, has_masks], shape) = (has, [2, groups, GROUP_WIDTH]);
    let (length, mut values) = (groups * GROUP_WIDTH, rig.normal(&shape, 0.0, 3.0));
    (values[1], values[length + 2], values[length - 1]) = (f64::NAN, f64::NEG_INFINITY, f64::NAN);
    let mut among = |some: [f64; 4]| Vec::from_iter((0..2 * length).map(|_| some[rig.random.random_range(0..4)]));
    let (penalties, shifts) = (among([0.0, 0.0, 1.75, 0.5]), among([0.0, 0.0, -2.5, 100.0]));
    let mut words = Vec::from_iter((0..2 * groups).map(|_| rig.random.random::<i32>()));
    words[0] &= !2;
    let masks = rig.input::<i32>(&shape[..2], at[1], &Vec::from_iter(words.iter().map(|&word| f64::from(word))))?;
    let (logits, is_masked) = (rig.input::<f32>(&shape, at[1], &values)?, integers(rig, &[1, 0])?);
    let (mut marks, mut offsets) = (rig.state::<f32>(&shape, at[2], &penalties)?, rig.state(&shape, at[2], &shifts)?);
    let (mut scores, mut peaks) = (rig.output::<f32>(&shape, at[0])?, rig.output::<f32>(&shape[..2], at[0])?);
    let vocabulary = length - 5;
    adjust(
        &rig.device,
        &mut scores.tensor,
        &mut peaks.tensor,
        &logits.tensor,
        has_marks.then_some(&mut marks.tensor),
        has_offsets.then_some(&mut offsets.tensor),
        has_masks.then_some(&masks.tensor),
        has_masks.then_some(&is_masked),
        vocabulary as i32,
    )?;

    let score = |place: usize| {
        let penalty = if has_marks && penalties[place] != 0.0 { penalties[place] } else { 1.0 };
        let is_forbidden = has_masks && place < length && words[place / GROUP_WIDTH] >> (place % GROUP_WIDTH) & 1 == 0;
        let value = match logits.values[place] {
            _ if place % length >= vocabulary => f64::NEG_INFINITY,
            logit if !logit.is_finite() => f64::INFINITY,
            _ if is_forbidden => f64::NEG_INFINITY,
            logit if logit < 0.0 => logit * penalty,
            logit => logit / penalty,
        };
        let offset = if has_offsets { shifts[place] } else { 0.0 };
        let sum_error = if offset == 0.0 { 0.0 } else { f32::UNIT * (value + offset).abs() };
        Bound { value: value + offset, error: 3.0 * f32::UNIT * value.abs() + sum_error }
    };
    let group = |row: usize| (row * GROUP_WIDTH..(row + 1) * GROUP_WIDTH).map(score);
    let peak = |row| group(row).max_by(|a, b| a.value.total_cmp(&b.value)).unwrap();
    marks.equals(|place| if has_marks { 0.0 } else { penalties[place] })?;
    offsets.equals(|place| if has_offsets { 0.0 } else { shifts[place] })?;
    scores.check(&case, |row| group(row).collect())?;
    peaks.check(&case, |batch| (batch * groups..(batch + 1) * groups).map(peak).collect())
}

pub fn logits_become_scores(rig: &mut Rig) -> Result<()> {
    for groups in [1, 15, 17, 257, 1575] {
        for has in [[false; 3], [true, false, false], [false, true, false], [false, false, true], [true; 3]] {
            run_adjust(rig, groups, has, [Framed; 3])?;
        }
    }
    Placement::mixes().try_for_each(|at| run_adjust(rig, 19, [true; 3], at))
}
