//! The file that keeps a device's latest ceilings, and its latest row for each case. All the figures in one row come
//! from one run.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::ceilings::Ceilings;
use crate::cost::Cost;
use crate::row::{Baseline, Ours, Row};
use crate::work::Work;

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    #[serde(skip)]
    path: PathBuf,
    device: String,
    #[serde(default)]
    ceilings: BTreeMap<String, f64>,
    rows: Vec<Record>,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    case: String,
    commit: String,
    dsl_us: f64,
    handwritten_us: Option<f64>,
    /// A GPU kernel's times when its launches do not overlap, as its peers' do not. The others here are overlapped.
    #[serde(skip_serializing_if = "Option::is_none")]
    no_overlap: Option<NoOverlapRecord>,
    peers: BTreeMap<String, f64>,
    floor_us: Option<f64>,
    /// What places a kernel on the roofline chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<Cost>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weight_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<BaselineRecord>,
    /// A serving case's, for `ours` and for each peer.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    latency: BTreeMap<String, Latency>,
    /// The distinct experts that a layer uses in a step, likewise.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    experts: BTreeMap<String, f64>,
}

/// What one side of a serving case took.
#[derive(Clone, Copy, Deserialize)]
pub struct Served {
    pub us: f64,
    #[serde(flatten)]
    pub latency: Option<Latency>,
}

/// The 99th percentiles of the times to a stream's first token, and between its tokens.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Latency {
    pub first_p99_us: f64,
    pub between_p99_us: f64,
}

#[derive(Serialize, Deserialize)]
struct NoOverlapRecord {
    dsl_us: f64,
    handwritten_us: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<BaselineRecord>,
}

#[derive(Serialize, Deserialize)]
struct BaselineRecord {
    name: String,
    dsl_us: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    weight_bytes: Option<usize>,
}

/// The file in `folder` that is named for `device` and ends in `suffix`. The folder is made if need be.
pub fn path(folder: &Path, device: &str, suffix: &str) -> Result<PathBuf> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let words = device.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Ok(folder.join(words.collect::<Vec<_>>().join("-").to_lowercase() + suffix))
}

impl Results {
    pub fn open(folder: &Path, device: &str) -> Result<Self> {
        let path = path(folder, device, ".json")?;
        let unreadable = || format!("cannot read {}", path.display());
        let earlier = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).with_context(unreadable)?,
            Err(error) if error.kind() == ErrorKind::NotFound => Self::default(),
            Err(error) => return Err(error).with_context(unreadable),
        };
        Ok(Self { path, device: device.to_owned(), ..earlier })
    }

    pub fn set_ceilings(&mut self, ceilings: &Ceilings) {
        self.ceilings.extend(ceilings.rates().map(|(name, rate)| (name.to_owned(), rounded(rate))));
    }

    /// Replaces or adds the case's row, and saves the file. A case whose DSL side failed, with overlap or without,
    /// keeps its last row.
    pub fn merge(&mut self, row: &Row, floor_us: Option<f64>) -> Result<()> {
        let Some(dsl_us) = row.ours.dsl_us() else { return Ok(()) };
        let no_overlap = match row.no_overlap.as_ref().map(NoOverlapRecord::of) {
            Some(None) => return Ok(()),
            record => record.flatten(),
        };
        self.save(Record {
            case: row.case.name.clone(),
            commit: tilegpt::internals::COMMIT.to_owned(),
            dsl_us: rounded(dsl_us),
            handwritten_us: row.ours.twin_us().map(rounded),
            no_overlap,
            peers: row.peer_timings().map(|(name, timing)| (name.to_owned(), rounded(timing.median_us))).collect(),
            floor_us: floor_us.map(rounded),
            kernel: matches!(row.case.work, Work::Kernel(_)).then(|| row.case.work.cost()),
            weight_bytes: row.weight_bytes,
            baseline: row.ours.baseline.as_ref().map(BaselineRecord::of),
            latency: BTreeMap::new(),
            experts: row.experts().map(|(side, experts)| (side.to_owned(), rounded(experts))).collect(),
        })
    }

    /// The same for a serving case.
    pub fn merge_served(
        &mut self,
        case: &str,
        ours: Served,
        generate: Option<Served>,
        vllm: Option<Served>,
    ) -> Result<()> {
        let baseline =
            |it: Served| BaselineRecord { name: "generate".to_owned(), dsl_us: rounded(it.us), weight_bytes: None };
        let latency = |(name, side): (&str, Option<Served>)| {
            let Latency { first_p99_us: first, between_p99_us: between } = side?.latency?;
            Some((name.to_owned(), Latency { first_p99_us: rounded(first), between_p99_us: rounded(between) }))
        };
        self.save(Record {
            case: case.to_owned(),
            commit: tilegpt::internals::COMMIT.to_owned(),
            dsl_us: rounded(ours.us),
            peers: vllm.iter().map(|it| ("vllm".to_owned(), rounded(it.us))).collect(),
            baseline: generate.map(baseline),
            latency: [("ours", Some(ours)), ("vllm", vllm)].into_iter().filter_map(latency).collect(),
            ..Record::default()
        })
    }

    /// The same for a case that Python times, with one peer.
    pub fn merge_timed(&mut self, case: &str, ours_us: f64, (peer, peer_us): (&str, f64)) -> Result<()> {
        let (case, commit) = (case.to_owned(), tilegpt::internals::COMMIT.to_owned());
        let peers = BTreeMap::from([(peer.to_owned(), rounded(peer_us))]);
        self.save(Record { case, commit, dsl_us: rounded(ours_us), peers, ..Record::default() })
    }

    fn save(&mut self, record: Record) -> Result<()> {
        match self.rows.iter_mut().find(|old| old.case == record.case) {
            Some(old) => *old = record,
            None => self.rows.push(record),
        }
        let text = serde_json::to_string_pretty(self)? + "\n";
        fs::write(&self.path, text).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

impl NoOverlapRecord {
    fn of(ours: &Ours) -> Option<Self> {
        let (handwritten_us, baseline) = (ours.twin_us().map(rounded), ours.baseline.as_ref().map(BaselineRecord::of));
        Some(Self { dsl_us: rounded(ours.dsl_us()?), handwritten_us, baseline })
    }
}

impl BaselineRecord {
    fn of(&Baseline { name, timing, weight_bytes }: &Baseline) -> Self {
        Self { name: name.to_owned(), dsl_us: rounded(timing.median_us), weight_bytes }
    }
}

fn rounded(figure: f64) -> f64 {
    (figure * 100.0).round() / 100.0
}
