//! Everything measured for one case.

use anyhow::{Result, anyhow};
use tile_runtime::Device;

use crate::case::{Case, Work};
use crate::kernels::{KernelBench, Side};
use crate::models::ModelBench;
use crate::peers::Peers;
use crate::timing::{Method, Timing};

/// The runtime prefers the variants whose entry names hold one of this variable's comma-separated parts.
const VARIANT: &str = "TILE_VARIANT";
/// A GPU that is opened while this variable is set runs the code for that target.
const TARGET: &str = "TILE_TARGET";

/// A peer or a variant, and how it fared.
pub struct Entry {
    pub name: String,
    pub timing: Result<Timing>,
}

pub struct Row<'a> {
    pub case: &'a Case,
    pub dsl: Result<Timing>,
    /// Models, the example kernels and forced targets have no twin.
    pub handwritten: Option<Result<Timing>>,
    pub variants: Vec<Entry>,
    pub peers: Vec<Entry>,
}

impl<'a> Row<'a> {
    pub fn measure(device: &Device, case: &'a Case, variants: &[String], peers: &mut Peers) -> Self {
        let mut row = Self::measure_ours(device, case, variants).unwrap_or_else(|error| Self {
            case,
            dsl: Err(anyhow!("setting up: {error:#}")),
            handwritten: None,
            variants: Vec::new(),
            peers: Vec::new(),
        });
        row.peers = peers.measure(device, &case.work, Method::new(device, &case.work));
        row
    }

    fn measure_ours(device: &Device, case: &'a Case, variants: &[String]) -> Result<Self> {
        let forced = case.target.map(|target| with_variable(TARGET, target, || Device::cuda(0))).transpose()?;
        let device = forced.as_ref().unwrap_or(device);
        let (dsl, handwritten, variants) = match case.work {
            Work::Kernel(work) => {
                let mut bench = KernelBench::new(device, work)?;
                let side = |name: &str| if name.starts_with("handwritten") { Side::Handwritten } else { Side::Dsl };
                let dsl = bench.measure(Side::Dsl);
                let handwritten = (work.has_twin() && forced.is_none()).then(|| bench.measure(Side::Handwritten));
                (dsl, handwritten, each_variant(variants, |name| bench.measure(side(name))))
            }
            Work::FirstToken(work) => (work.measure(Method::new(device, &case.work)), None, Vec::new()),
            Work::Model(work) => {
                let bench = ModelBench::new(device, work)?;
                (bench.measure(), None, each_variant(variants, |_| bench.measure()))
            }
        };
        Ok(Self { case, dsl, handwritten, variants, peers: Vec::new() })
    }

    /// The peers that ran, by name.
    pub fn peer_timings(&self) -> impl Iterator<Item = (&str, Timing)> {
        self.peers.iter().filter_map(|peer| Some((peer.name.as_str(), *peer.timing.as_ref().ok()?)))
    }

    /// How many of our own measurements failed. A peer's failure is not ours.
    pub fn failures(&self) -> usize {
        let variants = self.variants.iter().map(|variant| &variant.timing);
        variants.chain([&self.dsl]).chain(&self.handwritten).filter(|timing| timing.is_err()).count()
    }
}

fn each_variant(names: &[String], mut measure: impl FnMut(&str) -> Result<Timing>) -> Vec<Entry> {
    let entry = |name: &String| Entry {
        name: name.clone(),
        timing: with_variable(VARIANT, &name.replace('+', ","), || measure(name)),
    };
    names.iter().map(entry).collect()
}

fn with_variable<T>(name: &str, value: &str, body: impl FnOnce() -> T) -> T {
    let original = std::env::var(name).ok();
    set_variable(name, Some(value));
    let result = body();
    set_variable(name, original.as_deref());
    result
}

fn set_variable(name: &str, value: Option<&str>) {
    // SAFETY: between measurements the other threads, rayon's and the driver's, are idle, so none reads a variable.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}
