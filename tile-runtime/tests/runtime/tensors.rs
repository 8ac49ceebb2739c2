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
    assert_eq!(tensor.slice(1, 6..6)?.to_vec()?, []);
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
    let message = |view: Result<Tensor<i32>>| view.unwrap_err().to_string();
    assert_eq!(message(tensor.slice(2, 0..1)), "a tensor of shape [2, 6] has no axis 2");
    assert_eq!(message(tensor.slice(1, 2..7)), "2..7 is not within axis 1 of shape [2, 6]");
    assert_eq!(message(tensor.select(0, 2)), "2..3 is not within axis 0 of shape [2, 6]");
    assert_eq!(message(tensor.split(1, [4, 2])), "axis 1 of shape [2, 6] does not split into [4, 2]");
    assert_eq!(message(tensor.permute(&[1, 1])), "[1, 1] does not name each axis of shape [2, 6] once");
    assert_eq!(message(counting(&device, &[1; 5])?.split(0, [1, 1])), "a tensor has 1 to 5 axes, not 6");
    assert!(matches!(tensor.split(1, [usize::MAX / 2 + 4, 2]), Err(Error::Split { .. })));
    assert!(matches!(tensor.select(0, usize::MAX), Err(Error::OutOfRange { .. })));
    assert_eq!(tensor.write(&[0; 11]).unwrap_err().to_string(), "11 values do not make a tensor of shape [2, 6]");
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
    assert_eq!(device.zeros::<f32>(&[usize::MAX, usize::MAX, 0])?.to_vec()?, []);
    Ok(())
}

#[test]
fn memory_is_counted_until_its_last_view_is_dropped() -> Result<()> {
    let device = Device::cpu()?;
    let row = device.zeros::<f32>(&[3, 5])?.select(0, 2)?;
    assert_eq!((device.allocated_bytes(), row.to_vec()?), (3 * 32, vec![0.0; 5]));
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
