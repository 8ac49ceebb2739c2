//! Packed matrices: making them, and each operation that takes one.

use example_kernels::operations::{packed_by_dense, packed_dot, widen, widen_transposed};
use example_kernels::packed_matmul;
use rand::Rng;
use test_rig::{CODINGS, Number, Operand, decode, dot, sum_error};
use tile_dsl::{Coding, Float, Packed, Storage, f16};
use tile_runtime::{Error, Result, Tensor};

use crate::rig::{CASES, Rig};

/// Enough for each coding to be drawn.
const FORMATS: usize = 3 * CASES;

fn widened<W: Storage>(rig: &Rig, w: &Tensor<W>) -> Result<Vec<f32>> {
    let mut y = rig.device.zeros(w.shape())?;
    widen(&rig.device, &mut y, w)?;
    y.to_vec()
}

/// Each product with a row of the identity shows one column as the tensor cores got it.
pub fn scales_and_products_are_rounded_once<T: Number + Float>(rig: &mut Rig) -> Result<()>
where
    Packed<T>: Storage,
{
    let (rows, columns, round) = (20, 256, |number: f32| T::narrow(number).widen());
    for ((coding, group), count) in CODINGS.into_iter().flat_map(|format| [(format, 16), (format, columns)]) {
        let codes = Vec::from_iter((0..rows * columns).map(|at| (at * 37 % (1 << coding.bits())) as u8));
        let codes =
            Vec::from_iter(codes.iter().map(|&it| if coding == Coding::Fp8 && it % 128 == 127 { 0 } else { it }));
        let mut number = |at: usize| match (coding, at % 2) {
            (Coding::Int4Zero, 1) => rig.random.random_range(0..=16) as f32,
            _ => rig.random.random_range(-1.0..1.0),
        };
        let numbers = Vec::from_iter((0..rows * columns / group * coding.numbers()).map(&mut number));
        let mut w = rig.device.packed::<T>(coding, group, [rows, columns])?;
        w.write_codes(&codes, &numbers)?;

        let numbers = Vec::from_iter(numbers.into_iter().map(round));
        let value = |at: usize| decode(coding, codes[at], &numbers[at / group * coding.numbers()..]);
        let identity = Vec::from_iter((0..count * columns).map(|at| f64::from(at / columns == at % columns)));
        let (x, mut y) = (rig.input::<T>(&[count, columns], &identity)?, rig.output::<f32>(&[rows, count])?);
        packed_by_dense(&rig.device, &mut y.tensor, &w, &x.tensor)?;
        let value = |at: usize| value(at / count * columns + at % count);
        y.close_to(|at| (value(at), T::UNIT * value(at).abs() + T::FLOOR))?;
    }
    Ok(())
}

pub fn loads_widen<T: Number + Float>(rig: &mut Rig) -> Result<()>
where
    Packed<T>: Operand,
{
    for _ in 0..FORMATS {
        let [n, k] = rig.case([9, 700]);
        let (w, mut y) = (rig.matrix::<Packed<T>>([n, k], &[1.0])?, rig.output::<f32>(&[n, k])?);
        widen(&rig.device, &mut y.tensor, &w.tensor)?;
        y.equals(|at| w.row(at / k)[at % k])?;
    }
    Ok(())
}

pub fn transposed_loads_widen(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [n, k] = rig.case([20, 300]);
        let (w, mut y) = (rig.matrix::<Packed<f16>>([n, k], &[1.0])?, rig.output::<f32>(&[k, n])?);
        widen_transposed(&rig.device, &mut y.tensor, &w.tensor)?;
        y.equals(|at| w.row(at % n)[at / n])?;
    }
    Ok(())
}

fn product(a: &[f64], b: &[f64]) -> (f64, f64) {
    let (sum, magnitude) = dot(a, b);
    (sum, sum_error(a.len()) * magnitude)
}

pub fn dots_and_products<T: Number + Float>(rig: &mut Rig) -> Result<()>
where
    Packed<T>: Operand,
{
    for case in 0..FORMATS {
        let [m, n, k] = rig.case(if case % 4 == 0 { [3, 9, 9000] } else { [60, 140, 700] });
        let (w, x) = (rig.matrix::<Packed<T>>([n, k], &[1.0])?, rig.operand::<T>(&[m, k], -9..=9)?);
        let (vector, mut column, mut y) =
            (rig.input::<f32>(&[k], x.row(0))?, rig.output::<f32>(&[n])?, rig.output::<f32>(&[n, m])?);
        packed_dot(&rig.device, &mut column.tensor, &w.tensor, &vector.tensor)?;
        column.close_to(|row| product(w.row(row), x.row(0)))?;
        packed_by_dense(&rig.device, &mut y.tensor, &w.tensor, &x.tensor)?;
        y.close_to(|at| product(w.row(at / m), x.row(at % m)))?;
    }
    Ok(())
}

pub fn packed_matmul_of_any_size(rig: &mut Rig) -> Result<()> {
    for _ in 0..FORMATS {
        let [m, n, k] = rig.case([270, 270, 400]);
        let (w, x) = (rig.matrix::<Packed<f16>>([n, k], &[1.0])?, rig.operand::<f16>(&[m, k], -9..=9)?);
        let mut y = rig.output::<f32>(&[m, n])?;
        packed_matmul(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.close_to(|at| product(x.row(at / n), w.row(at % n)))?;
    }
    Ok(())
}

/// Even steps over a group's range would leave errors of a step over the root of 12.
pub fn rounding_is_as_near_as_even_steps(rig: &mut Rig) -> Result<()> {
    let values = Vec::from_iter((0..7 * 1000).map(|_| rig.random.random_range(-1.0..1.0f32)));
    for (coding, group) in CODINGS {
        let mut w = rig.device.packed::<f16>(coding, group, [7, 1000])?;
        w.write_rounded(&values)?;
        let squares = widened(rig, &w)?.into_iter().zip(&values).map(|(got, value)| (got - value).powi(2));
        let error = (squares.sum::<f32>() / values.len() as f32).sqrt();
        let step = if coding == Coding::Fp8 { 1.0 / 16.0 } else { 2.0 / ((1 << coding.bits()) - 1) as f32 };
        assert!(error < step / 12f32.sqrt(), "{coding:?} is off by {error}, with steps of {step}");
    }
    Ok(())
}

pub fn rounding_keeps_zeros_and_damage(rig: &mut Rig) -> Result<()> {
    for ((coding, group), damage) in CODINGS.into_iter().flat_map(|it| [(it, f32::NAN), (it, f32::INFINITY)]) {
        let (mut w, mut values) = (rig.device.packed::<f16>(coding, group, [1, 64])?, [0.0; 64]);
        assert_eq!(widened(rig, &w)?, values);
        values[63] = damage;
        w.write_rounded(&values)?;
        let got = widened(rig, &w)?;
        assert!(got[..32] == [0.0; 32] && got[63].is_nan(), "{coding:?} gives {got:?}");
    }
    Ok(())
}

pub fn packed_shapes_are_checked(rig: &mut Rig) -> Result<()> {
    for (coding, group) in [(Coding::Int4, 16), (Coding::Int4, 0), (Coding::Int8, 96), (Coding::Int6, 32)] {
        assert!(matches!(rig.device.packed::<f16>(coding, group, [1, 96]), Err(Error::Group { .. })));
    }
    assert!(rig.device.packed::<f16>(Coding::Int4, 32, [usize::MAX; 2]).is_err());
    let device = test_rig::reopen(&rig.device)?;
    let mut w = device.packed::<f16>(Coding::Int4Zero, 128, [48, 1024])?;
    assert_eq!(device.allocated_bytes(), 48 * (1024 / 2 + 8 * 4));
    assert_eq!(w.split_rows([2, 24])?.rows(8..24)?.shape(), [2, 16, 1024]);
    assert!(matches!(w.rows(8..56), Err(Error::OutOfRange { .. })));
    for cut in [w.rows(4..48), w.rows(0..4), w.split_rows([12, 4])] {
        assert!(matches!(cut, Err(Error::Strip { row: 4, .. })));
    }
    assert!(matches!(w.write_rounded(&[0.0; 5]), Err(Error::ValueCount { count: 5, .. })));
    assert!(matches!(w.write_codes(&[0; 48 * 1024], &[0.0; 48]), Err(Error::ValueCount { count: 48, .. })));
    Ok(())
}
