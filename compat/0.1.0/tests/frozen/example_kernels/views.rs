//! Loads and stores through any view, and bounds that come from a tensor.

use crate::test_rig::{Number, Placement};
use compat_0_1_0::examples::operations::{add_transposed, convert, count_up, ragged_sums};
use tile_dsl::{Float, f16};
use tile_runtime::{Error, Result};

use super::rig::{CASES, Rig};

fn copy<Y: Number + Float, X: Number + Float>(rig: &mut Rig, shape: &[usize]) -> Result<()> {
    let (x, mut y) = (rig.uniform::<X>(shape, -150.0..=150.0)?, rig.output::<Y>(shape)?);
    convert(&rig.device, &mut y.tensor, &x.tensor)?;
    y.equals(|i| x.values[i])
}

pub fn rank_five_views<Y: Number + Float, X: Number + Float>(rig: &mut Rig) -> Result<()> {
    for omitted in (0..5).cycle().take(2 * CASES) {
        let shape = rig.case([2, 3, 2, 5, 400]);
        copy::<Y, X>(rig, &shape[omitted..])?;
    }
    Ok(())
}

pub fn awkward_views<Y: Number + Float, X: Number + Float>(rig: &mut Rig) -> Result<()> {
    let cases: [(&[usize], usize, usize); 4] =
        [(&[5, 470], 0, 512), (&[5, 511], 1, 512), (&[70_000, 1, 1, 1, 3], 0, 8), (&[2, 70_000, 1, 1, 3], 1, 8)];
    for (shape, start, pitch) in cases {
        rig.placement = Placement::Columns { start, pitch };
        copy::<Y, X>(rig, shape)?;
    }
    Ok(())
}

pub fn broadcast_views(rig: &mut Rig) -> Result<()> {
    for axis in (0..3).cycle().take(CASES) {
        let shape = rig.case([3, 5, 400]);
        let (length, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        let x = rig.uniform::<f32>(&[&shape[..axis], &shape[axis + 1..]].concat(), -99.0..=99.0)?;
        let (repeated, mut y) = (x.tensor.broadcast(axis, length)?, rig.output::<f16>(&shape)?);
        let expected = |i: usize| x.values[i / inner / length * inner + i % inner];
        convert(&rig.device, &mut y.tensor, &repeated)?;
        y.equals(expected)?;
        assert!(repeated.to_vec()?.into_iter().enumerate().all(|(i, value)| f64::from(value) == expected(i)));
    }
    let (x, mut y) = (rig.device.zeros::<f32>(&[2, 3])?, rig.device.zeros::<f16>(&[3])?.broadcast(0, 2)?);
    assert!(matches!(convert(&rig.device, &mut y, &x), Err(Error::BroadcastOutput { output: "y", .. })));
    assert!(matches!(y.write(&[Default::default(); 6]), Err(Error::Broadcast { shape, .. }) if shape == [2, 3]));
    assert!(matches!(x.broadcast(3, 1), Err(Error::NoSuchAxis { .. })));
    assert!(matches!(x.broadcast(0, usize::MAX), Err(Error::TooLarge { .. })));
    Ok(())
}

pub fn update_in_place<X: Number + Float>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, columns] = rig.case([150, 200]);
        let (x, mut y) = (rig.whole::<X>(&[columns, rows], -128..=127)?, rig.whole(&[rows, columns], -999..=999)?);
        add_transposed(&rig.device, &mut y.tensor, &x.tensor)?;
        y.equals(|i| y.values[i] + x.row(i % columns)[i / columns])?;
    }
    Ok(())
}

pub fn bounds_from_tensors(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, columns] = rig.case([20, 300]);
        let (lengths, starts) = (rig.indices(&[rows], columns)?, rig.whole(&[rows], -999..=999)?);
        let live = |row: usize| lengths.values[row].clamp(0.0, columns as f64) as usize;

        let (x, mut sums) = (rig.whole(&[rows, columns], 1..=99)?, rig.output(&[rows])?);
        ragged_sums(&rig.device, &mut sums.tensor, &x.tensor, &lengths.tensor)?;
        sums.equals(|row| x.row(row)[..live(row)].iter().sum())?;

        let mut y = rig.whole(&[rows, columns], 5000..=5000)?;
        count_up(&rig.device, &mut y.tensor, &starts.tensor, &lengths.tensor)?;
        y.equals(|i| {
            let (row, column) = (i / columns, i % columns);
            if column < live(row) { starts.values[row] + column as f64 } else { 5000.0 }
        })?;
    }
    Ok(())
}
