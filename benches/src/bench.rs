//! Checks and times each case in the DSL, in its handwritten twin and in the peers that are installed.
//!
//! A [`case`] names some [`work`], whose [`cost`] and the device's [`ceilings`] give its roofline. Our code for it is a
//! [`subject`], and the [`peers`] are in Python; all follow the method in [`timing`]. A [`row`] goes to the [`table`]
//! and the [`results`] file as soon as it is complete. Apart from all this, [`serving`] loads whole servers,
//! [`python`] calls our kernels from PyTorch, and [`profile`] reads the GPU's counters.

mod case;
mod ceilings;
mod cost;
mod environment;
mod first_token;
mod gguf;
mod kernels;
mod lines;
mod models;
mod peers;
mod profile;
mod python;
mod random;
mod results;
mod row;
mod serving;
mod subject;
mod table;
mod timing;
mod work;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use tile_runtime::Device;

use crate::case::Case;
use crate::ceilings::Ceilings;
use crate::peers::Peers;
use crate::results::Results;
use crate::row::Row;
use crate::work::FirstToken;

/// Checks and times the DSL's kernels and models against handwritten twins and other libraries.
#[derive(Parser)]
#[command(name = "bench")]
struct Arguments {
    /// Run the cases whose names hold any of these [default: the GPU's cases but for `serve` and `python`,
    /// or with no GPU the CPU's]
    filters: Vec<String>,
    /// Time only our own code
    #[arg(long, conflicts_with = "peers")]
    no_peers: bool,
    /// Time only these peers
    #[arg(long, value_delimiter = ',', value_parser = peers::NAMES)]
    peers: Vec<String>,
    /// The Python interpreter that has the peers
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Also time each case with TILE_VARIANT set to each of these, in which `+` stands for a comma
    #[arg(long, value_delimiter = ',')]
    variants: Vec<String>,
    /// Turn programmatic dependent launch off [default: on for models, and both ways for kernels]
    #[arg(long)]
    no_overlap: bool,
    /// Merge the rows into DIR/<device>.json [default: benches/results]
    #[arg(long, value_name = "DIR")]
    results: Option<PathBuf>,
    /// Run no case, but have ncu read the counters that docs/roofline.md cites, into DIR/<device>-ncu.csv
    #[arg(long, conflicts_with = "filters")]
    profile: bool,
    /// Be the process that ncu profiles.
    #[arg(long, hide = true)]
    experiments: bool,
    /// Be the process that the first-token case times.
    #[arg(long, hide = true)]
    first_token: bool,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Arguments {
    fn selects(&self, case: &Case) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| case.name.contains(filter))
    }

    /// Beside a GPU, `decode` means the GPU's decode cases: the CPU's run only for a filter that says `cpu`.
    fn names_for_cpu(&self, case: &Case) -> bool {
        self.filters.iter().any(|filter| filter.starts_with("cpu") && case.name.contains(filter))
    }

    /// The cases of a `kind` that takes minutes to start run only for a filter that says so.
    fn names(&self, kind: &str, case: &str) -> bool {
        self.filters.iter().any(|filter| filter.contains(kind) && case.contains(filter))
    }

    fn results_folder(&self) -> PathBuf {
        let package = std::env::var_os("CARGO_MANIFEST_DIR").map_or_else(|| "benches".into(), PathBuf::from);
        self.results.clone().unwrap_or_else(|| package.join("results"))
    }
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    if arguments.first_token {
        return FirstToken::GPT2_124M.print();
    }
    if arguments.experiments {
        return profile::run_experiments();
    }
    if arguments.profile {
        return profile::record(&arguments.results_folder());
    }
    let (mut on_gpu, mut on_cpu) = (case::gpu_cases(), case::cpu_cases());
    on_gpu.retain(|case| arguments.selects(case));
    on_cpu.retain(|case| arguments.selects(case));
    on_cpu.retain(|case| {
        let missing = gguf::file_of(&case.work).filter(|file| !file.exists());
        missing.inspect(|_| eprintln!("skipping {}: `make quantised` makes its file", case.name)).is_none()
    });

    let served = Vec::from_iter(serving::CASES.iter().filter(|case| arguments.names("serve", case.name)));
    if !served.is_empty() {
        let with_vllm = !arguments.no_peers && (arguments.peers.is_empty() || arguments.peers.contains(&"vllm".into()));
        serving::run(&served, &arguments.python, with_vllm, &arguments.results_folder())?;
    }
    let called = Vec::from_iter(python::CASES.into_iter().filter(|(case, _)| arguments.names("python", case)));
    if !called.is_empty() {
        python::run(&called, &arguments.python, &arguments.results_folder())?;
    }
    if on_gpu.is_empty() && on_cpu.is_empty() && served.len() + called.len() > 0 {
        return Ok(());
    }

    let mut suites = Vec::new();
    if !on_gpu.is_empty() {
        match Device::cuda(0) {
            Ok(gpu) => {
                on_cpu.retain(|case| arguments.names_for_cpu(case));
                suites.push((gpu, on_gpu));
            }
            Err(error) => eprintln!("skipping the GPU's cases: {error}"),
        }
    }
    if !on_cpu.is_empty() {
        suites.push((Device::cpu()?, on_cpu));
    }
    ensure!(!suites.is_empty(), "no case that this machine can run matches {:?}", arguments.filters);

    let mut peers =
        if arguments.no_peers { Peers::default() } else { Peers::start(&arguments.python, &arguments.peers) };
    let mut failures = 0;
    for (device, cases) in &suites {
        failures += run_suite(arguments, device, cases, &mut peers)?;
    }
    ensure!(failures == 0, "{failures} of our measurements failed");
    Ok(())
}

/// Measures `cases` on one device, and returns how many of our own measurements failed.
fn run_suite(arguments: &Arguments, device: &Device, cases: &[Case], peers: &mut Peers) -> Result<usize> {
    device.set_overlap(!arguments.no_overlap);
    let mut results = Results::open(&arguments.results_folder(), device.name())?;
    let ceilings = Ceilings::measure(device, cases.iter().any(|case| case.work.multiplies_bytes()), peers);
    results.set_ceilings(&ceilings);
    table::print_heading(device, &ceilings);

    let mut rows = Vec::new();
    // vLLM keeps its memory from case to case. So for each model we run all of its cases first, and then it does.
    for turn in cases.chunk_by(|one, next| one.work.model().is_some_and(|model| next.work.model() == Some(model))) {
        let measure = |case| Row::measure(device, case, !arguments.no_overlap, &arguments.variants);
        for mut row in Vec::from_iter(turn.iter().map(measure)) {
            row.measure_peers(device, peers);
            let floor_us = ceilings.floor_us(&row.case.work);
            table::print_row(&row, floor_us);
            results.merge(&row, floor_us)?;
            rows.push(row);
        }
        peers.free_device();
    }
    table::print_few_rows_mean(&rows);
    Ok(rows.iter().map(Row::failures).sum())
}
