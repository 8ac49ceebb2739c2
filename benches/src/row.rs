//! Everything measured for one case.

use anyhow::{Context, Result};
use tile_runtime::Device;

use crate::case::Case;
use crate::environment::{VARIANT, gpu_for, with_variable};
use crate::kernels::KernelBench;
use crate::models::ModelBench;
use crate::peers::Peers;
use crate::subject::{Side, Subject};
use crate::timing::{Entry, Method, Timing};
use crate::work::Work;

/// Our own code without the case's saving of bytes or arithmetic.
pub struct Baseline {
    pub name: &'static str,
    pub timing: Timing,
    pub weight_bytes: Option<usize>,
}

pub struct Row<'a> {
    pub case: &'a Case,
    pub dsl: Result<Timing>,
    pub weight_bytes: Option<usize>,
    pub baseline: Option<Baseline>,
    pub handwritten: Option<Result<Timing>>,
    pub variants: Vec<Entry>,
    pub peers: Vec<Entry>,
}

impl<'a> Row<'a> {
    pub fn measure(device: &Device, case: &'a Case, variants: &[String], peers: &mut Peers) -> Self {
        let method = Method::new(device, &case.work);
        let mut row = Self::measure_ours(device, case, method, variants).unwrap_or_else(|error| Self {
            case,
            dsl: Err(error.context("setting up")),
            weight_bytes: None,
            baseline: None,
            handwritten: None,
            variants: Vec::new(),
            peers: Vec::new(),
        });
        if case.work.has_peers() {
            row.peers = peers.measure(device, &case.work, method);
        }
        row
    }

    fn measure_ours(device: &Device, case: &'a Case, method: Method, variants: &[String]) -> Result<Self> {
        let forced = case.target.map(gpu_for).transpose()?;
        let device = forced.as_ref().unwrap_or(device);
        let mut subject = subject_for(device, case.work, method)?;
        let (dsl, baseline) = match beside_baseline(device, case.work, method, &mut *subject) {
            Ok((timing, baseline)) => (Ok(timing), baseline),
            Err(error) => (Err(error), None),
        };

        let mut measure = |side| method.time(subject.replay(side)?);
        let has_twin = forced.is_none() && matches!(case.work, Work::Kernel(work) if work.has_twin());
        let handwritten = has_twin.then(|| measure(Side::Twin));
        let variant = |name: &String| {
            let side = if name.starts_with("handwritten") { Side::Twin } else { Side::Dsl };
            Entry { name: name.clone(), timing: with_variable(VARIANT, &name.replace('+', ","), || measure(side)) }
        };
        let variants = variants.iter().map(variant).collect();
        Ok(Self { case, dsl, weight_bytes: subject.weight_bytes(), baseline, handwritten, variants, peers: Vec::new() })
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

/// Times `subject`, which does `work`, and that work's baseline if it has one.
fn beside_baseline(
    device: &Device,
    work: Work,
    method: Method,
    subject: &mut dyn Subject,
) -> Result<(Timing, Option<Baseline>)> {
    let replay = subject.replay(Side::Dsl)?;
    let Some((name, work)) = work.baseline() else { return Ok((method.time(replay)?, None)) };
    let mut baseline = subject_for(device, work, method).context("its baseline")?;
    let [ours, timing] = method.compare(replay, baseline.replay(Side::Dsl).context("its baseline")?)?;
    Ok((ours, Some(Baseline { name, timing, weight_bytes: baseline.weight_bytes() })))
}

fn subject_for(device: &Device, work: Work, method: Method) -> Result<Box<dyn Subject>> {
    Ok(match work {
        Work::Kernel(work) => Box::new(KernelBench::new(device, work, method)?),
        Work::Model(work) => Box::new(ModelBench::new(device, work, method)?),
        Work::FirstToken(work) => Box::new(work),
    })
}
