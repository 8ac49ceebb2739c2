//! What a kernel's author gets: the list of variants, the tuner, and the comparison of devices.

use tile_dsl::{Float, In, InOut, f16, kernel};
use tile_runtime::{Device, Error, Result, compare, variants};

#[kernel(types((f32, f16), (f32, f32)), cpu(Row = [1, 4], C <= [8, 64]))]
fn accumulate<Y: Float, X: Float>(y: InOut<Y, (Row, C)>, x: In<X, (Row, C)>) {
    let sum = y.load() + x.load();
    y.store(sum);
}

#[test]
fn a_kernel_of_the_program_is_listed() {
    let mut variants = variants();
    variants.retain(|variant| variant.name().contains("accumulate") && variant.target() == "cpu");
    assert!(!variants.is_empty() && variants.iter().all(|variant| variant.ptx().is_none()));
}

#[test]
fn the_tuner_times_what_fits_and_restores_the_outputs() -> Result<()> {
    let device = Device::cpu()?;
    let (y, x) = (device.tensor(&[3, 12], &[1.0f32; 36])?, device.tensor(&[3, 10], &[f16::ONE; 30])?);
    let mut part = y.slice(1, 1..11)?;
    let tuning = device.tune(|| accumulate(&device, &mut part, &x))?;
    assert_eq!(y.to_vec()?, [1.0; 36]);

    let [(best, least), (other, most)] = tuning.times() else { panic!("not two schedules: {tuning}") };
    assert!(least <= most && best.schedule() != other.schedule());
    assert!(tuning.attribute().contains(best.schedule()) && !tuning.attribute().contains(other.schedule()));
    Ok(())
}

#[kernel(types(f32), cpu(N = [8, 64]), types(f16, bf16), cpu(N = [8, 16]))]
fn negate<T: Float>(x: InOut<T, N>) {
    let negated = -x.load();
    x.store(negated);
}

#[test]
fn the_tuner_leaves_other_groups_of_types_alone() -> Result<()> {
    let device = Device::cpu()?;
    let mut x = device.zeros::<f16>(&[100])?;
    let tuning = device.tune(|| negate(&device, &mut x))?;
    let best = tuning.times()[0].0.schedule();
    assert!(["types(f32)", "N = 64", best].iter().all(|part| tuning.attribute().contains(part)), "{tuning}");
    Ok(())
}

#[test]
fn the_tuner_takes_one_good_launch() -> Result<()> {
    let device = Device::cpu()?;
    let (mut y, x) = (device.zeros::<f32>(&[4])?, device.zeros::<f32>(&[4])?);
    assert!(matches!(device.tune(|| Ok(())), Err(Error::TuningLaunches { count: 0, .. })));
    let twice = || (0..2).try_for_each(|_| accumulate(&device, &mut y, &x));
    assert!(matches!(device.tune(twice), Err(Error::TuningLaunches { count: 2, .. })));
    let short = x.slice(0, 0..3)?;
    assert!(matches!(device.tune(|| accumulate(&device, &mut y, &short)), Err(Error::LengthMismatch { .. })));
    accumulate(&device, &mut y, &x)
}

#[test]
fn a_comparison_says_where_results_differ() -> Result<()> {
    let (first, second) = (Device::cpu()?, Device::cpu()?);
    let outcome = |a: &[f32], b: &[f32]| {
        let mut values = [a, b].into_iter();
        let run = |device: &Device| values.next().map(|each| device.tensor(&[2, each.len() / 2], each)).unwrap();
        compare([&first, &second], 1e-3, run)
    };
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    outcome(&[0.0, 1000.0, nan, infinity], &[0.0005, 1001.0, nan, infinity])?;
    let differing = outcome(&[0.0, 0.0, 0.0, 1.0, infinity, 2.0], &[0.0, 0.0, 0.0, 1.5, 0.0, nan]);
    assert!(matches!(differing, Err(Error::ValuesDiffer { count: 3, index, .. }) if index == [1, 0]));
    assert!(matches!(outcome(&[0.0; 2], &[0.0; 4]), Err(Error::ShapesDiffer { .. })));
    Ok(())
}
