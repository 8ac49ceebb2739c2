//! `y = (x - mean) / sqrt(variance + epsilon) * gain + bias`.

use crate::test_rig::{Bound, Number, Placement, Placement::Framed, sum_error};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use super::rig::{Rig, describe, launch};

pub const EPSILON: f32 = 1e-5;

/// Row lengths around each width of tile, and primes.
pub const COLUMNS: [usize; 24] = [
    0, 1, 2, 17, 127, 128, 129, 255, 257, 511, 513, 767, 768, 769, 1023, 1024, 1025, 1600, 2047, 2049, 4093, 4097,
    8191, 8192,
];

/// The mean is off by a sum's error, which the scale then magnifies. Nothing allows for a variance taken as a
/// difference of large squares.
pub fn reference(x: &[f64], gain: &[f64], bias: &[f64]) -> Vec<Bound> {
    let mean_of = |term: &dyn Fn(f64) -> f64| x.iter().map(|&x| term(x)).sum::<f64>() / x.len() as f64;
    let (mean, magnitude) = (mean_of(&|x| x), mean_of(&f64::abs));
    let scale = (mean_of(&|x| (x - mean).powi(2)) + f64::from(EPSILON)).sqrt().recip();
    let element = |column: usize| {
        let (gain, bias) = (scale * gain[column], bias[column]);
        let scaled = (x[column] - mean) * gain;
        Bound { value: scaled + bias, error: sum_error(x.len()) * (magnitude * gain.abs() + scaled.abs() + bias.abs()) }
    };
    (0..x.len()).map(element).collect()
}

fn run<Y: Number + Float, X: Number + Float>(
    rig: &mut Rig,
    shape @ [_, columns]: [usize; 2],
    (mean, deviation): (f64, f64),
    placements @ [y_at, x_at, weights_at]: [Placement; 3],
) -> Result<()> {
    let case = describe!("layer_norm {} from {} {shape:?} around {mean} {placements:?}", Y::TYPE, X::TYPE);
    let values = rig.normal(&shape, mean, deviation);
    let x = rig.input::<X>(&shape, x_at, &values)?;
    let (gain, bias) = (rig.noise::<f32>(&[columns], weights_at, 1.0)?, rig.noise::<f32>(&[columns], weights_at, 1.0)?);
    let mut y = rig.output::<Y>(&shape, y_at)?;
    launch!(rig, layer_norm, y.tensor, [x.tensor], &gain.tensor, &bias.tensor, EPSILON)?;
    y.check(&case, |row| {
        reference(x.row(row), &gain.values, &bias.values).into_iter().map(Bound::rounded::<Y>).collect()
    })
}

fn run_all_types(rig: &mut Rig, shape: [usize; 2], spread: (f64, f64), placements: [Placement; 3]) -> Result<()> {
    run::<f16, f32>(rig, shape, spread, placements)?;
    run::<bf16, f32>(rig, shape, spread, placements)?;
    run::<bf16, bf16>(rig, shape, spread, placements)?;
    run::<f32, f32>(rig, shape, spread, placements)
}

pub fn layer_norm_edges(rig: &mut Rig) -> Result<()> {
    let mut shapes =
        COLUMNS.map(|columns| [5, columns]).into_iter().chain([0, 1, 3, 4, 7, 9, 67].map(|rows| [rows, 48]));
    shapes.try_for_each(|shape| run_all_types(rig, shape, (0.5, 2.0), [Framed; 3]))
}

pub fn layer_norm_views(rig: &mut Rig) -> Result<()> {
    for placements in Placement::mixes() {
        run_all_types(rig, [7, 131], (0.5, 2.0), placements)?;
    }
    run_all_types(rig, [3, 8192], (0.5, 2.0), [Placement::Shifted; 3])
}

pub fn layer_norm_large_mean(rig: &mut Rig) -> Result<()> {
    run_all_types(rig, [9, 17], (10.0, 1.0), [Framed; 3])?;
    // A constant row, which only epsilon keeps finite, and a variance that epsilon outweighs.
    run_all_types(rig, [2, 17], (10.0, 0.0), [Framed; 3])?;
    run_all_types(rig, [2, 17], (0.0, 1e-3), [Framed; 3])?;
    // Squares that would swamp the variance in f32, and squares that would overflow f16.
    run::<f32, f32>(rig, [9, 771], (3000.0, 1.0), [Framed; 3])?;
    run::<f16, f32>(rig, [9, 771], (0.0, 27_000.0), [Framed; 3])
}

pub fn layer_norm_many_rows(rig: &mut Rig) -> Result<()> {
    run_all_types(rig, [4099, 768], (0.5, 2.0), [Framed; 3])?;
    run::<f16, f32>(rig, [70_001, 48], (0.5, 2.0), [Placement::Alone; 3])
}
