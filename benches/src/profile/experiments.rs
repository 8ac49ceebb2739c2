//! Three of our kernels, each launched once with a technique and once without. Every result is checked.

use anyhow::{Context, Result};
use gpu_kernels::{Epilogue, gelu, linear};
use tile_dsl::bf16;
use tile_runtime::{Device, Tensor};

use super::unswizzled::Unswizzled;
use crate::environment::gpu_for;
use crate::kernels::{Output, Problem};
use crate::work::{KernelWork, Product, Rows};

/// What [`run`] launches, in order.
pub const LAUNCHES: [&str; 7] =
    ["coalesced", "uncoalesced", "swizzled", "unswizzled", "fused", "unfused product", "unfused activation"];

pub fn run() -> Result<()> {
    let gpu = Device::cuda(0)?;
    coalescing(&gpu).context("coalescing")?;
    swizzling(&gpu_for("sm_80")?).context("swizzling")?;
    fusion(&gpu).context("fusion")
}

/// Transposing both views leaves the memory and the result as they are, and changes only the order of the walk.
fn coalescing(gpu: &Device) -> Result<()> {
    let (problem, mut y, output) = set_up(gpu, KernelWork::Gelu(Rows { rows: 8192, columns: 8192 }))?;
    let [x] = &problem.upload(gpu)?;
    output.check(&problem, || gelu(gpu, &mut y, x))?;
    output.check(&problem, || gelu(gpu, &mut y.permute(&[1, 0])?, &x.permute(&[1, 0])?))
}

/// For sm_80, threads work out the swizzle themselves. For Hopper, the copy engine and the tensor cores do.
fn swizzling(gpu: &Device) -> Result<()> {
    let (problem, mut y, output) = set_up(gpu, KernelWork::Linear(Product::cube(4096)))?;
    let [x, w] = &problem.upload::<bf16, _>(gpu)?;
    output.check(&problem, || linear(gpu, &mut y, x, w, None, None, Epilogue::Store))?;
    output.check(&problem, || linear(&Unswizzled(gpu), &mut y, x, w, None, None, Epilogue::Store))
}

/// The product is several times the size of L2, so it could not have stayed there between the two launches.
fn fusion(gpu: &Device) -> Result<()> {
    let (problem, mut y, output) = set_up(gpu, KernelWork::LinearGelu(Product { m: 32_768, n: 3072, k: 768 }))?;
    let [x, w] = &problem.upload::<bf16, _>(gpu)?;
    let bias = gpu.tensor(&[problem.parameters[0].len()], &problem.parameters[0])?;
    output.check(&problem, || linear(gpu, &mut y, x, w, None, Some(&bias), Epilogue::Gelu))?;
    let mut product = gpu.zeros(y.shape())?;
    output.check(&problem, || {
        linear(gpu, &mut product, x, w, None, Some(&bias), Epilogue::Store)?;
        gelu(gpu, &mut y, &product)
    })
}

/// A problem, a tensor for its result, and that tensor's check.
fn set_up(gpu: &Device, work: KernelWork) -> Result<(Problem, Tensor<bf16>, Output)> {
    let problem = Problem::random(work);
    let y = gpu.zeros::<bf16>(&problem.output_shape)?;
    Ok((problem, y.clone(), y.into()))
}
