//! The order of launches, captured or not, with a kernel written straight against the launch contract.

use std::{
    panic::{self, AssertUnwindSafe},
    thread,
};

use tile_dsl::{
    ElementType::I32,
    launch::{Access, Argument, Axis, Code, Coverage, Kernel, Launcher, Parameter, Variant},
};
use tile_runtime::{Device, Error, Result, Tensor};

static ROTATE: Kernel = Kernel {
    name: "rotate",
    axes: &[Axis { name: "N", coverage: Coverage::Grid }],
    parameters: &[
        Parameter { name: "y", access: Access::Write, axes: &[0] },
        Parameter { name: "x", access: Access::Read, axes: &[0] },
    ],
    variants: &[Variant { elements: &[Some(I32), Some(I32)], tiles: &[1], few: None, code: Code::Cpu(rotate_block) }],
    repack: None,
};

/// `y[i] = x[i + 1] + 1`, wrapping around, so that each block needs another block of the launch before.
unsafe fn rotate_block(words: &[u64], block: u32) {
    let &[length, y, y_stride, x, x_stride] = words else { panic!("wrong words: {words:?}") };
    let at = |start: u64, stride: u64, index: u64| (start + 4 * stride * (index % length)) as *mut i32;
    // SAFETY: both indices are within the axis.
    unsafe { *at(y, y_stride, block.into()) = (*at(x, x_stride, u64::from(block) + 1)).strict_add(1) };
}

fn rotate(device: &Device, y: &Tensor<i32>, x: &Tensor<i32>) -> Result<()> {
    // SAFETY: `ROTATE` describes `rotate_block`.
    unsafe { device.launch(&ROTATE, &[y, x].map(|tensor| Argument::Tensor(Device::untyped(tensor)))) }
}

#[test]
fn a_graph_runs_its_launches_in_order_and_only_when_replayed() -> Result<()> {
    let device = Device::cpu()?;
    for length in [1, 2, 1009] {
        let start: Vec<i32> = (0..length).collect();
        let (a, b) = (device.tensor(&[start.len()], &start)?, device.zeros(&[start.len()])?);
        let graph =
            device.capture(|| (0..50).try_for_each(|_| rotate(&device, &b, &a).and(rotate(&device, &a, &b))))?;
        drop(b);
        assert_eq!(a.to_vec()?, start);
        graph.replay()?;
        graph.time()?;
        assert_eq!(a.to_vec()?, start.iter().map(|i| (i + 200) % length + 200).collect::<Vec<_>>());
    }
    assert_eq!(device.allocated_bytes(), 0);
    Ok(())
}

#[test]
fn a_capture_refuses_what_it_cannot_record() -> Result<()> {
    let device = Device::cpu()?;
    let mut tensor = device.zeros::<i32>(&[1])?;
    let empty = device.capture(|| Ok::<_, Error>(()))?;
    device.capture(|| {
        let (read, write) = (tensor.to_vec().map(drop), tensor.write(&[1]));
        let nested = device.capture(|| Ok(())).map(drop);
        for result in [read, write, nested, device.synchronize(), empty.replay(), empty.time().map(drop)] {
            assert!(matches!(result, Err(Error::Capturing { .. })), "{result:?}");
        }
        Ok::<_, Error>(())
    })?;
    empty.replay()
}

#[test]
fn the_device_outlives_errors_and_panics() -> Result<()> {
    let device = Device::cpu()?;
    let (y, x) = (device.zeros(&[2])?, device.tensor(&[2], &[5, 7])?);
    assert!(matches!(device.capture(|| rotate(&device, &y, &y)), Err(Error::Aliased { .. })));
    assert!(panic::catch_unwind(AssertUnwindSafe(|| device.capture::<Error>(|| panic!("in a capture")))).is_err());
    let overflowing = device.tensor(&[2], &[i32::MAX, 0])?;
    assert!(panic::catch_unwind(AssertUnwindSafe(|| rotate(&device, &y, &overflowing))).is_err());

    rotate(&device, &y, &x)?;
    assert_eq!(y.to_vec()?, [8, 6]);
    Ok(())
}

#[test]
fn a_capture_leaves_other_threads_alone() -> Result<()> {
    let device = Device::cpu()?;
    let (mut y, x) = (device.zeros(&[2])?, device.tensor(&[2], &[5, 7])?);
    let graph = device.capture(|| {
        let seen = thread::scope(|scope| scope.spawn(|| rotate(&device, &y, &x).and(y.to_vec())).join().unwrap())?;
        assert_eq!(seen, [8, 6]);
        Ok::<_, Error>(())
    })?;
    y.write(&[0, 0])?;
    graph.replay()?;
    assert_eq!(y.to_vec()?, [0, 0]);
    Ok(())
}
