//! The order of launches, captured or not.

use std::{
    panic::{self, AssertUnwindSafe},
    thread,
};

use tile_dsl::{In, Out, kernel};
use tile_runtime::{Device, Error, Result, Tensor};

#[kernel(cpu(N = 1))]
fn add_one(y: Out<i32, N>, x: In<i32, N>) {
    y.store(x.load().map(|x| x.strict_add(1)));
}

fn increment(device: &Device, y: &Tensor<i32>, x: &Tensor<i32>) -> Result<()> {
    add_one(device, &mut y.clone(), x)
}

#[test]
fn a_graph_runs_its_launches_in_order_and_only_when_replayed() -> Result<()> {
    let device = Device::cpu()?;
    for length in [1, 2, 1009] {
        let start: Vec<i32> = (0..length).collect();
        let (a, b) = (device.tensor(&[start.len()], &start)?, device.zeros(&[start.len()])?);
        let graph =
            device.capture(|| (0..50).try_for_each(|_| increment(&device, &b, &a).and(increment(&device, &a, &b))))?;
        drop(b);
        assert_eq!(a.to_vec()?, start);
        graph.replay()?;
        graph.time()?;
        assert_eq!(a.to_vec()?, start.iter().map(|i| i + 200).collect::<Vec<_>>());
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
    assert!(matches!(device.capture(|| increment(&device, &y, &y)), Err(Error::Aliased { .. })));
    assert!(panic::catch_unwind(AssertUnwindSafe(|| device.capture::<Error>(|| panic!("in a capture")))).is_err());
    let overflowing = device.tensor(&[2], &[i32::MAX, 0])?;
    assert!(panic::catch_unwind(AssertUnwindSafe(|| increment(&device, &y, &overflowing))).is_err());

    increment(&device, &y, &x)?;
    assert_eq!(y.to_vec()?, [6, 8]);
    Ok(())
}

#[test]
fn a_capture_leaves_other_threads_alone() -> Result<()> {
    let device = Device::cpu()?;
    let (mut y, x) = (device.zeros(&[2])?, device.tensor(&[2], &[5, 7])?);
    let graph = device.capture(|| {
        let seen = thread::scope(|scope| scope.spawn(|| increment(&device, &y, &x).and(y.to_vec())).join().unwrap())?;
        assert_eq!(seen, [6, 8]);
        Ok::<_, Error>(())
    })?;
    y.write(&[0, 0])?;
    graph.replay()?;
    assert_eq!(y.to_vec()?, [0, 0]);
    Ok(())
}
