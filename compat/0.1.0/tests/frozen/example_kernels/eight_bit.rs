//! The 8-bit types in memory, against their definitions and not the conversions of `tile_dsl`.

use crate::test_rig::{Bound, Number, Placement, dot};
use compat_0_1_0::examples::operations::{add_to, convert, look_up, narrow_dots, rounded_product};
use tile_dsl::{Float, bf16, e4m3};
use tile_runtime::Result;

use super::rig::{CASES, Rig, place};

pub trait EightBit: Number + Float {
    /// What a store of NaN leaves.
    const STORED_NAN: f64;

    fn with_bits(bits: u8) -> Self;
    fn meaning(bits: u8) -> f64;

    /// The numbers that it holds, with their bits.
    fn numbers() -> impl Iterator<Item = (f64, u8)> {
        (0..=u8::MAX).map(|bits| (Self::meaning(bits), bits)).filter(|(number, _)| !number.is_nan())
    }

    /// The nearest number, or of two, the one with even bits.
    fn nearest(value: f64) -> f64 {
        let rank = |&(number, bits): &(f64, u8)| ((number - value.clamp(-1e3, 1e3)).abs().to_bits(), bits % 2);
        Self::numbers().min_by_key(rank).filter(|_| !value.is_nan()).map_or(Self::STORED_NAN, |(number, _)| number)
    }
}

impl EightBit for i8 {
    const STORED_NAN: f64 = 0.0;

    fn with_bits(bits: u8) -> Self {
        bits.cast_signed()
    }

    fn meaning(bits: u8) -> f64 {
        bits.cast_signed().into()
    }
}

impl EightBit for e4m3 {
    const STORED_NAN: f64 = f64::NAN;

    fn with_bits(bits: u8) -> Self {
        Self::from_bits(bits)
    }

    fn meaning(bits: u8) -> f64 {
        let magnitude = match (bits >> 3 & 15, bits & 7) {
            (15, 7) => f64::NAN,
            (0, eighths) => f64::from(eighths) / 8.0 * 2f64.powi(-6),
            (exponent, eighths) => (1.0 + f64::from(eighths) / 8.0) * 2f64.powi(i32::from(exponent) - 7),
        };
        if bits < 128 { magnitude } else { -magnitude }
    }
}

pub fn loads_every_pattern<T: EightBit>(rig: &mut Rig) -> Result<()> {
    // Each row starts one pattern later, so that each pattern comes at each byte of 16.
    let (shape, bits) = ([16, 256], |i: usize| (i / 256 + i) as u8);
    for placement in Placement::ALL {
        println!("{placement:?}");
        rig.placement = placement;
        let (mut x, mut y) = (rig.output::<T>(&shape)?, rig.output::<f32>(&shape)?);
        x.tensor.write(&Vec::from_iter((0..x.values.len()).map(|i| T::with_bits(bits(i)))))?;
        convert(&rig.device, &mut y.tensor, &x.tensor)?;
        y.equals(|i| T::meaning(bits(i)))?;
    }
    Ok(())
}

/// Each number, each tie and its neighbours in `f32`, and what lies beyond the range.
pub fn stores_the_nearest<T: EightBit>(rig: &mut Rig) -> Result<()> {
    let mut numbers = Vec::from_iter(T::numbers().map(|(number, _)| number as f32));
    numbers.sort_by(f32::total_cmp);
    let ties = numbers.windows(2).map(|pair| pair[0].midpoint(pair[1]));
    let extremes =
        [1e-40, 1e-30, 127.5, 128.5, 256.0, 464.0, 465.0, 480.0, 65_536.0, 3e9, f32::MAX, f32::INFINITY, f32::NAN];
    let values = ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]).chain(numbers.iter().copied());
    let values = Vec::from_iter(values.chain(extremes.into_iter().flat_map(|x| [x, -x])).map(f64::from));
    for placement in Placement::ALL {
        rig.placement = placement;
        let (x, mut y) = (rig.array::<f32>(&[values.len()], &values)?, rig.output::<T>(&[values.len()])?);
        convert(&rig.device, &mut y.tensor, &x.tensor)?;
        let case = format!("stores to {} {placement:?}", T::TYPE);
        y.check(&case, |_| values.iter().map(|&value| Bound::exact(T::nearest(value))).collect())?;
    }
    Ok(())
}

/// Many of the sums saturate.
pub fn accumulates<T: EightBit>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape = rig.case([7, 300]);
        let (x, mut y) = (rig.whole::<T>(&shape, -300..=300)?, rig.whole::<T>(&shape, -300..=300)?);
        add_to(&rig.device, &mut y.tensor, &x.tensor)?;
        y.equals(|i| y.values[i] + x.values[i])?;
    }
    Ok(())
}

pub fn looks_up<T: EightBit>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, columns, entries] = rig.case([10, 120, 300]);
        let (table, indices) = (rig.whole::<T>(&[entries], -128..=127)?, rig.indices(&[rows, columns], entries)?);
        let mut y = rig.output(&[rows, columns])?;
        look_up(&rig.device, &mut y.tensor, &table.tensor, &indices.tensor)?;
        y.equals(|i| place(indices.values[i], entries).map_or(0.0, |entry| table.values[entry]))?;
    }
    Ok(())
}

pub fn takes_a_product<T: EightBit>(rig: &mut Rig) -> Result<()> {
    for add in [false, true].repeat(CASES / 2) {
        // What is added may be rounded first, so it is a number that both types hold.
        let (reach, depth) = if add { (1, 16) } else { (5, 200) };
        let [m, n, k] = rig.aligned_case([150, 300, depth]);
        let (x, w) = (rig.whole(&[m, k], -reach..=reach)?, rig.whole(&[n, k], -reach..=reach)?);
        let mut y = rig.whole::<T>(&[m, n], -128..=127)?;
        println!("adding: {add}");
        rounded_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, add)?;
        y.equals(|i| dot(x.row(i / n), w.row(i % n)).0 + if add { y.values[i] } else { 0.0 })?;
    }
    Ok(())
}

/// Most of the vector needs more bits than `bf16` has, and every sum is exact in `f32`.
pub fn takes_a_vector<T: EightBit>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [n, k] = rig.case([40, 320]);
        let (w, v) = (rig.whole::<T>(&[n, k], -16..=16)?, rig.whole::<T>(&[n, k], -16..=16)?);
        let (x, mut y, mut z) = (rig.whole::<f32>(&[k], -1000..=1000)?, rig.output(&[n])?, rig.output(&[n])?);
        narrow_dots(&rig.device, &mut y.tensor, &mut z.tensor, &x.tensor, &w.tensor, &v.tensor)?;
        let rounded = Vec::from_iter(x.values.iter().map(|&value| bf16::from_f64(value).to_f64()));
        y.equals(|i| dot(w.row(i), &rounded).0)?;
        z.equals(|i| dot(v.row(i), &rounded).0)?;
    }
    Ok(())
}
