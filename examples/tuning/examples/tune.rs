//! `cargo build --release -p tuning --features tune --example tune` leaves this program. It can be copied to the
//! machine that has the GPU.

use gpu_kernels::Epilogue;
use tile_dsl::bf16;
use tile_runtime::{Device, Result, Tensor, Tuning};
use tuning::{plain_gelu, plain_matmul, plain_softmax};

fn main() -> Result<()> {
    let device = &Device::cuda(0).or_else(|_| Device::cpu())?;
    // Far more than a cache holds.
    let (rows, side) = if device.is_gpu() { (131_072, 4096) } else { (8192, 512) };

    let (mut y, x) = (device.zeros(&[rows, 768])?, matrix(device, rows, 768)?);
    let ours = device.tune(|| gpu_kernels::softmax(device, &mut y, &x))?;
    report("softmax", &device.tune(|| plain_softmax(device, &mut y, &x))?, &ours);
    let ours = device.tune(|| gpu_kernels::gelu(device, &mut y, &x))?;
    report("GELU", &device.tune(|| plain_gelu(device, &mut y, &x))?, &ours);

    let (mut y, x, w) = (device.zeros(&[side, side])?, matrix(device, side, side)?, matrix(device, side, side)?);
    let ours = device.tune(|| gpu_kernels::linear(device, &mut y, &x, &w, None, None, Epilogue::Store))?;
    report("matmul", &device.tune(|| plain_matmul(device, &mut y, &x, &w))?, &ours);
    Ok(())
}

/// Values from -1 to 1 in no short pattern. Zeros would draw less power, and so run faster.
fn matrix(device: &Device, rows: usize, columns: usize) -> Result<Tensor<bf16>> {
    let value = |place: usize| bf16::from_f32((place * place % 65_521) as f32 / 32_760.0 - 1.0);
    device.tensor(&[rows, columns], &Vec::from_iter((0..rows * columns).map(value)))
}

fn report(name: &str, tuning: &Tuning, ours: &Tuning) {
    let speed = ours.times()[0].1.div_duration_f64(tuning.times()[0].1);
    println!("{name}\n{tuning}\nThat is {speed:.2}x the speed of GPT's kernel in its best schedule.\n");
}
