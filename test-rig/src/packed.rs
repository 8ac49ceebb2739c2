//! Packed matrices of any format, whose values are exact in their type.

use rand::{Rng, rngs::StdRng, seq::IndexedRandom};
use tile_dsl::{Coding, Float, Packed, Storage, e4m3};
use tile_runtime::{Device, Result, Tensor};

use crate::{Matrix, Number, Operand, Placement};

/// Each coding, with the smallest group that it takes.
pub const CODINGS: [(Coding, usize); 8] = [
    (Coding::Int4, 32),
    (Coding::Int4Zero, 32),
    (Coding::Int4Min, 32),
    (Coding::Int5, 32),
    (Coding::Int5Min, 32),
    (Coding::Int6, 16),
    (Coding::Int8, 32),
    (Coding::Fp8, 32),
];

/// What a code stands for, given its group's numbers.
pub fn decode(coding: Coding, code: u8, numbers: &[f32]) -> f64 {
    let (scale, whole) = (f64::from(numbers[0]), f64::from(code));
    match coding {
        Coding::Int4Zero => scale * (whole - f64::from(numbers[1])),
        Coding::Int4Min | Coding::Int5Min => scale * whole + f64::from(numbers[1]),
        Coding::Fp8 => scale * f64::from(e4m3::from_bits(code).to_f32()),
        _ => scale * (whole - f64::from(1 << (coding.bits() - 1))),
    }
}

/// Its format and its codes are drawn at random, and `values` only say how large those are.
impl<T: Number + Float> Operand for Packed<T>
where
    Self: Storage,
{
    fn matrix(
        device: &Device,
        random: &mut StdRng,
        [rows, columns]: [usize; 2],
        at: Placement,
        values: &[f64],
    ) -> Result<Matrix<Self>> {
        let &(coding, least) = CODINGS.choose(random).expect("there are some");
        let group =
            if coding == Coding::Int6 { least } else { *[32, 32, 64, 128, 512].choose(random).unwrap_or(&least) };
        println!("{coding:?} in groups of {group}");
        let peak = values.iter().fold(0.0, |peak: f64, value| peak.max(value.abs()));
        let exponent = (peak.log2().max(-12.0) as i32 - coding.bits() as i32).max(-12);
        let code = |_| random.random_range(0..1u32 << coding.bits()) as u8;
        let is_nan = |code| coding == Coding::Fp8 && code & 0x7f == 0x7f;
        let codes = Vec::from_iter((0..rows * columns).map(code).map(|code| code - u8::from(is_nan(code))));
        let (groups, each) = (columns.div_ceil(group), coding.numbers());
        let mut numbers = Vec::new();
        for _ in 0..rows * groups {
            let scale = 2f32.powi(exponent - random.random_range(0..3)) * if random.random() { 1.0 } else { -1.0 };
            let zero = random.random_range(0..=16) as f32;
            numbers.extend(&[scale, if coding == Coding::Int4Zero { zero } else { -zero * scale }][..each]);
        }

        let margin = if at == Placement::Alone { 0 } else { 8 * random.random_range(1..=3) };
        let all = margin + rows + if rows.is_multiple_of(8) { margin } else { 0 };
        let count = |each| all * each;
        let mut frame = device.packed::<T>(coding, group, [all, columns])?;
        frame.write_codes(&vec![1; count(columns)], &vec![f32::NAN; count(groups * each)])?;
        let mut tensor = frame.rows(margin..margin + rows)?;
        tensor.write_codes(&codes, &numbers)?;
        let numbers_of = |place: usize| &numbers[(place / columns * groups + place % columns / group) * each..];
        let values = codes.iter().enumerate().map(|(place, &code)| decode(coding, code, numbers_of(place))).collect();
        Ok(Matrix { tensor, values, columns })
    }

    fn stacked(matrix: &Tensor<Self>, lengths: [usize; 2]) -> Result<Tensor<Self>> {
        matrix.split_rows(lengths)
    }
}
