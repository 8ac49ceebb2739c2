//! The test of the project that users copy.

use compat_0_1_0::standalone::rms_norm;
use tile_runtime::{Device, Result, Tensor, compare};

/// Five rows of 1000 columns, so that the tiles have ragged edges.
fn normalised(device: &Device) -> Result<Tensor<f32>> {
    let values: Vec<f32> = (0..5000).map(|index| index as f32).collect();
    let mut y = device.zeros(&[5, 1000])?;
    rms_norm(device, &mut y, &device.tensor(&[5, 1000], &values)?, 0.0)?;
    Ok(y)
}

#[test]
fn rows_get_a_mean_square_of_one() -> Result<()> {
    for row in normalised(&Device::cpu()?)?.to_vec()?.chunks(1000) {
        let mean_square = row.iter().map(|&y| f64::from(y * y)).sum::<f64>() / 1000.0;
        assert!((mean_square - 1.0).abs() < 1e-5, "{mean_square}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_agrees_with_the_cpu() -> Result<()> {
    compare([&Device::cpu()?, &Device::cuda(0)?], 1e-5, normalised)
}
