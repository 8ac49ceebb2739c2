//! What `#[kernel]` would write for each twin, a file each: a description of its entries, and a safe launcher.

mod attention;
mod descriptor;
mod gelu;
mod linear;
mod matvec;
mod rowwise;

use tile_dsl::Element;
use tile_dsl::launch::{Argument, Kernel, Launcher};

pub use self::attention::attention;
pub use self::gelu::gelu;
pub use self::linear::linear;
pub use self::matvec::matvec;
pub use self::rowwise::{layer_norm, softmax};

fn launch<L: Launcher>(device: &L, twin: &'static Kernel, arguments: &[Argument<L::Untyped>]) -> Result<(), L::Error> {
    // SAFETY: each twin lists its axes and parameters in the order of its device code's `Words`, and takes its sizes
    // from `geometry`, as that code does.
    unsafe { device.launch(twin, arguments) }
}

fn tensor<L: Launcher, T: Element>(tensor: &L::Tensor<T>) -> Argument<'_, L::Untyped> {
    Argument::Tensor(L::untyped(tensor))
}

fn optional<L: Launcher, T: Element>(given: Option<&L::Tensor<T>>) -> Argument<'_, L::Untyped> {
    given.map_or(Argument::Absent, tensor::<L, T>)
}
