//! Runs a kernel's code for sm_80 with the swizzle taken out of its PTX, so that the product needs no such switch.
//!
//! A byte's place in a row of shared memory is XORed with `row % 8 * 16`. Doing that again to the address of every copy
//! and every load leaves plain rows, whatever form the compiler gave the first XOR.

use tile_dsl::Storage;
use tile_dsl::launch::{Architecture, Argument, Code, GpuCode, Kernel, Launcher, Variant};
use tile_runtime::{Device, Error, Tensor};

pub struct Unswizzled<'a>(pub &'a Device);

impl Launcher for Unswizzled<'_> {
    type Tensor<T: Storage> = Tensor<T>;
    type Untyped = <Device as Launcher>::Untyped;
    type Error = Error;

    fn untyped<T: Storage>(tensor: &Tensor<T>) -> &Self::Untyped {
        Device::untyped(tensor)
    }

    unsafe fn launch(&self, kernel: &'static Kernel, arguments: &[Argument<'_, Self::Untyped>]) -> Result<(), Error> {
        let variants = kernel.variants.iter().filter_map(unswizzled).collect::<Vec<_>>().leak();
        // SAFETY: the caller vouches for the kernel, and the edit moves an access only within its row of a box.
        unsafe { self.0.launch(Box::leak(Box::new(Kernel { variants, ..*kernel })), arguments) }
    }
}

/// Leaves out a variant in which there is no access to edit, so that the launch fails before it misleads.
fn unswizzled(variant: &Variant) -> Option<Variant> {
    let Code::Gpu(code @ GpuCode { architectures: [Architecture::Sm80], .. }) = &variant.code else { return None };
    let ptx = String::from_utf8(lz4_flex::decompress_size_prepended(code.ptx).ok()?).ok()?;
    let lines = ptx.split_inclusive('\n').map(|line| with_plain_address(line).unwrap_or_else(|| line.to_owned()));
    let edited = Some(lines.collect::<String>()).filter(|edited| *edited != ptx)?;
    let ptx = lz4_flex::compress_prepend_size(edited.as_bytes()).leak();
    Some(Variant { code: Code::Gpu(GpuCode { ptx, persistent: None, ..*code }), ..*variant })
}

/// Edits a line that copies to shared memory or loads matrices from it. Its first address is the shared one.
fn with_plain_address(line: &str) -> Option<String> {
    let (before, rest) = line.split_once('[')?;
    let (address, after) = rest.split_once(']')?;
    (before.contains("cp.async") || before.contains("ldmatrix")).then(|| {
        format!(
            "{{ .reg .b32 plain; shr.u32 plain, {address}, 3; and.b32 plain, plain, 112; \
             xor.b32 plain, plain, {address}; {before}[plain]{after}}}\n"
        )
    })
}
