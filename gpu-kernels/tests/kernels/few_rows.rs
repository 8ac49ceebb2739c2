//! `linear` on the few rows of a step, where a GPU shares a long K among blocks.

use gpu_kernels::Epilogue::Store;
use test_rig::{Array, Number, Operand, Placement::Framed, exactly};
use tile_dsl::Float;
use tile_runtime::Result;

use crate::{
    layer::{EPILOGUES, Layer, Options},
    linear::run_both_outputs,
    rig::{Rig, describe},
};

/// Either side of each height that a tile may have, with depths that are long, odd or both.
pub fn heights<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    let rows = [1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65];
    let mut all = rows.into_iter().zip([[67, 2051], [24, 1024], [131, 521], [9, 4099]].into_iter().cycle());
    all.try_for_each(|(m, [n, k])| run_both_outputs::<T, W>(rig, [1, m, n, k], Options::usual::<W>()))
}

/// The bias and the epilogue must come once, after the shares are merged.
pub fn endings<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    for sizes in [[1, 5, 19, 2051], [2, 33, 9, 1100]] {
        Options::endings(rig).try_for_each(|options| run_both_outputs::<T, W>(rig, sizes, options))?;
    }
    Ok(())
}

/// From many blocks for each tile to several tiles for each block.
pub fn model_sizes<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    let weights = [[70, 16_001], [131, 14_336], [520, 4096], [9001, 264]];
    let sizes = [1, 8, 32, 64].into_iter().flat_map(|m| weights.map(|[n, k]| [1, m, n, k]));
    let mut all = sizes.zip(EPILOGUES.into_iter().cycle());
    all.try_for_each(|(sizes, epilogue)| {
        run_both_outputs::<T, W>(rig, sizes, Options { epilogue, ..Options::usual::<W>() })
    })
}

/// Every other repeat is replayed.
pub fn repeats_bit_for_bit<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    for [m, n, k] in [[1, 131, 4099], [8, 67, 8192], [32, 24, 4099], [64, 24, 2051]] {
        let case = describe!("linear from {} by {} MxNxK {:?}", T::TYPE, W::TYPE, [m, n, k]);
        let x = rig.noise::<T>(&[m, k], Framed, 1.0)?;
        let mut layer = Layer::<f32, W>::new(rig, &[m, n], k, Options::usual::<W>(), Framed)?;
        let (device, w, bias) = (&rig.device, &layer.w, layer.bias.as_ref().map(|bias| &bias.tensor));
        let launch = |y: &mut Array<f32>| {
            gpu_kernels::linear(device, &mut y.tensor, &x.tensor, &w.matrix.tensor, w.scales(), bias, Store)
        };
        launch(&mut layer.y)?;
        layer.y.check(&case, |row| layer.reference(device, row, x.row(row), &[]))?;

        let first = Array::snapshot(&layer.y.tensor)?;
        for repeat in 0..4 {
            let mut again = rig.output(&[m, n], Framed)?;
            if repeat % 2 == 0 {
                launch(&mut again)?
            } else {
                device.capture(|| launch(&mut again))?.replay()?
            }
            again.check(&format!("{case}, repeat {repeat}"), |row| exactly(first.row(row)))?;
        }
    }
    Ok(())
}
