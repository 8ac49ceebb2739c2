//! The device's copy and matmul rates: the best that we or any peer reach on work large enough to fill it.

use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};
use tile_runtime::Device;

use crate::kernels::KernelBench;
use crate::peers::Peers;
use crate::random::normal;
use crate::subject::{Side, Subject};
use crate::timing::{Method, Timing};
use crate::work::{KernelWork, Product, Rows, Work};

/// Rates for each microsecond. One is absent if no case needs it, or if everything that could have measured it failed.
pub struct Ceilings {
    /// Counting bytes read and bytes written.
    copy: Option<f64>,
    matmul: Option<f64>,
    /// The better of FP8's and INT8's, which the tensor cores run at one rate.
    byte_matmul: Option<f64>,
}

impl Ceilings {
    pub fn measure(device: &Device, with_byte_matmul: bool, peers: &mut Peers) -> Self {
        let mut best_rate = |amount: usize, work: KernelWork, ours: Vec<Result<Timing>>, request: Value| {
            let theirs = peers.measure(device, &request, Method::new(device, &Work::Kernel(work)));
            let timings = ours.into_iter().chain(theirs.into_iter().map(|peer| peer.timing));
            let report = |error: &anyhow::Error| eprintln!("measuring the {} ceiling: {error:#}", request["kind"]);
            timings
                .filter_map(|timing| Some(amount as f64 / timing.inspect_err(report).ok()?.median_us))
                .reduce(f64::max)
        };

        // On the GPU, GELU's arithmetic hides behind its memory traffic, so it serves as our copy.
        let stream = KernelWork::Gelu(Rows { rows: 1 << 18, columns: 1024 });
        let bytes = stream.cost().bytes;
        let copies = if device.is_gpu() { ours(device, stream) } else { vec![copy_on_cpu(device, stream)] };
        let copy = best_rate(bytes, stream, copies, json!({ "kind": "copy", "bytes": bytes / 2 }));

        let side = if device.is_gpu() { 8192 } else { 2048 };
        let mut product_rate = |kind: &str, kernels: &[fn(Product) -> KernelWork]| {
            let works: Vec<_> = kernels.iter().map(|kernel| kernel(Product::cube(side))).collect();
            let products = works.iter().flat_map(|&work| ours(device, work)).collect();
            best_rate(works[0].cost().operations, works[0], products, json!({ "kind": kind, "side": side }))
        };
        let matmul = product_rate("matmul", &[KernelWork::Linear]);
        let byte_matmul =
            with_byte_matmul.then(|| product_rate("byte_matmul", &[KernelWork::LinearFp8, KernelWork::LinearInt8]));
        Self { copy, matmul, byte_matmul: byte_matmul.flatten() }
    }

    /// The rates that were measured, by a name that gives their unit.
    pub fn rates(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let rates = [
            ("copy GB/s", self.copy, 1e3),
            ("matmul TOP/s", self.matmul, 1e6),
            ("8-bit matmul TOP/s", self.byte_matmul, 1e6),
        ];
        rates.into_iter().filter_map(|(name, rate, unit)| Some((name, rate? / unit)))
    }

    /// The longer of the time that `work`'s bytes take at the copy ceiling, and its arithmetic at its type's ceiling.
    pub fn floor_us(&self, work: &Work) -> Option<f64> {
        let (cost, arithmetic) = (work.cost(), if work.multiplies_bytes() { self.byte_matmul } else { self.matmul });
        // The tensor cores take TF32 at half the rate of 16 bits.
        let share = if matches!(work, Work::Kernel(KernelWork::LinearTf32(_))) { 0.5 } else { 1.0 };
        Some(f64::max(cost.bytes as f64 / self.copy?, cost.operations as f64 / (share * arithmetic?)))
    }
}

fn ours(device: &Device, work: KernelWork) -> Vec<Result<Timing>> {
    let sides: &[Side] = if device.is_gpu() && work.has_twin() { &[Side::Dsl, Side::Twin] } else { &[Side::Dsl] };
    let method = Method::new(device, &Work::Kernel(work));
    match KernelBench::new(device, work, method) {
        Ok(mut bench) => sides.iter().map(|&side| method.time(bench.replay(side)?)).collect(),
        Err(error) => vec![Err(error)],
    }
}

/// Moves as many bytes as `stream` does.
fn copy_on_cpu(device: &Device, stream: KernelWork) -> Result<Timing> {
    let method = Method::new(device, &Work::Kernel(stream));
    let from = normal::<f32>(1024, 1.0).repeat(stream.cost().bytes / 2 / (1024 * size_of::<f32>()));
    let mut to = from.clone();
    let share = from.len().div_ceil(rayon::current_num_threads());
    method.time(Box::new(move || {
        let start = Instant::now();
        for _ in 0..method.launches {
            to.par_chunks_mut(share).zip(from.par_chunks(share)).for_each(|(to, from)| to.copy_from_slice(from));
        }
        Ok(start.elapsed())
    }))
}
