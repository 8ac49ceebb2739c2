//! Tensors of over 2^31 elements, where a 32-bit offset would wrap. Only windows of them are filled and checked.

use std::ops::Range;

use crate::test_rig::{Array, Number, Placement::Alone, exactly};
use gpu_kernels::Epilogue::Store;
use tile_dsl::f16;
use tile_runtime::{Result, Tensor};

use super::{
    gelu,
    layer::Layer,
    rig::{Rig, describe},
};

const COLUMNS: usize = 4096;
const ROWS: usize = (1 << 19) + 131;
const NARROW: usize = 24;

/// The first rows, those around byte 2^31, those around element 2^31, and the last.
const WINDOWS: [Range<usize>; 4] = [0..4, (1 << 18) - 2..(1 << 18) + 2, (1 << 19) - 2..(1 << 19) + 2, ROWS - 4..ROWS];

/// Fills the windows along `axis` with noise around `mean`, which may be NaN.
fn windows<T: Number>(rig: &mut Rig, tensor: &Tensor<T>, axis: usize, mean: f64) -> Result<Vec<Array<T>>> {
    let fill = |range| {
        let mut window = tensor.slice(axis, range)?;
        let values: Vec<_> = rig.normal(window.shape(), mean, 1.0).into_iter().map(T::from_f64).collect();
        window.write(&values)?;
        Array::snapshot(&window)
    };
    WINDOWS.into_iter().map(fill).collect()
}

pub fn huge_tensors(rig: &mut Rig) -> Result<()> {
    let device = &rig.device.clone();
    let (x, mut y) = (device.zeros::<f16>(&[ROWS, COLUMNS])?, device.zeros::<f16>(&[ROWS, COLUMNS])?);
    let inputs = windows(rig, &x, 0, 0.0)?;

    let (case, outputs) = (describe!("gelu from and to a huge tensor"), windows(rig, &y, 0, f64::NAN)?);
    gpu_kernels::gelu(device, &mut y, &x)?;
    for ((y, x), rows) in outputs.iter().zip(&inputs).zip(WINDOWS) {
        gelu::check(device, &format!("{case}, rows {rows:?}"), y, x)?;
    }

    let mut narrow = device.zeros::<f16>(&[ROWS, NARROW])?;
    product(rig, &mut narrow, &x, &inputs)?;
    let narrow_inputs = windows(rig, &narrow, 0, 0.0)?;
    product(rig, &mut y, &narrow, &narrow_inputs)?;

    let (case, vector) = (describe!("matvec with huge weights"), rig.noise::<f16>(&[1, COLUMNS], Alone, 1.0)?);
    let mut sums = device.zeros::<f32>(&[1, ROWS])?;
    let outputs = windows(rig, &sums, 1, f64::NAN)?;
    gpu_kernels::matvec(device, &mut sums, &vector.tensor, &x, None, None, Store)?;
    for ((y, w), rows) in outputs.into_iter().zip(&inputs).zip(WINDOWS) {
        let layer = Layer::of(y, &w.tensor)?;
        layer.y.check(&format!("{case}, rows {rows:?}"), |row| layer.reference(device, row, vector.row(row), &[]))?;
    }

    let case = describe!("embedding from a huge table");
    let tokens = device.tensor(&[WINDOWS.len()], &WINDOWS.map(|rows| rows.end as i32 - 1))?;
    let (positions, start) = (device.zeros(&[WINDOWS.len(), COLUMNS])?, device.zeros(&[1])?);
    let mut rows = rig.output::<f32>(&[WINDOWS.len(), COLUMNS], Alone)?;
    gpu_kernels::embedding(device, &mut rows.tensor, &tokens, &x, Some(&positions), &start)?;
    rows.check(&case, |window| exactly(inputs[window].row(3)))
}

/// Runs `linear` from `x`, whose windows are `inputs`.
fn product(rig: &mut Rig, y: &mut Tensor<f16>, x: &Tensor<f16>, inputs: &[Array<f16>]) -> Result<()> {
    let (case, depth) = (describe!("linear from {x:?} to {y:?}"), x.shape()[1]);
    let w = rig.noise::<f16>(&[y.shape()[1], depth], Alone, (depth as f64).sqrt().recip())?;
    let outputs = windows(rig, y, 0, f64::NAN)?;
    gpu_kernels::linear(&rig.device, y, x, &w.tensor, None, None, Store)?;
    for ((y, x), rows) in outputs.into_iter().zip(inputs).zip(WINDOWS) {
        let layer = Layer::of(y, &w.tensor)?;
        layer.y.check(&format!("{case}, rows {rows:?}"), |row| layer.reference(&rig.device, row, x.row(row), &[]))?;
    }
    Ok(())
}
