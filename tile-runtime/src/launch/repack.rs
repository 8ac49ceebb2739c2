//! The slower path for views that the tensor cores cannot take: they are copied to tensors that they can, and outputs
//! are copied back.

use tile_dsl::launch::{Access, Argument, Kernel};

use super::{Call, variant};
use crate::{Device, Result, tensor::View};

/// Launches `kernel` among launches of `copy`.
///
/// # Safety
/// Both must describe their code truthfully.
pub unsafe fn launch(
    device: &Device,
    kernel: &'static Kernel,
    copy: &'static Kernel,
    arguments: &[Argument<'_, View>],
) -> Result<()> {
    let call = Call::check(device, kernel, arguments)?;
    let mut copies = Vec::new();
    for (place, parameter) in kernel.parameters.iter().enumerate() {
        let axis = variant::misaligned_axis(&call, place, device.0.backend.target());
        let inner = parameter.axes.iter().position(|&own| Some(own) == axis);
        copies.push(
            call.tensor(place)
                .zip(inner)
                .map(|(view, inner)| view.repacked(parameter.axes.len(), inner))
                .transpose()?,
        );
    }
    let replaced = arguments.iter().zip(&copies).map(|(argument, copy)| match (copy, argument) {
        (Some(copy), _) => Argument::Tensor(&copy.whole),
        (None, &Argument::Tensor(view)) => Argument::Tensor(view),
        (None, &Argument::Scalar(bits)) => Argument::Scalar(bits),
        (None, Argument::Absent) => Argument::Absent,
    });
    // SAFETY, for both: the caller's promise.
    let assign = |to, from| unsafe { device.launch_in_place(copy, &[Argument::Tensor(to), Argument::Tensor(from)]) };
    // An output is copied in too, since a kernel may add to it, or leave a part as it was.
    copies.iter().flatten().try_for_each(|copy| assign(&copy.packed, &copy.source))?;
    unsafe { device.launch_in_place(kernel, &Vec::from_iter(replaced))? };
    let outputs = kernel.parameters.iter().zip(&copies).filter(|(parameter, _)| parameter.access == Access::Write);
    outputs.filter_map(|(_, copy)| copy.as_ref()).try_for_each(|copy| assign(&copy.source, &copy.packed))
}
