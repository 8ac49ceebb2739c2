//! Comparing, listing, timing and tuning.

use tile_dsl::f16;
use tile_runtime::{Device, Result, compare, variants};
use tutorial::matmul_relu;

use crate::eighths;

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
    for variant in variants() {
        println!("{variant}");
        if let Some(ptx) = variant.ptx() {
            assert!(ptx.contains(&variant.name()));
        }
    }
    assert!(variants().iter().all(|variant| variant.ptx().is_some() == (variant.target() != "cpu")));
}

#[test]
fn a_cache_hint_reaches_only_the_variant_that_asks() {
    let variants = variants();
    assert!(variants.iter().any(|variant| variant.ptx().is_some() && variant.schedule().contains("stream")));
    for variant in variants {
        let evicts = variant.ptx().is_some_and(|ptx| ptx.contains("L2::evict_first") && ptx.contains("L2::cache_hint"));
        assert_eq!(evicts, variant.schedule().contains("stream"), "{variant:?}");
    }
}

#[test]
fn a_timed_graph_does_its_work() -> Result<()> {
    let device = Device::cpu()?;
    let a = device.tensor(&[4, 4], &[f16::ONE; 16])?;
    let (b, mut c) = (a.clone(), device.zeros(&[4, 4])?);
    let graph = device.capture(|| (0..20).try_for_each(|_| matmul_relu(&device, &mut c, &a, &b)))?;
    graph.replay()?;
    let each = graph.time()? / 20;
    assert!(!each.is_zero());
    assert_eq!(c.to_vec()?, [f16::from_f32(4.0); 16]);
    Ok(())
}

fn tune(device: Device, size: usize) -> Result<()> {
    let a = device.tensor(&[size, size], &eighths(size * size, 0))?;
    let (b, mut c) = (a.clone(), device.zeros(&[size, size])?);
    let tuning = device.tune(|| matmul_relu(&device, &mut c, &a, &b))?;
    println!("{tuning}");

    let target = tuning.times()[0].0.target();
    let schedules = variants().iter().filter(|each| each.kernel() == "matmul_relu" && each.target() == target).count();
    assert_eq!(tuning.times().len(), schedules);
    let kept = tuning.times().iter().map(|(variant, _)| tuning.attribute().contains(variant.schedule()));
    assert!(kept.eq((0..schedules).map(|place| place == 0)));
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
