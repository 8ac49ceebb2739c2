//! Comparing, listing and tuning.

use compat_0_1_0::tutorial::matmul_relu;
use tile_dsl::f16;
use tile_runtime::{Device, Result, compare, variants};

use super::eighths;

#[test]
#[ignore = "needs a GPU"]
fn the_gpu_agrees_with_the_cpu() -> Result<()> {
    compare([&Device::cpu()?, &Device::cuda(0)?], 1e-3, |device| {
        let a = device.tensor(&[300, 511], &eighths(300 * 511, 0))?;
        let b = device.tensor(&[511, 470], &eighths(511 * 470, 1))?;
        let mut c = device.zeros(&[300, 470])?;
        matmul_relu(device, &mut c, &a, &b)?;
        Ok(c)
    })
}

#[test]
fn each_gpu_variant_has_its_ptx() {
    let variants = Vec::from_iter(variants().into_iter().filter(|variant| variant.name().contains("matmul_relu")));
    assert!(variants.iter().any(|variant| variant.ptx().is_some_and(|ptx| ptx.contains(".entry"))));
    assert!(variants.iter().all(|variant| variant.ptx().is_some() == (variant.target() != "cpu")));
}

fn tune(device: Device, size: usize) -> Result<()> {
    let a = device.tensor(&[size, size], &eighths(size * size, 0))?;
    let (b, mut c) = (a.clone(), device.zeros(&[size, size])?);
    let tuning = device.tune(|| matmul_relu(&device, &mut c, &a, &b))?;
    println!("{tuning}");

    assert!(tuning.attribute().contains(tuning.times()[0].0.schedule()));
    assert!(c.to_vec()?.iter().all(|&value| value == f16::ZERO));
    Ok(())
}

#[test]
fn tunes_on_the_cpu() -> Result<()> {
    tune(Device::cpu()?, 64)
}

#[test]
#[ignore = "needs a GPU"]
fn tunes_on_the_gpu() -> Result<()> {
    tune(Device::cuda(0)?, 2048)
}
