//! The safe entry points. Each passes its arguments in the order of its descriptor's parameters.

use tile_dsl::launch::{Argument, Kernel, Launcher};
use tile_dsl::{Element, bf16};

use super::descriptors;
use crate::Epilogue;

/// The twin of [`linear`](crate::linear()).
pub fn linear<L: Launcher>(
    device: &L,
    y: &mut L::Tensor<bf16>,
    x: &L::Tensor<bf16>,
    w: &L::Tensor<bf16>,
    bias: Option<&L::Tensor<f32>>,
    epilogue: Epilogue,
) -> Result<(), L::Error> {
    let [y, x, w] = [&*y, x, w].map(tensor::<L, _>);
    launch(device, &descriptors::LINEAR, &[y, x, w, optional::<L, _>(bias), Argument::Scalar(epilogue as u64)])
}

/// The twin of [`matvec`](crate::matvec()).
pub fn matvec<L: Launcher>(
    device: &L,
    y: &mut L::Tensor<bf16>,
    x: &L::Tensor<bf16>,
    w: &L::Tensor<bf16>,
    bias: Option<&L::Tensor<f32>>,
    epilogue: Epilogue,
) -> Result<(), L::Error> {
    let [y, x, w] = [&*y, x, w].map(tensor::<L, _>);
    launch(device, &descriptors::MATVEC, &[y, x, w, optional::<L, _>(bias), Argument::Scalar(epilogue as u64)])
}

/// The twin of [`attention`](crate::attention()).
pub fn attention<L: Launcher>(
    device: &L,
    out: &mut L::Tensor<bf16>,
    q: &L::Tensor<bf16>,
    k: &L::Tensor<bf16>,
    v: &L::Tensor<bf16>,
    past: Option<&L::Tensor<i32>>,
    scale: f32,
) -> Result<(), L::Error> {
    let [out, q, k, v] = [&*out, q, k, v].map(tensor::<L, _>);
    let scale = Argument::Scalar(scale.to_bits().into());
    launch(device, &descriptors::ATTENTION, &[out, q, k, v, optional::<L, _>(past), scale])
}

/// The twin of [`layer_norm`](crate::layer_norm()).
pub fn layer_norm<L: Launcher>(
    device: &L,
    y: &mut L::Tensor<bf16>,
    x: &L::Tensor<bf16>,
    gain: &L::Tensor<f32>,
    bias: &L::Tensor<f32>,
    epsilon: f32,
) -> Result<(), L::Error> {
    let ([y, x], [gain, bias]) = ([&*y, x].map(tensor::<L, _>), [gain, bias].map(tensor::<L, _>));
    launch(device, &descriptors::LAYER_NORM, &[y, x, gain, bias, Argument::Scalar(epsilon.to_bits().into())])
}

/// The twin of [`gelu`](crate::gelu()).
pub fn gelu<L: Launcher>(device: &L, y: &mut L::Tensor<bf16>, x: &L::Tensor<bf16>) -> Result<(), L::Error> {
    launch(device, &descriptors::GELU, &[&*y, x].map(tensor::<L, _>))
}

/// The twin of [`softmax`](crate::softmax()).
pub fn softmax<L: Launcher>(device: &L, y: &mut L::Tensor<bf16>, x: &L::Tensor<bf16>) -> Result<(), L::Error> {
    launch(device, &descriptors::SOFTMAX, &[&*y, x].map(tensor::<L, _>))
}

fn launch<L: Launcher>(device: &L, twin: &'static Kernel, arguments: &[Argument<L::Untyped>]) -> Result<(), L::Error> {
    // SAFETY: each descriptor lists its axes and parameters in the order of its device code's `Words`, and takes its
    // sizes from `geometry`, as that code does.
    unsafe { device.launch(twin, arguments) }
}

fn tensor<L: Launcher, T: Element>(tensor: &L::Tensor<T>) -> Argument<'_, L::Untyped> {
    Argument::Tensor(L::untyped(tensor))
}

fn optional<L: Launcher, T: Element>(given: Option<&L::Tensor<T>>) -> Argument<'_, L::Untyped> {
    given.map_or(Argument::Absent, tensor::<L, T>)
}
