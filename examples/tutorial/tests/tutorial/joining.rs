//! A kernel inside a program that uses `cust`.

use std::{error::Error, ptr};

use cust::{memory::AsyncCopyDestination, prelude::*};
use tile_runtime::Device;
use tutorial::add;

const LENGTH: usize = 1 << 22;

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_runs_between_the_work_of_another_library() -> Result<(), Box<dyn Error>> {
    cust::init(CudaFlags::empty())?;
    let _context = Context::new(cust::device::Device::get_device(0)?)?;
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    let values: Vec<f32> = (0..LENGTH).map(|index| index as f32).collect();
    let source = DeviceBuffer::from_slice(&values)?;
    let [mut input, output, mut result] = [(); 3].map(|()| DeviceBuffer::from_slice(&vec![0.0f32; LENGTH]).unwrap());
    cust::context::CurrentContext::synchronize()?;

    // SAFETY: the stream and the buffers outlive the device, and all work on them goes through the stream.
    let device = unsafe { Device::from_raw_stream(0, stream.as_inner().cast())? };
    let x = unsafe { device.tensor_from_raw(input.as_device_ptr().as_raw(), &[LENGTH], &[1])? };
    let mut y = unsafe { device.tensor_from_raw(output.as_device_ptr().as_raw(), &[LENGTH], &[1])? };

    // SAFETY: the buffers are left alone until the stream has drained.
    unsafe { input.async_copy_from(&source, &stream)? };
    add(&device, &mut y, &x, &x)?;
    // SAFETY: as above.
    unsafe { result.async_copy_from(&output, &stream)? };
    stream.synchronize()?;
    assert!(result.as_host_vec()?.into_iter().eq(values.iter().map(|value| 2.0 * value)));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_default_stream_takes_graphs_and_unaligned_memory() -> Result<(), Box<dyn Error>> {
    // SAFETY: the default stream lives as long as the context.
    let device = unsafe { Device::from_raw_stream(0, ptr::null_mut())? };
    let buffer = DeviceBuffer::from_slice(&[-1.0f32; 8])?;
    // SAFETY: the buffer outlives the graph and the tensor, and `cust` copies on the default stream.
    let mut y = unsafe { device.tensor_from_raw(buffer.as_device_ptr().as_raw() + 4, &[5], &[1])? };
    let x = device.tensor(&[5], &[1.0, 2.0, 3.0, 4.0, 5.0])?;
    device.capture(|| add(&device, &mut y, &x, &x))?.replay()?;
    assert_eq!(buffer.as_host_vec()?, [-1.0, 2.0, 4.0, 6.0, 8.0, 10.0, -1.0, -1.0]);
    Ok(())
}
