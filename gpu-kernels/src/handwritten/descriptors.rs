//! What `#[kernel]` would write for each twin: its signature, and the launch geometry of each entry.

use tile_dsl::ElementType;
use tile_dsl::launch::Access::{Read, Scalar, Write};
use tile_dsl::launch::Architecture::Sm90a;
use tile_dsl::launch::Coverage::{Grid, Looped, Whole};
use tile_dsl::launch::{Access, Axis, Code, Coverage, GpuCode, Kernel, Parameter, Persistent, TensorMap, Variant};

use super::geometry::{attention, gelu, matvec, pipeline, rowwise};

const BF16: Option<ElementType> = Some(ElementType::Bf16);
const F32: Option<ElementType> = Some(ElementType::F32);
const I32: Option<ElementType> = Some(ElementType::I32);

/// An entry's name and its module.
macro_rules! entry {
    ($name:literal) => {
        (concat!("handwritten_", $name), include_bytes!(concat!(env!("OUT_DIR"), "/ptx/handwritten_", $name, ".lz4")))
    };
}

type Entry = (&'static str, &'static [u8]);

pub static LINEAR: Kernel = {
    const B: usize = 0;
    const M: usize = 1;
    const N: usize = 2;
    const K: usize = 3;
    macro_rules! variant {
        ($name:literal, width = $width:literal) => {
            Variant {
                elements: &[BF16, BF16, BF16, F32, None],
                tiles: &[1, pipeline::ROWS, $width, pipeline::BOX_COLUMNS],
                code: pipelined(
                    entry!($name),
                    &[Some(N), Some(K), Some(K), None, None],
                    Persistent {
                        rows: M,
                        columns: N,
                        occupancy: 1,
                        cluster: 1,
                        maps: &[
                            map(0, &[N, M, B], pipeline::ROWS / 2),
                            map(1, &[K, M, B], pipeline::ROWS),
                            map(2, &[K, N], $width),
                        ],
                    },
                ),
            }
        };
    }
    Kernel {
        name: "handwritten::linear",
        axes: &[axis("B", Grid), axis("M", Grid), axis("N", Grid), axis("K", Looped)],
        parameters: &[
            parameter("y", Write, &[B, M, N]),
            parameter("x", Read, &[B, M, K]),
            parameter("w", Read, &[N, K]),
            parameter("bias", Read, &[N]),
            parameter("epilogue", Scalar, &[]),
        ],
        variants: &[
            variant!("linear_256", width = 256),
            variant!("linear_192", width = 192),
            variant!("linear_128", width = 128),
        ],
    }
};

pub static ATTENTION: Kernel = {
    const B: usize = 0;
    const H: usize = 1;
    const Q: usize = 2;
    const D: usize = 3;
    const S: usize = 4;
    const MAPS: &[TensorMap] = &[
        map(0, &[D, Q, H, B], pipeline::ROWS / 2),
        map(1, &[D, Q, H, B], pipeline::ROWS),
        map(2, &[D, S, H, B], attention::KEYS),
        map(3, &[D, S, H, B], attention::KEYS),
    ];
    const fn variant(entry: Entry, tiles: &'static [u32]) -> Variant {
        let persistent = Persistent { rows: Q, columns: D, occupancy: 1, cluster: 1, maps: MAPS };
        let code = pipelined(entry, &[Some(D), Some(D), Some(D), Some(D), None, None], persistent);
        Variant { elements: &[BF16, BF16, BF16, BF16, I32, None], tiles, code }
    }
    Kernel {
        name: "handwritten::attention",
        axes: &[axis("B", Grid), axis("H", Grid), axis("Q", Grid), axis("D", Whole), axis("S", Looped)],
        parameters: &[
            parameter("out", Write, &[B, H, Q, D]),
            parameter("q", Read, &[B, H, Q, D]),
            parameter("k", Read, &[B, H, S, D]),
            parameter("v", Read, &[B, H, S, D]),
            parameter("past", Read, &[B]),
            parameter("scale", Scalar, &[]),
        ],
        variants: &[
            variant(entry!("attention_64"), &[1, 1, pipeline::ROWS, 64, attention::KEYS]),
            variant(entry!("attention_128"), &[1, 1, pipeline::ROWS, 128, attention::KEYS]),
        ],
    }
};

const ROW: usize = 0;
const C: usize = 1;

pub static LAYER_NORM: Kernel = {
    const VECTORS: &[Option<usize>] = &[Some(C), Some(C), Some(C), Some(C), None];
    const fn variant(
        entry: Entry,
        warps: u32,
        tiles: &'static [u32],
        vector_axes: &'static [Option<usize>],
    ) -> Variant {
        let code = plain(entry, rowwise::threads(warps), rowwise::SHARED_BYTES, vector_axes);
        Variant { elements: &[BF16, BF16, F32, F32, None], tiles, code }
    }
    Kernel {
        name: "handwritten::layer_norm",
        axes: &[axis("Row", Grid), axis("C", Whole)],
        parameters: &[
            parameter("y", Write, &[ROW, C]),
            parameter("x", Read, &[ROW, C]),
            parameter("gain", Read, &[C]),
            parameter("bias", Read, &[C]),
            parameter("epsilon", Scalar, &[]),
        ],
        variants: &[
            variant(entry!("layer_norm_768"), 1, &[4, 768], VECTORS),
            variant(entry!("layer_norm_2048"), 2, &[1, 2048], VECTORS),
            variant(entry!("layer_norm_8192"), 8, &[1, 8192], VECTORS),
            variant(entry!("layer_norm_strided"), 8, &[1, 8192], &[None; 5]),
        ],
    }
};

pub static SOFTMAX: Kernel = {
    const fn variant(
        entry: Entry,
        warps: u32,
        tiles: &'static [u32],
        vector_axes: &'static [Option<usize>],
    ) -> Variant {
        let code = plain(entry, rowwise::threads(warps), rowwise::SHARED_BYTES, vector_axes);
        Variant { elements: &[BF16, BF16], tiles, code }
    }
    Kernel {
        name: "handwritten::softmax",
        axes: &[axis("Row", Grid), axis("C", Whole)],
        parameters: &[parameter("y", Write, &[ROW, C]), parameter("x", Read, &[ROW, C])],
        variants: &[
            variant(entry!("softmax_768"), 1, &[2, 768], &[Some(C); 2]),
            variant(entry!("softmax_2048"), 2, &[1, 2048], &[Some(C); 2]),
            variant(entry!("softmax_8192"), 8, &[1, 8192], &[Some(C); 2]),
            variant(entry!("softmax_strided"), 8, &[1, 8192], &[None; 2]),
        ],
    }
};

pub static GELU: Kernel = {
    const fn variant(entry: Entry, vector_axes: &'static [Option<usize>]) -> Variant {
        let code = plain(entry, gelu::THREADS, 0, vector_axes);
        Variant { elements: &[BF16, BF16], tiles: &[gelu::ROWS, gelu::COLUMNS], code }
    }
    Kernel {
        name: "handwritten::gelu",
        axes: &[axis("Row", Grid), axis("C", Grid)],
        parameters: &[parameter("y", Write, &[ROW, C]), parameter("x", Read, &[ROW, C])],
        variants: &[variant(entry!("gelu"), &[Some(C); 2]), variant(entry!("gelu_strided"), &[None; 2])],
    }
};

pub static MATVEC: Kernel = {
    const B: usize = 0;
    const N: usize = 1;
    const K: usize = 2;
    const fn variant(entry: Entry, vector_axes: &'static [Option<usize>]) -> Variant {
        let code = plain(entry, matvec::THREADS, 0, vector_axes);
        Variant { elements: &[BF16, BF16, BF16, F32, None], tiles: &[1, matvec::ROWS, crate::MATVEC_MAX as u32], code }
    }
    Kernel {
        name: "handwritten::matvec",
        axes: &[axis("B", Grid), axis("N", Grid), axis("K", Whole)],
        parameters: &[
            parameter("y", Write, &[B, N]),
            parameter("x", Read, &[B, K]),
            parameter("w", Read, &[N, K]),
            parameter("bias", Read, &[N]),
            parameter("epilogue", Scalar, &[]),
        ],
        variants: &[
            variant(entry!("matvec"), &[None, Some(K), Some(K), None, None]),
            variant(entry!("matvec_strided"), &[None; 5]),
        ],
    }
};

const fn axis(name: &'static str, coverage: Coverage) -> Axis {
    Axis { name, coverage }
}

const fn parameter(name: &'static str, access: Access, axes: &'static [usize]) -> Parameter {
    Parameter { name, access, axes }
}

const fn map(parameter: usize, axes: &'static [usize], rows: u32) -> TensorMap {
    TensorMap { parameter, axes, rows }
}

const fn plain((entry, ptx): Entry, threads: u32, shared_bytes: u32, vector_axes: &'static [Option<usize>]) -> Code {
    Code::Gpu(GpuCode {
        entry,
        ptx,
        architectures: &[Sm90a],
        threads,
        shared_bytes,
        vector_axes,
        max_blocks: u32::MAX,
        persistent: None,
    })
}

const fn pipelined((entry, ptx): Entry, vector_axes: &'static [Option<usize>], persistent: Persistent) -> Code {
    let (threads, shared_bytes, persistent) = (pipeline::THREADS, pipeline::SHARED_BYTES, Some(persistent));
    Code::Gpu(GpuCode {
        entry,
        ptx,
        architectures: &[Sm90a],
        threads,
        shared_bytes,
        vector_axes,
        max_blocks: u32::MAX,
        persistent,
    })
}
