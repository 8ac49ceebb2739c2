//! Checks that two devices compute the same.

use tile_dsl::Element;

use crate::{Device, Error, Result, Tensor};

/// Calls `run` with each of two devices, and checks that the tensors that it returns agree.
///
/// Two elements agree if they are equal, both NaN, or finite and apart by at most `tolerance * (1 + |a|)`, where `a` is
/// the first device's. The error says how many do not, and where the first of those is.
///
/// ```no_run
/// # use tile_dsl::{In, Out, kernel};
/// use tile_runtime::{Device, compare};
///
/// #[kernel(tile(N = 512))]
/// fn exp(y: Out<f32, N>, x: In<f32, N>) {
///     y.store(x.load().exp());
/// }
///
/// compare([&Device::cpu()?, &Device::cuda(0)?], 1e-6, |device| {
///     let mut y = device.zeros(&[3])?;
///     exp(device, &mut y, &device.tensor(&[3], &[-1.0, 0.0, 1.0])?)?;
///     Ok(y)
/// })?;
/// # Ok::<(), tile_runtime::Error>(())
/// ```
pub fn compare<T: Element<Value: Into<f64>>>(
    devices: [&Device; 2],
    tolerance: f64,
    mut run: impl FnMut(&Device) -> Result<Tensor<T>>,
) -> Result<()> {
    let (first, second) = (run(devices[0])?, run(devices[1])?);
    let devices = devices.map(Device::to_string);
    if first.shape() != second.shape() {
        return Err(Error::ShapesDiffer { devices, shapes: [first.shape().to_vec(), second.shape().to_vec()] });
    }
    let pairs = first.to_vec()?.into_iter().zip(second.to_vec()?);
    let mut wrong = pairs.enumerate().filter(|(_, (a, b))| !agree(a.widen().into(), b.widen().into(), tolerance));
    let Some((position, (a, b))) = wrong.next() else { return Ok(()) };
    let (index, values) = (unravel(position, first.shape()), Box::new([a, b].map(|value| format!("{value:?}"))));
    Err(Error::ValuesDiffer { devices, count: 1 + wrong.count(), index, values })
}

fn agree(a: f64, b: f64, tolerance: f64) -> bool {
    a == b || a.is_nan() && b.is_nan() || (a - b).is_finite() && (a - b).abs() <= tolerance * (1.0 + a.abs())
}

/// The index of the element at `position` in row-major order.
fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = shape.to_vec();
    for place in index.iter_mut().rev() {
        (*place, position) = (position % *place, position / *place);
    }
    index
}
