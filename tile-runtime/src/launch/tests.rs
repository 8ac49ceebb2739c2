//! The checks and the choice of variant, on kernels that are described but never run.

use tile_dsl::{
    ElementType::{self, Bf16, F16, F32},
    bf16, f16,
    launch::{
        Architecture::{Sm80, Sm90a},
        Axis, Code, GpuCode, Parameter, Persistent, TensorMap,
    },
};

use super::*;
use crate::Tensor;

const HOPPER: Target = Target::Gpu { multiprocessors: 132, architecture: Sm90a };

const fn gpu(entry: &'static str, vector_axes: &'static [Option<usize>]) -> GpuCode {
    GpuCode {
        entry,
        ptx: &[],
        architectures: &[Sm90a, Sm80],
        threads: 128,
        shared_bytes: 0,
        vector_axes,
        max_blocks: u32::MAX,
        split: None,
        persistent: None,
    }
}

const FLOATS: &[Option<ElementType>] = &[Some(F32), Some(F32), Some(F32), None];
const VECTORS: &[Option<usize>] = &[Some(2), Some(2), Some(2), None];

/// `scale(y: (B, Row, C), x: (B, Row, C), gain: C ?, factor)`.
static SCALE: Kernel = Kernel {
    name: "scale",
    repack: None,
    axes: &[
        Axis { name: "B", coverage: Coverage::Grid },
        Axis { name: "Row", coverage: Coverage::Grid },
        Axis { name: "C", coverage: Coverage::Whole },
    ],
    parameters: &[
        Parameter { name: "y", access: Access::Write, axes: &[0, 1, 2] },
        Parameter { name: "x", access: Access::Read, axes: &[0, 1, 2] },
        Parameter { name: "gain", access: Access::ReadEarly, axes: &[2] },
        Parameter { name: "factor", access: Access::Scalar, axes: &[] },
    ],
    variants: &[
        Variant { elements: FLOATS, tiles: &[1, 1, 64], few: None, code: Code::Cpu(|_, _| ()) },
        Variant { elements: FLOATS, tiles: &[1, 4, 32], few: None, code: Code::Gpu(gpu("strided", &[None; 4])) },
        Variant { elements: FLOATS, tiles: &[1, 4, 64], few: None, code: Code::Gpu(gpu("wide", VECTORS)) },
        Variant {
            elements: FLOATS,
            tiles: &[1, 1, 16],
            few: None,
            code: Code::Gpu(GpuCode { max_blocks: 8, ..gpu("few", VECTORS) }),
        },
        Variant { elements: FLOATS, tiles: &[1, 4, 16], few: None, code: Code::Gpu(gpu("narrow", VECTORS)) },
    ],
};

const fn tensor_cores(entry: &'static str, cluster: u32) -> Code {
    let maps = &[TensorMap { parameter: 1, axes: &[2, 0], rows: 64, grouped: false, trimmed: false }];
    let persistent = Some(Persistent {
        rows: 0,
        columns: 1,
        occupancy: 1,
        stages: 8,
        cluster,
        balanced: None,
        preloads: false,
        maps,
    });
    Code::Gpu(GpuCode { persistent, architectures: &[Sm90a], ..gpu(entry, &[Some(1), None]) })
}

/// `product(y: (M, N), x: (M, K))`.
static PRODUCT: Kernel = Kernel {
    name: "product",
    repack: None,
    axes: &[
        Axis { name: "M", coverage: Coverage::Grid },
        Axis { name: "N", coverage: Coverage::Grid },
        Axis { name: "K", coverage: Coverage::Looped },
    ],
    parameters: &[
        Parameter { name: "y", access: Access::Write, axes: &[0, 1] },
        Parameter { name: "x", access: Access::Read, axes: &[0, 2] },
    ],
    variants: &[
        Variant {
            elements: &[Some(F16), Some(F16)],
            tiles: &[128, 256, 64],
            few: None,
            code: tensor_cores("large", 2),
        },
        Variant { elements: &[Some(F16), Some(F16)], tiles: &[64, 64, 64], few: None, code: tensor_cores("small", 1) },
        Variant {
            elements: &[Some(Bf16), Some(Bf16)],
            tiles: &[64, 64, 64],
            few: None,
            code: tensor_cores("brain", 1),
        },
        Variant {
            elements: &[Some(F16), Some(F16)],
            tiles: &[64, 64, 64],
            few: None,
            code: Code::Gpu(GpuCode { architectures: &[Sm80], ..gpu("older", &[Some(1), Some(2)]) }),
        },
    ],
};

fn scale(y: &Tensor<f32>, x: &Tensor<f32>) -> Result<Option<Launch>> {
    let arguments = [Argument::Tensor(&y.view), Argument::Tensor(&x.view), Argument::Absent, Argument::Scalar(7)];
    // SAFETY: the code does nothing.
    unsafe { Launch::prepare(y.view.device(), &SCALE, &arguments) }
}

fn product<Y, X>(y: &Tensor<Y>, x: &Tensor<X>) -> Result<Call> {
    Call::check(y.view.device(), &PRODUCT, &[Argument::Tensor(&y.view), Argument::Tensor(&x.view)])
}

fn entry(call: &Call, preferred: &str) -> Result<&'static str> {
    let Code::Gpu(code) = &variant::choose(call, HOPPER, preferred)?.code else { panic!("CPU code for a GPU") };
    Ok(code.entry)
}

fn message<T>(result: Result<T>) -> String {
    result.err().expect("a refusal").to_string()
}

#[test]
fn words_hold_lengths_then_addresses_and_strides() -> Result<()> {
    let device = Device::cpu()?;
    let (y, x) = (device.zeros(&[3, 5])?, device.zeros(&[6, 3])?.slice(0, 1..6)?.permute(&[1, 0])?);
    let launch = scale(&y, &x)?.unwrap();
    assert_eq!(launch.words()[..], [1, 3, 5, y.view.allocation(), 0, 8, 1, x.view.allocation() + 16, 0, 1, 4, 0, 0, 7]);
    assert_eq!(launch.tiles, 3);
    Ok(())
}

#[test]
fn empty_outputs_launch_nothing() -> Result<()> {
    let device = Device::cpu()?;
    for shape in [[0, 4], [4, 0]] {
        assert!(scale(&device.zeros(&shape)?, &device.zeros(&shape)?)?.is_none());
    }
    Ok(())
}

#[test]
fn refusals_name_the_kernel_the_parameter_and_the_axis() -> Result<()> {
    let device = Device::cpu()?;
    let refusal = |y: &[usize], x: &[usize]| Ok::<_, Error>(message(scale(&device.zeros(y)?, &device.zeros(x)?)));
    assert_eq!(refusal(&[3, 5], &[3, 6])?, "scale: axis C has length 5 in `y` but 6 in `x`");
    assert_eq!(refusal(&[2, 3, 5], &[3, 5])?, "scale: axis B has length 2 in `y` but 1 in `x`");
    assert_eq!(refusal(&[5], &[1, 1, 1, 5])?, "scale: `x` has shape [1, 1, 1, 5], but its only axes are (B, Row, C)");
    assert_eq!(refusal(&[65], &[65])?, "scale: axis C has length 65, but is held whole in a tile of at most 64");
    assert_eq!(refusal(&[1 << 31, 0], &[0])?, "scale: axis Row has length 2147483648, over the limit of 2146435072");

    let y = device.zeros(&[3, 8])?;
    assert_eq!(message(scale(&y, &Device::cpu()?.zeros(&[3, 8])?)), "scale: `x` belongs to another device");
    assert_eq!(message(scale(&y, &y)), "scale: the output `y` may share memory with `x`");
    assert!(scale(&y.slice(1, 0..4)?, &y.slice(1, 4..8)?)?.is_some());
    assert_eq!(message(Call::check(&device, &SCALE, &[])), "scale: the arguments do not match the parameters");
    Ok(())
}

#[test]
fn a_call_that_no_variant_takes_is_told_why() -> Result<()> {
    let device = Device::cpu()?;
    let y = device.zeros::<f16>(&[4, 8])?;
    assert_eq!(
        message(entry(&product(&y, &device.zeros::<bf16>(&[4, 8])?)?, "")),
        "product is not compiled for (y: f16, x: bf16), only for (y: f16, x: f16) and (y: bf16, x: bf16)"
    );
    let x = device.zeros::<f16>(&[4, 36])?;
    assert_eq!(variant::choose(&product(&y, &x)?, Target::Cpu, "").err(), Some(Error::NoCode { kernel: "product" }));
    let transposed = device.zeros(&[8, 4])?.permute(&[1, 0])?;
    let odd_rows = x.select(0, 0)?.split(0, [4, 9])?;
    for view in [x.slice(1, 1..9)?, transposed, odd_rows] {
        let misaligned = Error::Misaligned { kernel: "product", parameter: "x", axis: "K" };
        assert_eq!(entry(&product(&y, &view)?, ""), Err(misaligned));
    }
    assert!(entry(&product(&y, &x.slice(1, 8..11)?)?, "").is_ok());
    assert!(entry(&product(&y, &x.slice(1, 3..3)?)?, "").is_ok());
    Ok(())
}

#[test]
fn the_narrowest_vector_variant_meant_for_the_grid_is_chosen() -> Result<()> {
    let device = Device::cpu()?;
    let choice = |rows, start, columns, preferred| {
        let x = device.zeros(&[rows, start + columns])?.slice(1, start..start + columns)?;
        entry(&scale(&device.zeros(&[rows, columns])?, &x)?.unwrap().call, preferred)
    };
    assert_eq!(choice(8, 0, 16, "")?, "few");
    assert_eq!(choice(9, 0, 16, "")?, "narrow");
    assert_eq!(choice(9, 4, 17, "")?, "wide");
    assert_eq!(choice(9, 1, 17, "")?, "strided");
    assert!(matches!(choice(9, 1, 33, ""), Err(Error::Misaligned { .. })));

    assert_eq!(choice(9, 0, 16, "other,wid")?, "wide");
    assert_eq!(choice(9, 0, 16, "few,")?, "few");
    assert_eq!(choice(9, 0, 17, "narrow")?, "wide");
    Ok(())
}

#[test]
fn large_tiles_are_chosen_only_when_they_fill_the_device() -> Result<()> {
    let device = Device::cpu()?;
    let call = |rows, columns| product(&device.zeros::<f16>(&[rows, columns])?, &device.zeros::<f16>(&[rows, 8])?);
    assert_eq!(entry(&call(256, 768)?, "")?, "small");
    assert_eq!(entry(&call(2048, 2048)?, "")?, "large");
    // Three tiles of rows round up to two clusters of two.
    assert_eq!(call(257, 257)?.tiles(&PRODUCT.variants[0], 0), 4 * 2);
    Ok(())
}

#[test]
fn each_architecture_gets_the_variants_meant_for_it() -> Result<()> {
    let device = Device::cpu()?;
    let call = product(&device.zeros::<f16>(&[8, 8])?, &device.zeros::<f16>(&[8, 8])?)?;
    assert_eq!(entry(&call, "older")?, "small");
    let chosen = variant::choose(&call, Target::Gpu { multiprocessors: 108, architecture: Sm80 }, "small")?;
    assert!(matches!(chosen.code, Code::Gpu(GpuCode { entry: "older", .. })));
    Ok(())
}
