//! On the CPU a kernel is ordinary Rust: it can format its tiles, and its panics reach the caller.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tile_dsl::{In, Out, kernel};
use tile_runtime::{Device, Result};

#[kernel(cpu(Row = 2, C = 3))]
fn complain(y: Out<f32, (Row, C)>, x: In<f32, (Row, C)>, loudly: bool) {
    let x = x.load();
    assert!(!loudly, "{x:.1?}");
    y.store(x.print("x"));
}

#[test]
fn a_panic_shows_its_tile_and_leaves_the_device_working() -> Result<()> {
    let device = Device::cpu()?;
    let (x, mut y) = (device.tensor(&[2, 2], &[1.0, 2.0, 3.0, 4.5])?, device.zeros(&[2, 2])?);
    let panic = catch_unwind(AssertUnwindSafe(|| complain(&device, &mut y, &x, true))).expect_err("it asserts");
    let message = panic.downcast_ref::<String>().map(String::as_str);
    assert!(message.is_some_and(|message| message.contains("4.5")), "{message:?}");
    complain(&device, &mut y, &x, false)?;
    assert_eq!(y.to_vec()?, x.to_vec()?);
    Ok(())
}
