//! Each kernel against plain loops, on lengths that are no multiple of its tiles.

use tile_dsl::f16;
use tile_runtime::{Device, Result};
use tutorial::{
    add, attention, matmul_relu, matmul_relu_backward, packed_attention, quantise, quantised_linear, softmax,
};

use crate::eighths;

macro_rules! on_both_devices {
    ($($test:ident),+) => {
        fn every_variant_runs(device: Device) -> Result<()> {
            test_rig::every_variant_runs(&device, &[$((stringify!($test), &|| $test(device.clone()))),+]);
            Ok(())
        }

        on_both_devices!(@each $($test,)+ every_variant_runs);
    };
    (@each $($test:ident),+) => {$(
        mod $test {
            #[test]
            fn cpu() -> super::Result<()> {
                super::$test(super::Device::cpu()?)
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() -> super::Result<()> {
                super::$test(super::Device::cuda(0)?)
            }
        }
    )+};
}

on_both_devices!(
    adds,
    normalises_rows,
    normalises_halves,
    multiplies,
    multiplies_by_bytes,
    attends,
    attends_in_pages,
    differentiates
);

fn adds(device: Device) -> Result<()> {
    let a = device.tensor(&[3], &[1.0, 2.0, 3.0])?;
    let b = device.tensor(&[3], &[10.0, 20.0, 30.0])?;
    let mut sum = device.zeros(&[3])?;
    add(&device, &mut sum, &a, &b)?;
    assert_eq!(sum.to_vec()?, [11.0, 22.0, 33.0]);

    let refusal = add(&device, &mut sum, &a, &b.slice(0, 0..2)?).unwrap_err();
    assert_eq!(refusal.to_string(), "add: axis N has length 3 in `sum` but 2 in `b`");
    Ok(())
}

fn plain_softmax(scores: impl Iterator<Item = f64> + Clone) -> impl Iterator<Item = f64> {
    let total: f64 = scores.clone().map(f64::exp).sum();
    scores.map(move |score| score.exp() / total)
}

fn normalises_rows(device: Device) -> Result<()> {
    for columns in [100, 781] {
        let x: Vec<f32> = eighths(5 * columns, 0).into_iter().map(f32::from).collect();
        let mut y = device.zeros(&[5, columns])?;
        softmax(&device, &mut y, &device.tensor(&[5, columns], &x)?)?;
        let expected = x.chunks(columns).flat_map(|row| plain_softmax(row.iter().map(|&x| x.into())));
        for (found, expected) in y.to_vec()?.into_iter().zip(expected) {
            assert!((f64::from(found) / expected - 1.0).abs() < 1e-5, "{found} is not {expected}");
        }
    }
    Ok(())
}

fn normalises_halves(device: Device) -> Result<()> {
    for columns in [100, 781] {
        let (x, mut y) = (eighths(5 * columns, 0), device.zeros(&[5, columns])?);
        softmax(&device, &mut y, &device.tensor(&[5, columns], &x)?)?;
        let expected = x.chunks(columns).flat_map(|row| plain_softmax(row.iter().map(|x| x.to_f64())));
        for (found, expected) in y.to_vec()?.into_iter().zip(expected) {
            // Rounding to `f16` moves a result by half of this at most.
            assert!((found.to_f64() / expected - 1.0).abs() < f16::EPSILON.to_f64(), "{found} is not {expected}");
        }
    }
    Ok(())
}

fn multiplies(device: Device) -> Result<()> {
    let (m, n, k) = (70, 130, 200);
    let (a, b, mut c) = (eighths(m * k, 0), eighths(k * n, 7), device.zeros(&[m, n])?);
    matmul_relu(&device, &mut c, &device.tensor(&[m, k], &a)?, &device.tensor(&[k, n], &b)?)?;
    for (place, found) in c.to_vec()?.into_iter().enumerate() {
        let sum: f32 = (0..k).map(|i| a[place / n * k + i].to_f32() * b[i * n + place % n].to_f32()).sum();
        assert_eq!(found, f16::from_f32(sum.max(0.0)), "at {place}");
    }
    Ok(())
}

fn multiplies_by_bytes(device: Device) -> Result<()> {
    let (m, n, k) = (70, 130, 200);
    // Each row has a size of its own, and the first is zero.
    let sized = |(place, value): (usize, f16)| value * f16::from_f32((place / k) as f32);
    let (x, full) = (eighths(m * k, 0), Vec::from_iter(eighths(n * k, 7).into_iter().enumerate().map(sized)));
    let (mut w, mut scales, mut y) = (device.zeros(&[n, k])?, device.zeros(&[n])?, device.zeros(&[m, n])?);
    quantise(&device, &mut w, &mut scales, &device.tensor(&[n, k], &full)?)?;
    quantised_linear(&device, &mut y, &device.tensor(&[m, k], &x)?, &w, &scales)?;

    let (w, scales) = (w.to_vec()?, scales.to_vec()?);
    for (row, (bytes, full)) in w.chunks(k).zip(full.chunks(k)).enumerate() {
        assert_eq!(bytes.iter().map(|byte| byte.unsigned_abs()).max(), Some(if row == 0 { 0 } else { 127 }));
        let is_nearest =
            |(&byte, full): (&i8, &f16)| (f32::from(byte) * scales[row] - full.to_f32()).abs() <= 0.501 * scales[row];
        assert!(bytes.iter().zip(full).all(is_nearest), "row {row}");
    }
    for (place, found) in y.to_vec()?.into_iter().enumerate() {
        let sum: f32 = (0..k).map(|i| x[place / n * k + i].to_f32() * f32::from(w[place % n * k + i])).sum();
        assert_eq!(found, f16::from_f32(sum * scales[place % n]), "at {place}");
    }
    Ok(())
}

fn attends(device: Device) -> Result<()> {
    let shape @ [heads, length, width] = [2, 150, 40];
    let [q, k, v] = [0, 7, 19].map(|seed| eighths(heads * length * width, seed));
    let (mut out, tensor) = (device.zeros(&shape)?, |values| device.tensor(&shape, values));
    attention(&device, &mut out, &tensor(&q)?, &tensor(&k)?, &tensor(&v)?, 0.25)?;

    let at = |values: &[f16], row: usize, column: usize| values[row * width + column].to_f64();
    for (query, row) in out.to_vec()?.chunks(width).enumerate() {
        let keys = query - query % length..=query;
        let scores = keys.clone().map(|key| (0..width).map(|d| at(&q, query, d) * at(&k, key, d) * 0.25).sum());
        let weights: Vec<f64> = plain_softmax(scores).collect();
        for (d, found) in row.iter().enumerate() {
            let expected: f64 = keys.clone().zip(&weights).map(|(key, weight)| weight * at(&v, key, d)).sum();
            // The weights and the result are each rounded to `f16`, and no value is over 1.
            assert!((found.to_f64() - expected).abs() <= f16::EPSILON.to_f64(), "{found} is not {expected}");
        }
    }
    Ok(())
}

fn attends_in_pages(device: Device) -> Result<()> {
    let [q, k, v] = [(21, 0), (64, 7), (64, 19)].map(|(rows, seed)| eighths(rows * 8, seed));
    let (mut out, tensor) = (device.zeros(&[21, 8])?, |values: &[f16]| device.tensor(&[values.len() / 8, 8], values));
    let (packed, keys, values) = (tensor(&q)?, tensor(&k)?, tensor(&v)?);
    // A prompt of 20 tokens, and one token on top of 5 earlier ones.
    let queries = device.tensor(&[2], &[20, 1])?;
    let cache = device.tensor(&[2, 2], &[3, 0, 2, -1])?;
    let past = device.tensor(&[2], &[0, 5])?;
    packed_attention(&device, &mut out, &packed, &keys, &values, &queries, &cache, &past, 0.25)?;

    let at = |values: &[f16], row: usize, column: usize| values[row * 8 + column].to_f64();
    for (query, row) in out.to_vec()?.chunks(8).enumerate() {
        let slots: Vec<usize> =
            if query < 20 { (48..64).chain(0..16).take(query + 1).collect() } else { (32..38).collect() };
        let scores = slots.iter().map(|&slot| (0..8).map(|d| at(&q, query, d) * at(&k, slot, d) * 0.25).sum());
        for (d, found) in row.iter().enumerate() {
            let expected: f64 =
                plain_softmax(scores.clone()).zip(&slots).map(|(weight, &slot)| weight * at(&v, slot, d)).sum();
            assert!((found.to_f64() - expected).abs() <= f16::EPSILON.to_f64(), "{found} is not {expected}");
        }
    }
    Ok(())
}

fn differentiates(device: Device) -> Result<()> {
    let (m, n, k) = (150, 130, 100);
    let (a, b, dc) = (eighths(m * k, 0), eighths(k * n, 7), eighths(m * n, 19));
    let (mut da, mut db) = (device.zeros(&[m, k])?, device.zeros(&[k, n])?);
    let given = [device.tensor(&[m, n], &dc)?, device.tensor(&[m, k], &a)?, device.tensor(&[k, n], &b)?];
    matmul_relu_backward(&device, &mut da, &mut db, &given[0], &given[1], &given[2])?;

    let [a, b, dc] = [a, b, dc].map(|values| Vec::from_iter(values.into_iter().map(f16::to_f32)));
    let passes = |place: usize| (0..k).map(|i| a[place / n * k + i] * b[i * n + place % n]).sum::<f32>() > 0.0;
    let dproduct = Vec::from_iter((0..m * n).map(|place| if passes(place) { dc[place] } else { 0.0 }));
    for (place, found) in da.to_vec()?.into_iter().enumerate() {
        let sum = (0..n).map(|j| dproduct[place / k * n + j] * b[place % k * n + j]).sum();
        assert_eq!(found, f16::from_f32(sum), "da at {place}");
    }
    for (place, found) in db.to_vec()?.into_iter().enumerate() {
        assert_eq!(
            found,
            (0..m).map(|i| a[i * k + place / n] * dproduct[i * n + place % n]).sum::<f32>(),
            "db at {place}"
        );
    }
    Ok(())
}
