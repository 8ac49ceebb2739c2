//! Making a 2:4 sparse tensor.

use tile_dsl::f16;
use tile_runtime::{Error, Result};

use super::rig::Rig;

/// Three rows of zeros, but for `value` in these columns of the second and the third.
fn with(value: f16, width: usize, columns: &[usize]) -> Vec<f16> {
    (0..3 * width).map(|i| if i >= width && columns.contains(&(i % width)) { value } else { f16::ZERO }).collect()
}

pub fn packing_refuses_three_in_a_four(rig: &mut Rig) -> Result<()> {
    let refused_at = |value, columns: &[usize]| match rig.device.sparse([3, 139], &with(value, 139, columns)) {
        Err(Error::NotSparse { row, column, .. }) => Ok(Some([row, column])),
        other => other.map(|_| None),
    };
    assert_eq!(refused_at(f16::ONE, &[0, 1, 2, 3])?, Some([1, 0]));
    assert_eq!(refused_at(f16::NAN, &[4, 6, 7, 8, 9, 10])?, Some([1, 4]));
    assert_eq!(refused_at(f16::MIN_POSITIVE_SUBNORMAL, &[136, 137, 138])?, Some([1, 136]));
    // Only aligned fours count, none runs on into the next row, and a negative zero is a zero.
    assert_eq!(refused_at(f16::ONE, &[2, 3, 4, 5])?, None);
    assert_eq!(refused_at(f16::ONE, &[0, 1, 137, 138])?, None);
    assert_eq!(refused_at(f16::NEG_ZERO, &[0, 1, 2, 3])?, None);
    Ok(())
}

pub fn packing_checks_shapes(rig: &mut Rig) -> Result<()> {
    let short = rig.device.sparse([3, 8], &[f16::ZERO; 23]);
    assert!(matches!(short, Err(Error::ValueCount { count: 23, .. })), "{short:?}");
    assert!(rig.device.sparse::<f16>([usize::MAX, usize::MAX], &[]).is_err());

    let matrix = rig.device.sparse([3, 9], &[f16::ZERO; 27])?;
    assert_eq!(matrix.shape(), [3, 9]);
    assert_eq!(matrix.rows(1..3)?.shape(), [2, 9]);
    assert!(matches!(matrix.rows(1..4), Err(Error::OutOfRange { .. })));
    Ok(())
}
