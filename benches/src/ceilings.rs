//! The device's copy and matmul rates: the best that we or any peer reach on work large enough to fill it.

use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::json;
use tile_runtime::Device;

use crate::case::{KernelWork, Work};
use crate::kernels::{KernelBench, Side};
use crate::peers::Peers;
use crate::random::normal;
use crate::row::Entry;
use crate::timing::{Method, Timing};

/// A rate is absent if everything that could have measured it failed.
pub struct Ceilings {
    /// Counting bytes read and bytes written.
    pub bytes_per_us: Option<f64>,
    pub flops_per_us: Option<f64>,
}

impl Ceilings {
    pub fn measure(device: &Device, peers: &mut Peers) -> Self {
        // On the GPU, GELU's arithmetic hides behind its memory traffic, so it serves as our copy.
        let (stream, side) =
            (KernelWork::Gelu { rows: 1 << 18, columns: 1024 }, if device.is_gpu() { 8192 } else { 2048 });
        let product = KernelWork::Linear { m: side, n: side, k: side };
        let (bytes, flops) = (stream.cost().bytes, product.cost().flops);
        let [copying, multiplying] = [stream, product].map(|work| Method::new(device, &Work::Kernel(work)));

        let copies = if device.is_gpu() { ours(device, stream) } else { vec![copy_on_cpu(bytes / 2, copying)] };
        let products = ours(device, product);
        let peer_copies = peers.measure(device, &json!({ "kind": "copy", "bytes": bytes / 2 }), copying);
        let peer_products = peers.measure(device, &json!({ "kind": "matmul", "side": side }), multiplying);
        Self {
            bytes_per_us: best_rate("copy", bytes, copies, peer_copies),
            flops_per_us: best_rate("matmul", flops, products, peer_products),
        }
    }

    /// The longer of the time that `work`'s bytes take at the copy ceiling, and its arithmetic at the matmul ceiling.
    pub fn floor_us(&self, work: &Work) -> Option<f64> {
        let cost = work.cost();
        Some(f64::max(cost.bytes as f64 / self.bytes_per_us?, cost.flops as f64 / self.flops_per_us?))
    }
}

fn ours(device: &Device, work: KernelWork) -> Vec<Result<Timing>> {
    let sides: &[Side] = if device.is_gpu() { &[Side::Dsl, Side::Handwritten] } else { &[Side::Dsl] };
    match KernelBench::new(device, work) {
        Ok(mut bench) => sides.iter().map(|&side| bench.measure(side)).collect(),
        Err(error) => vec![Err(error)],
    }
}

fn copy_on_cpu(bytes: usize, method: Method) -> Result<Timing> {
    let from = normal::<f32>(1024, 1.0).repeat(bytes / (1024 * size_of::<f32>()));
    let mut to = from.clone();
    let share = from.len().div_ceil(rayon::current_num_threads());
    method.time(|| {
        let start = Instant::now();
        for _ in 0..method.launches {
            to.par_chunks_mut(share).zip(from.par_chunks(share)).for_each(|(to, from)| to.copy_from_slice(from));
        }
        Ok(start.elapsed())
    })
}

fn best_rate(ceiling: &str, amount: usize, ours: Vec<Result<Timing>>, peers: Vec<Entry>) -> Option<f64> {
    let timings = ours.into_iter().chain(peers.into_iter().map(|peer| peer.timing));
    let report = |error: &anyhow::Error| eprintln!("measuring the {ceiling} ceiling: {error:#}");
    timings.filter_map(|timing| Some(amount as f64 / timing.inspect_err(report).ok()?.median_us)).reduce(f64::max)
}
