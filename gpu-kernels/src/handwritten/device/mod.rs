//! The twins' device code, a file each, and their entries.
//!
//! Nearly every line touches memory by address or takes part in a barrier, so whole functions are `unsafe`. All rely on
//! being launched as `host` describes them, with every thread of a block running the same entry.
#![allow(unsafe_op_in_unsafe_fn)]
#![allow(clippy::needless_range_loop, reason = "counted loops unroll, which keeps arrays in registers")]

mod attention;
mod gelu;
mod layer_norm;
mod linear;
mod matvec;
mod pipeline;
mod ptx;
mod roles;
mod row;
mod softmax;
mod staging;
mod wgmma;

use super::geometry::{self, rowwise};

/// A tensor among a launch's words. An absent one has address zero.
#[derive(Clone, Copy)]
#[repr(C)]
struct View<const RANK: usize> {
    address: u64,
    strides: [u64; RANK],
}

impl<const RANK: usize> View<RANK> {
    /// The address of an element of type `T`.
    #[inline(always)]
    fn at<T>(&self, index: [u32; RANK]) -> u64 {
        let offset: u64 = (0..RANK).map(|axis| u64::from(index[axis]) * self.strides[axis]).sum();
        self.address + offset * size_of::<T>() as u64
    }
}

#[repr(C)]
struct TensorMaps<const COUNT: usize>([[u64; 16]; COUNT]);

/// `name = kernel::<schedule>, blocks` makes an entry whose registers leave room for that many blocks on a
/// multiprocessor. With `maps`, it takes that many tensor maps.
macro_rules! entry {
    (
        $name:ident = $kernel:ident::<$($schedule:literal),*>,
        $threads:expr, blocks = $blocks:literal $(, maps = $maps:literal)?
    ) => {
        core::arch::global_asm!(
            concat!("// tile-entry ", stringify!($name), " .maxntid {} .minnctapersm ", $blocks),
            const $threads,
        );

        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name($(_: TensorMaps<$maps>,)? words: $kernel::Words) {
            $kernel::run::<$($schedule),*>($(ptx::tensor_maps!($name, $maps),)? &words);
        }
    };
}

const PIPELINE: u32 = geometry::pipeline::THREADS;

entry!(handwritten_linear_256 = linear::<128>, PIPELINE, blocks = 1, maps = 3);
entry!(handwritten_linear_192 = linear::<96>, PIPELINE, blocks = 1, maps = 3);
entry!(handwritten_linear_128 = linear::<64>, PIPELINE, blocks = 1, maps = 3);

entry!(handwritten_attention_64 = attention::<32>, PIPELINE, blocks = 1, maps = 4);
entry!(handwritten_attention_128 = attention::<64>, PIPELINE, blocks = 1, maps = 4);

entry!(handwritten_layer_norm_768 = layer_norm::<1, 2, 3, true>, rowwise::threads(1), blocks = 10);
entry!(handwritten_layer_norm_2048 = layer_norm::<2, 1, 4, true>, rowwise::threads(2), blocks = 12);
entry!(handwritten_layer_norm_8192 = layer_norm::<8, 1, 4, true>, rowwise::threads(8), blocks = 3);
entry!(handwritten_layer_norm_strided = layer_norm::<8, 1, 4, false>, rowwise::threads(8), blocks = 1);

entry!(handwritten_softmax_768 = softmax::<1, 3, true>, rowwise::threads(1), blocks = 20);
entry!(handwritten_softmax_2048 = softmax::<2, 4, true>, rowwise::threads(2), blocks = 16);
entry!(handwritten_softmax_8192 = softmax::<8, 4, true>, rowwise::threads(8), blocks = 4);
entry!(handwritten_softmax_strided = softmax::<8, 4, false>, rowwise::threads(8), blocks = 1);

entry!(handwritten_gelu = gelu::<true>, geometry::gelu::THREADS, blocks = 10);
entry!(handwritten_gelu_strided = gelu::<false>, geometry::gelu::THREADS, blocks = 1);

entry!(handwritten_matvec = matvec::<true>, geometry::matvec::THREADS, blocks = 6);
entry!(handwritten_matvec_strided = matvec::<false>, geometry::matvec::THREADS, blocks = 1);
