//! The first index of each row's maximum, and the step of the position that goes with it.

use crate::test_rig::{Placement, Placement::Framed, exactly};
use tile_runtime::Result;

use super::rig::{Rig, describe};

fn reference(scores: &[f64]) -> f64 {
    if scores.iter().any(|&score| score.is_nan() || score == f64::INFINITY) {
        return -1.0;
    }
    let keep_greater =
        |best: (f64, f64), (index, &score): (usize, &f64)| if score > best.1 { (index as f64, score) } else { best };
    scores.iter().enumerate().fold((-1.0, f64::NEG_INFINITY), keep_greater).0
}

fn run(rig: &Rig, shape @ [batch, _]: [usize; 2], values: &[f64], placements: [Placement; 3]) -> Result<()> {
    let [best_at, scores_at, position_at] = placements;
    let scores = rig.input::<f32>(&shape, scores_at, values)?;
    let starts: Vec<_> = (0..batch).map(|row| 10.0 * row as f64).collect();
    for advance in [None, Some(1), Some(37)] {
        let case = describe!("argmax {shape:?} advancing by {advance:?} {placements:?}");
        let (mut best, mut position) =
            (rig.output::<i32>(&[batch], best_at)?, rig.state(&[batch], position_at, &starts)?);
        let given = advance.map(|_| &mut position.tensor);
        gpu_kernels::argmax(&rig.device, &mut best.tensor, &scores.tensor, given, advance.unwrap_or(1))?;
        best.check(&case, |_| exactly((0..batch).map(|row| reference(scores.row(row)))))?;
        let step = f64::from(advance.unwrap_or(0));
        position.check(&format!("{case}, position"), |_| exactly(starts.iter().map(|start| start + step)))?;
    }
    Ok(())
}

const LENGTHS: [usize; 15] = [1, 2, 17, 127, 129, 1023, 1024, 1025, 4095, 4097, 8191, 28_671, 28_673, 50_257, 65_537];

pub fn argmax_edges(rig: &mut Rig) -> Result<()> {
    for length in LENGTHS {
        let mut values = rig.normal(&[4, length], 0.0, 1.0);
        // The first row's maximum comes first, and the second's last.
        (values[0], values[2 * length - 1]) = (9.0, 9.0);
        run(rig, [4, length], &values, [Framed; 3])?;
    }
    for shape in [[0, 5], [3, 0], [1, 50_257], [67, 131]] {
        let values = rig.normal(&shape, 0.0, 1.0);
        run(rig, shape, &values, [Framed; 3])?;
    }
    Ok(())
}

/// A zero from beyond the row's end would win.
pub fn argmax_negative_scores(rig: &mut Rig) -> Result<()> {
    for length in LENGTHS {
        for (mean, deviation) in [(-100.0, 1.0), (-1e38, 1e36)] {
            let values = rig.normal(&[2, length], mean, deviation);
            run(rig, [2, length], &values, [Placement::Alone; 3])?;
        }
    }
    Ok(())
}

pub fn argmax_ties_and_nan(rig: &mut Rig) -> Result<()> {
    for length in LENGTHS {
        let rows: [&dyn Fn(usize, f64) -> f64; 8] = [
            &|_, _| 3.0,
            &|_, noise| noise.round().min(2.0),
            &|index, noise| if index >= length / 2 && index % 5 == 1 { f64::INFINITY } else { noise },
            &|index, noise| if index % 3 == 0 { f64::NAN } else { noise },
            &|index, _| if index + 1 == length { f32::MIN.into() } else { f64::NEG_INFINITY },
            &|index, _| if index % 2 == 0 { -0.0 } else { 0.0 },
            &|_, _| f64::NEG_INFINITY,
            &|_, _| f64::NAN,
        ];
        let noise = rig.normal(&[length], 0.0, 1.0);
        let values: Vec<_> = rows.iter().flat_map(|row| noise.iter().enumerate().map(|(i, &x)| row(i, x))).collect();
        run(rig, [rows.len(), length], &values, [Framed; 3])?;
    }
    Ok(())
}

pub fn argmax_views(rig: &mut Rig) -> Result<()> {
    for placements in Placement::mixes() {
        let values = rig.normal(&[3, 1031], -5.0, 1.0);
        run(rig, [3, 1031], &values, placements)?;
    }
    Ok(())
}
