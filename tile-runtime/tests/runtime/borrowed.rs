//! Tensors over memory that the runtime does not own.

use tile_dsl::{In, Out, kernel};
use tile_runtime::{Device, Error, Result, Tensor};

#[kernel(cpu(Row = 2, C = 4))]
fn double(y: Out<f32, (Row, C)>, x: In<f32, (Row, C)>) {
    y.store(x.load() * 2.0);
}

#[test]
fn a_kernel_writes_borrowed_memory_and_nothing_around_it() -> Result<()> {
    let (device, mut memory) = (Device::cpu()?, vec![-1.0f32; 8]);
    let address = memory.as_mut_ptr().expose_provenance() as u64;
    // SAFETY: the vector outlives the tensor, and is left alone meanwhile.
    let mut y = unsafe { device.tensor_from_raw(address + 4, &[2, 2], &[1, 3])? };
    double(&device, &mut y, &device.tensor(&[2, 2], &[1.0, 2.0, 3.0, 4.0])?)?;
    assert_eq!((y.to_vec()?, device.allocated_bytes()), (vec![2.0, 4.0, 6.0, 8.0], 0));
    drop(y);
    assert_eq!(memory, [-1.0, 2.0, 6.0, -1.0, 4.0, 8.0, -1.0, -1.0]);
    Ok(())
}

#[test]
fn overlaps_and_bad_descriptions_are_refused() -> Result<()> {
    let (device, mut memory) = (Device::cpu()?, vec![0.0f32; 16]);
    let address = memory.as_mut_ptr().expose_provenance() as u64;
    // SAFETY: what is accepted lies within the vector, which outlives it.
    let borrow = |byte, shape: &[usize], strides: &[usize]| -> Result<Tensor<f32>> {
        unsafe { device.tensor_from_raw(address + byte, shape, strides) }
    };

    let mut y = borrow(0, &[8], &[1])?;
    double(&device, &mut y, &borrow(32, &[8], &[1])?)?;
    let aliased = double(&device, &mut y, &borrow(28, &[8], &[1])?);
    assert_eq!(aliased.unwrap_err().to_string(), "double: the output `y` may share memory with `x`");

    double(&device, &mut borrow(0, &[2, 3], &[8, 1])?, &borrow(12, &[2, 3], &[8, 1])?)?;
    let interleaved = double(&device, &mut borrow(0, &[2, 3], &[8, 1])?, &borrow(8, &[2, 3], &[8, 1])?);
    assert!(matches!(interleaved, Err(Error::Aliased { .. })));

    for strides in [&[3, 1][..], &[0, 1], &[1, 1], &[4]] {
        let refusal = format!("strides {strides:?} do not give each element of shape [2, 4] a place of its own");
        assert_eq!(borrow(0, &[2, 4], strides).unwrap_err().to_string(), refusal);
    }
    assert!(matches!(borrow(2, &[1], &[1]), Err(Error::Address { .. })));
    assert!(matches!(borrow(0, &[2], &[usize::MAX]), Err(Error::TooLarge { .. })));
    assert!(matches!(borrow(0, &[], &[]), Err(Error::Rank { rank: 0, .. })));
    Ok(())
}

#[test]
fn a_program_may_call_cust_before_it_opens_a_device() {
    let started = cust::init(cust::CudaFlags::empty()).is_ok();
    assert_eq!(cust::device::Device::num_devices().is_ok(), started);
}
