//! Allocation, views and copies.

use tile_runtime::{Device, Error, Result, Tensor};

fn counting(device: &Device, shape: &[usize]) -> Result<Tensor<i32>> {
    device.tensor(shape, &(0..).take(shape.iter().product()).collect::<Vec<_>>())
}

#[test]
fn views_read_in_row_major_order() -> Result<()> {
    let tensor = counting(&Device::cpu()?, &[2, 6])?;
    assert_eq!(tensor.slice(1, 1..3)?.to_vec()?, [1, 2, 7, 8]);
    assert_eq!(tensor.select(1, 4)?.to_vec()?, [4, 10]);
    assert_eq!(tensor.select(0, 1)?.select(0, 2)?.to_vec()?, [8]);
    assert_eq!(tensor.slice(1, 6..6)?.to_vec()?.len(), 0);
    let heads = tensor.split(1, [3, 2])?.permute(&[1, 0, 2])?;
    assert_eq!(heads.shape(), [3, 2, 2]);
    assert_eq!(heads.to_vec()?, [0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11]);
    Ok(())
}

#[test]
fn a_write_changes_only_its_view() -> Result<()> {
    let tensor = counting(&Device::cpu()?, &[3, 3])?;
    tensor.slice(0, 1..3)?.slice(1, 0..2)?.permute(&[1, 0])?.write(&[-1, -2, -3, -4])?;
    assert_eq!(tensor.to_vec()?, [0, 1, 2, -1, -3, 5, -2, -4, 8]);
    Ok(())
}

#[test]
fn bad_views_are_refused() -> Result<()> {
    let device = Device::cpu()?;
    let mut tensor = counting(&device, &[2, 6])?;
    assert!(matches!(tensor.slice(2, 0..1), Err(Error::NoSuchAxis { axis: 2, .. })));
    assert!(matches!(tensor.slice(1, 2..7), Err(Error::OutOfRange { axis: 1, .. })));
    assert!(matches!(tensor.select(0, 2), Err(Error::OutOfRange { axis: 0, .. })));
    assert!(matches!(tensor.split(1, [4, 2]), Err(Error::Split { axis: 1, lengths: [4, 2], .. })));
    assert!(matches!(tensor.permute(&[1, 1]), Err(Error::Permutation { .. })));
    assert!(matches!(tensor.split(1, [usize::MAX / 2 + 4, 2]), Err(Error::Split { .. })));
    assert!(matches!(tensor.select(0, usize::MAX), Err(Error::OutOfRange { .. })));
    assert!(matches!(tensor.write(&[0; 11]), Err(Error::ValueCount { count: 11, .. })));
    Ok(())
}

#[test]
fn impossible_sizes_are_errors() -> Result<()> {
    let device = Device::cpu()?;
    assert!(matches!(device.zeros::<f32>(&[]), Err(Error::Rank { rank: 0, .. })));
    for shape in [[1, usize::MAX], [1 << 40, 1 << 40], [1 << 31, 1 << 30]] {
        assert!(matches!(device.zeros::<f32>(&shape), Err(Error::TooLarge { shape: named, .. }) if named == shape));
    }
    assert!(matches!(device.zeros::<f32>(&[1 << 58]), Err(Error::OutOfMemory { .. })));
    assert_eq!(device.zeros::<f32>(&[usize::MAX, usize::MAX, 0])?.to_vec()?.len(), 0);
    Ok(())
}

#[test]
fn memory_is_counted_until_its_last_view_is_dropped() -> Result<()> {
    let device = Device::cpu()?;
    let row = device.zeros::<f32>(&[3, 5])?.select(0, 2)?;
    assert_eq!(row.to_vec()?, [0.0; 5]);
    assert!(device.allocated_bytes() >= 3 * 5 * size_of::<f32>());
    drop(row);
    assert_eq!(device.allocated_bytes(), 0);
    Ok(())
}

#[test]
fn a_missing_gpu_is_an_error() {
    let error = Device::cuda(usize::MAX).unwrap_err();
    let expected = matches!(
        error,
        Error::NoDriver { .. }
            | Error::OldDriver { .. }
            | Error::NoSuchGpu { .. }
            | Error::Driver { call: "cuInit", .. }
    );
    assert!(expected, "{error}");
}
