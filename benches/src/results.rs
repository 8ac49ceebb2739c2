//! The file that keeps a device's latest row for each case. All the figures in one row come from one run.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::row::Row;

#[derive(Serialize, Deserialize)]
pub struct Results {
    #[serde(skip)]
    path: PathBuf,
    device: String,
    rows: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    case: String,
    commit: String,
    dsl_us: f64,
    handwritten_us: Option<f64>,
    peers: BTreeMap<String, f64>,
    floor_us: Option<f64>,
}

impl Results {
    pub fn open(folder: &Path, device: &str) -> Result<Self> {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let words = device.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let path = folder.join(words.collect::<Vec<_>>().join("-").to_lowercase() + ".json");
        let unreadable = || format!("cannot read {}", path.display());
        let rows = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice::<Self>(&bytes).with_context(unreadable)?.rows,
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(error).with_context(unreadable),
        };
        Ok(Self { path, device: device.to_owned(), rows })
    }

    /// Replaces or adds the case's row, and saves the file. A case whose DSL side failed keeps its last row.
    pub fn merge(&mut self, row: &Row, floor_us: Option<f64>) -> Result<()> {
        let Ok(dsl) = &row.dsl else { return Ok(()) };
        let rounded = |micros: f64| (micros * 100.0).round() / 100.0;
        let record = Record {
            case: row.case.name.clone(),
            commit: tilegpt::engine::COMMIT.to_owned(),
            dsl_us: rounded(dsl.median_us),
            handwritten_us: row.handwritten.iter().flatten().next().map(|twin| rounded(twin.median_us)),
            peers: row.peer_timings().map(|(name, timing)| (name.to_owned(), rounded(timing.median_us))).collect(),
            floor_us: floor_us.map(rounded),
        };
        match self.rows.iter_mut().find(|old| old.case == record.case) {
            Some(old) => *old = record,
            None => self.rows.push(record),
        }
        let text = serde_json::to_string_pretty(self)? + "\n";
        fs::write(&self.path, text).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
