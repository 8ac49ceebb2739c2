//! Reads what `#[kernel]` embeds for a GPU.

use tile_dsl::launch::{Code, GpuCode, Persistent, Variant};

/// `None` for a variant of the CPU.
pub fn gpu(variant: &Variant) -> Option<&GpuCode> {
    match &variant.code {
        Code::Gpu(code) => Some(code),
        Code::Cpu(_) => None,
    }
}

/// `None` unless the variant is for Hopper's tensor cores.
pub fn persistent(variant: &Variant) -> Option<&Persistent> {
    gpu(variant)?.persistent.as_ref()
}

/// The module's text, unless what is embedded is not one.
pub fn ptx(code: &GpuCode) -> Option<String> {
    String::from_utf8(lz4_flex::decompress_size_prepended(code.ptx).ok()?).ok()
}
