//! A kernel whose PTX the driver cannot assemble.

use example_kernels::cumulative_sum;
use tile_dsl::Storage;
use tile_dsl::launch::{Argument, Code, GpuCode, Kernel, Launcher, Variant};
use tile_runtime::{Device, Error, Result, Tensor};

use crate::rig::Rig;

const PTX: &str = ".version 8.2\n.target sm_80\n.address_size 64\n.visible .entry broken()\n{\nnonsense;\nret;\n}\n";

pub fn bad_ptx_gives_the_drivers_log_and_leaves_the_device_working(rig: &mut Rig) -> Result<()> {
    let device = &rig.device;
    let (x, mut y) = (device.tensor(&[3], &[1.0, 2.0, 3.0])?, device.zeros(&[3])?);
    let launched = cumulative_sum(&WithBadPtx(device), &mut y, &x);
    let captured = device.capture(|| cumulative_sum(&WithBadPtx(device), &mut y, &x)).and_then(|graph| graph.replay());
    for outcome in [launched, captured] {
        let Err(error @ Error::Compile { entry, log, .. }) = &outcome else { panic!("{outcome:?}") };
        assert!(entry.contains("cumulative_sum") && log.contains("nonsense"), "{error:?}");
        let message = error.to_string();
        assert!(message.contains("nonsense") && !message.contains('\n'), "{message}");
    }
    assert_eq!(y.to_vec()?, [0.0; 3]);

    cumulative_sum(device, &mut y, &x)?;
    assert_eq!(y.to_vec()?, [1.0, 3.0, 6.0]);
    Ok(())
}

/// Launches a kernel with [`PTX`] in place of each variant's own.
struct WithBadPtx<'a>(&'a Device);

impl Launcher for WithBadPtx<'_> {
    type Tensor<T: Storage> = Tensor<T>;
    type Untyped = <Device as Launcher>::Untyped;
    type Error = Error;

    fn untyped<T: Storage>(tensor: &Tensor<T>) -> &Self::Untyped {
        Device::untyped(tensor)
    }

    unsafe fn launch(&self, kernel: &'static Kernel, arguments: &[Argument<'_, Self::Untyped>]) -> Result<()> {
        let replace = |variant: &Variant| {
            let Code::Gpu(code) = &variant.code else { return None };
            let code = GpuCode { ptx: as_embedded(PTX).leak(), persistent: None, ..*code };
            Some(Variant { code: Code::Gpu(code), ..*variant })
        };
        let variants = Vec::from_iter(kernel.variants.iter().filter_map(replace)).leak();
        // SAFETY: no variant assembles, so nothing runs.
        unsafe { self.0.launch(Box::leak(Box::new(Kernel { variants, ..*kernel })), arguments) }
    }
}

/// The length of a text of 15 to 255 bytes, and then an LZ4 block that holds it as one literal.
fn as_embedded(text: &str) -> Vec<u8> {
    let length = u8::try_from(text.len()).expect("a short text");
    [&[length, 0, 0, 0, 0xf0, length - 15], text.as_bytes()].concat()
}
