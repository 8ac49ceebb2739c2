//! Has Nsight Compute read the GPU's counters for each launch of the [`experiments`].

mod experiments;
mod unswizzled;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tile_runtime::Device;

pub use self::experiments::run as run_experiments;
use crate::results;

const METRICS: [&str; 11] = [
    "gpu__time_duration.sum",
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
    "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "smsp__inst_executed_op_ldsm.sum",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
];
/// The columns of ncu's report that are kept. The others describe the process and the machine.
const COLUMNS: [&str; 4] = ["Kernel Name", "Metric Name", "Metric Unit", "Metric Value"];

/// Prints the readings, and saves them in `folder`.
pub fn record(folder: &Path) -> Result<()> {
    let path = results::path(folder, Device::cuda(0)?.name(), "-ncu.csv")?;
    let mut ncu = Command::new("ncu");
    ncu.args(["--csv", "--print-units=base", "--clock-control=none", "--metrics", &METRICS.join(",")]);
    let output = ncu.arg(std::env::current_exe()?).arg("--experiments").output().context("cannot run ncu")?;
    let [report, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let complaint = errors.lines().chain(report.lines().filter(|line| line.starts_with("==ERROR=="))).next();
    ensure!(output.status.success(), "ncu failed: {}", complaint.unwrap_or("it gave no reason"));

    let readings = labelled(&report)?;
    print!("{readings}");
    fs::write(&path, readings).with_context(|| format!("cannot write {}", path.display()))
}

/// The report's readings, each after the name of its launch.
fn labelled(report: &str) -> Result<String> {
    let quoted = report.lines().filter_map(|line| line.strip_prefix('"')?.trim_end_matches(',').strip_suffix('"'));
    let mut lines = quoted.map(|line| line.split("\",\"").collect::<Vec<_>>());
    let header = lines.next().context("ncu profiled no launch")?;
    let place =
        |column| header.iter().position(|&name| name == column).with_context(|| format!("ncu gave no {column}"));
    let (places, lines) = (COLUMNS.into_iter().map(place).collect::<Result<Vec<_>>>()?, lines.collect::<Vec<_>>());
    let expected = experiments::LAUNCHES.len() * METRICS.len();
    ensure!(lines.len() == expected, "ncu gave {} readings, not {expected}", lines.len());

    let mut readings = String::from("launch,kernel,metric,unit,value\n");
    for (index, line) in lines.iter().enumerate() {
        // ncu groups a value's digits with commas.
        let cells = places.iter().map(|&place| line.get(place).unwrap_or(&"").replace(',', ""));
        readings +=
            &format!("{},{}\n", experiments::LAUNCHES[index / METRICS.len()], cells.collect::<Vec<_>>().join(","));
    }
    Ok(readings)
}
