//! What a kernel's author gets: the list of variants, the tuner, and the comparison of devices.

use tile_dsl::{Float, In, InOut, f16, kernel};
use tile_runtime::{Device, Error, Result, compare, variants};

#[kernel(types((f32, f16), (f32, f32)), cpu(Row = [1, 4], C <= [8, 64]))]
fn accumulate<Y: Float, X: Float>(y: InOut<Y, (Row, C)>, x: In<X, (Row, C)>) {
    let sum = y.load() + x.load();
    y.store(sum);
}

#[test]
fn every_variant_is_listed_in_the_authors_words() {
    let mut variants = variants();
    variants.retain(|variant| variant.name() == "accumulate<f32,f16>");
    let schedules: Vec<_> = variants.iter().map(|variant| variant.schedule()).collect();
    let expected = ["cpu(Row = 1, C <= 8)", "cpu(Row = 4, C <= 8)", "cpu(Row = 1, C <= 64)", "cpu(Row = 4, C <= 64)"];
    assert_eq!(schedules, expected);
    assert_eq!((variants[0].target(), variants[0].ptx()), ("cpu", None));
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
    let untimed = "types((f32, f16), (f32, f32)), cpu(Row = 1, C <= 8), cpu(Row = 4, C <= 8)";
    assert_eq!(tuning.attribute(), format!("#[kernel({untimed}, {})]", best.schedule()));
    assert!(tuning.to_string().ends_with(tuning.attribute()));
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
    assert_eq!(tuning.attribute(), format!("#[kernel(types(f32), cpu(N = 8), cpu(N = 64), types(f16, bf16), {best})]"));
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
        compare([&first, &second], 1e-3, run).map_err(|error| error.to_string())
    };
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    assert_eq!(outcome(&[0.0, 1000.0, nan, infinity], &[0.0005, 1001.0, nan, infinity]), Ok(()));
    assert_eq!(
        outcome(&[0.0, 0.0, 0.0, 1.0, infinity, 2.0], &[0.0, 0.0, 0.0, 1.5, 0.0, nan]).unwrap_err(),
        "3 of the elements differ; the first, at [1, 0], is 1.0 on cpu but 1.5 on cpu"
    );
    assert_eq!(outcome(&[0.0; 2], &[0.0; 4]).unwrap_err(), "the result has shape [2, 1] on cpu but [2, 2] on cpu");
    Ok(())
}

#[kernel(tune)]
fn centre(y: tile_dsl::Out<f32, (Row, C)>, x: In<f32, (Row, C)>) {
    y.store(x.load() - x.load().mean(C));
}

#[test]
fn the_tuner_keeps_one_proposal_and_every_length_that_the_defaults_held() -> Result<()> {
    let device = Device::cpu()?;
    let (mut y, x) = (device.zeros(&[40, 700])?, device.zeros(&[40, 700])?);
    let tuning = device.tune(|| centre(&device, &mut y, &x))?;
    let (attribute, best) = (tuning.attribute(), tuning.times()[0].0.schedule());
    assert!(tuning.times().len() >= 6, "{tuning}");
    assert!(
        attribute.contains(best) && attribute.contains("C <= 512)") && attribute.contains("C <= 16384)"),
        "{attribute}"
    );
    assert!(attribute.matches("cpu(").count() <= 4 && !attribute.contains("tune"), "{attribute}");
    Ok(())
}
