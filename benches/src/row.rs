//! Everything measured for one case.

use anyhow::{Context, Result};
use tile_runtime::Device;

use crate::case::Case;
use crate::environment::{VARIANT, gpu_for, with_variable};
use crate::gguf;
use crate::kernels::KernelBench;
use crate::models::ModelBench;
use crate::peers::Peers;
use crate::subject::{Side, Subject};
use crate::timing::{Entry, Method, Timing};
use crate::work::Work;

/// Our own code without the case's saving of bytes or arithmetic, or without its pages.
pub struct Baseline {
    pub name: &'static str,
    pub timing: Timing,
    pub weight_bytes: Option<usize>,
}

/// Our own times for a case, all with one setting of overlap, so that any two can be compared.
pub struct Ours {
    pub dsl: Result<Timing>,
    pub baseline: Option<Baseline>,
    pub handwritten: Option<Result<Timing>>,
    pub variants: Vec<Entry>,
}

pub struct Row<'a> {
    pub case: &'a Case,
    pub weight_bytes: Option<usize>,
    experts: Option<f64>,
    /// With overlap, unless the run has it off.
    pub ours: Ours,
    /// A GPU kernel's second set of times, since no peer's launches overlap.
    pub no_overlap: Option<Ours>,
    pub peers: Vec<Entry>,
}

impl<'a> Row<'a> {
    /// Our own times, with no peer's yet.
    pub fn measure(device: &Device, case: &'a Case, overlap: bool, variants: &[String]) -> Self {
        Self::measure_ours(device, case, Method::new(device, &case.work), overlap, variants).unwrap_or_else(|error| {
            let dsl = Err(error.context("setting up"));
            let ours = Ours { dsl, baseline: None, handwritten: None, variants: Vec::new() };
            Self { case, weight_bytes: None, experts: None, ours, no_overlap: None, peers: Vec::new() }
        })
    }

    pub fn measure_peers(&mut self, device: &Device, peers: &mut Peers) {
        let (work, method) = (&self.case.work, Method::new(device, &self.case.work));
        self.peers = match (work, gguf::file_of(work)) {
            (Work::Model(work), Some(file)) if peers.wants(gguf::PEER) => {
                Vec::from_iter(gguf::measure(&file, work, method))
            }
            (_, None) if work.has_peers() => peers.measure(device, work, method),
            _ => Vec::new(),
        };
    }

    fn measure_ours(
        device: &Device,
        case: &'a Case,
        method: Method,
        overlap: bool,
        variants: &[String],
    ) -> Result<Self> {
        let forced = case.target.map(gpu_for).transpose()?;
        let device = forced.as_ref().unwrap_or(device);
        let subject = subject_for(device, case.work, method)?;
        let baseline =
            case.work.baseline().map(|(name, work)| subject_for(device, work, method).map(|its| (name, its)));
        let has_twin = forced.is_none() && matches!(case.work, Work::Kernel(work) if work.has_twin());
        let mut subjects = Subjects { subject, baseline: baseline.transpose().context("its baseline")?, has_twin };

        let mut measure = |overlap| {
            device.set_overlap(overlap);
            subjects.measure(method, variants)
        };
        let ours = measure(overlap);
        let both_ways = overlap && device.is_gpu() && matches!(case.work, Work::Kernel(_));
        let no_overlap = both_ways.then(|| measure(false));
        let (weight_bytes, experts) = (subjects.subject.weight_bytes(), subjects.subject.experts());
        Ok(Self { case, weight_bytes, experts, ours, no_overlap, peers: Vec::new() })
    }

    /// The times to set beside the peers': a kernel's without overlap, and a model's as it runs for its users.
    pub fn like_the_peers(&self) -> &Ours {
        self.no_overlap.as_ref().unwrap_or(&self.ours)
    }

    /// The peers that ran, by name.
    pub fn peer_timings(&self) -> impl Iterator<Item = (&str, Timing)> {
        self.peers.iter().filter_map(|peer| Some((peer.name.as_str(), *peer.timing.as_ref().ok()?)))
    }

    /// The distinct experts that a layer used on each side, in a model that has them.
    pub fn experts(&self) -> impl Iterator<Item = (&str, f64)> {
        let peers = self.peers.iter().map(|peer| (peer.name.as_str(), peer.experts));
        [("ours", self.experts)].into_iter().chain(peers).filter_map(|(side, experts)| Some((side, experts?)))
    }

    /// How many of our own measurements failed. A peer's failure is not ours.
    pub fn failures(&self) -> usize {
        let timings = [&self.ours].into_iter().chain(&self.no_overlap).flat_map(Ours::timings);
        timings.filter(|(_, timing)| timing.is_err()).count()
    }
}

impl Ours {
    /// The DSL's, the twin's and the variants', by name.
    pub fn timings(&self) -> impl Iterator<Item = (&str, &Result<Timing>)> {
        let twin = self.handwritten.iter().map(|timing| ("twin", timing));
        let variants = self.variants.iter().map(|variant| (variant.name.as_str(), &variant.timing));
        [("DSL", &self.dsl)].into_iter().chain(twin).chain(variants)
    }

    pub fn dsl_us(&self) -> Option<f64> {
        Some(self.dsl.as_ref().ok()?.median_us)
    }

    pub fn twin_us(&self) -> Option<f64> {
        Some(self.handwritten.as_ref()?.as_ref().ok()?.median_us)
    }
}

/// Our code for a case and for its baseline, set up once however often it is timed.
struct Subjects {
    subject: Box<dyn Subject>,
    baseline: Option<(&'static str, Box<dyn Subject>)>,
    has_twin: bool,
}

impl Subjects {
    fn measure(&mut self, method: Method, variants: &[String]) -> Ours {
        let (dsl, baseline) = match self.beside_baseline(method) {
            Ok((timing, baseline)) => (Ok(timing), baseline),
            Err(error) => (Err(error), None),
        };
        let mut measure = |side| method.time(self.subject.replay(side)?);
        let handwritten = self.has_twin.then(|| measure(Side::Twin));
        let variant = |name: &String| {
            let side = if name.starts_with("handwritten") { Side::Twin } else { Side::Dsl };
            let timing = with_variable(VARIANT, &name.replace('+', ","), || measure(side));
            Entry { name: name.clone(), timing, experts: None }
        };
        Ours { dsl, baseline, handwritten, variants: variants.iter().map(variant).collect() }
    }

    /// Times the DSL's side, and the baseline if there is one.
    fn beside_baseline(&mut self, method: Method) -> Result<(Timing, Option<Baseline>)> {
        let replay = self.subject.replay(Side::Dsl)?;
        let Some((name, baseline)) = &mut self.baseline else { return Ok((method.time(replay)?, None)) };
        let [ours, timing] = method.compare(replay, baseline.replay(Side::Dsl).context("its baseline")?)?;
        Ok((ours, Some(Baseline { name, timing, weight_bytes: baseline.weight_bytes() })))
    }
}

fn subject_for(device: &Device, work: Work, method: Method) -> Result<Box<dyn Subject>> {
    Ok(match work {
        Work::Kernel(work) => Box::new(KernelBench::new(device, work, method)?),
        Work::Model(work) => Box::new(ModelBench::new(device, work.model, work, method)?),
        Work::Requests(work) => Box::new(ModelBench::new(device, work.model, work, method)?),
        Work::FirstToken(work) => Box::new(work),
    })
}
