//! The printed table.

use anyhow::Result;
use tile_runtime::Device;

use crate::ceilings::Ceilings;
use crate::lines;
use crate::row::{Baseline, Ours, Row};
use crate::timing::Timing;
use crate::work::{KernelWork, Work};

/// The width of the first column.
const CASE: usize = 31;

pub fn print_heading(device: &Device, ceilings: &Ceilings) {
    let rates: Vec<_> = ceilings.rates().map(|(name, rate)| format!("{name} {rate:.2}")).collect();
    println!("{} at {}: {}", device.name(), tilegpt::internals::COMMIT, rates.join(", "));
    println!("Medians in µs ± half the interquartile range. Lines of code are the DSL's / the twin's.");
    if device.is_gpu() {
        println!(
            "A kernel is timed without overlap, as its peers are. Its overlapped times follow, if the run has any."
        );
    }
    print_line(["case", "DSL", "twin", "vs peer", "vs twin", "roofline", "lines", "peers, fastest first"]);
}

pub fn print_row(row: &Row, floor_us: Option<f64>) {
    let mut peers: Vec<_> = row.peer_timings().collect();
    peers.sort_by(|(_, a), (_, b)| a.median_us.total_cmp(&b.median_us));
    let rivals = Rivals { peer_us: peers.first().map(|(_, timing)| timing.median_us), floor_us };
    let lines = match row.case.work {
        Work::Kernel(work) => lines::count(work),
        Work::Model(_) | Work::Requests(_) | Work::FirstToken(_) => None,
    };
    let lines = cell(lines, |[dsl, twin]| format!("{dsl}/{twin}"));
    let peers = peers.iter().map(|(name, timing)| format!("{name} {}", time(timing))).collect::<Vec<_>>().join(", ");

    print_ours(row, row.like_the_peers(), rivals, [&row.case.name, &lines, &peers]);
    if row.no_overlap.is_some() {
        print_ours(row, &row.ours, rivals, ["  overlapped", "", ""]);
    }
    row.experts().for_each(|(side, experts)| println!("  a layer of {side} uses {experts:.1} experts"));
    print_failures(row.peers.iter().map(|peer| (peer.name.as_str(), &peer.timing)));
}

/// Prints the geometric mean of the speeds over cuBLAS of the products of few rows, if there are any.
pub fn print_few_rows_mean(rows: &[Row]) {
    let mean = |our_us: fn(&Row) -> Option<f64>| {
        let speed =
            |row: &Row| Some(row.peer_timings().find(|&(name, _)| name == "cublas")?.1.median_us / our_us(row)?);
        let few_rows = rows.iter().filter(|row| matches!(row.case.work, Work::Kernel(KernelWork::LinearFewRows(_))));
        let speeds: Vec<f64> = few_rows.filter_map(speed).collect();
        (!speeds.is_empty()).then(|| (speeds.len(), speeds.iter().product::<f64>().powf(1.0 / speeds.len() as f64)))
    };
    let Some((count, speed)) = mean(|row| row.like_the_peers().dsl_us()) else { return };
    let overlapped = mean(|row| row.no_overlap.as_ref().and(row.ours.dsl_us()));
    let overlapped = overlapped.map(|(_, speed)| format!(", and {speed:.2}x overlapped")).unwrap_or_default();
    println!("Geometric mean of {count} products of few rows: {speed:.2}x cuBLAS{overlapped}");
}

/// The times that ours are set beside, whether they overlap or not.
#[derive(Clone, Copy)]
struct Rivals {
    peer_us: Option<f64>,
    floor_us: Option<f64>,
}

/// Prints one of `row`'s sets of times. The lines that belong to it are indented under its title.
fn print_ours(row: &Row, ours: &Ours, Rivals { peer_us, floor_us }: Rivals, [title, lines, peers]: [&str; 3]) {
    let over_dsl = |micros: Option<f64>| Some(micros? / ours.dsl_us()?);
    let speed = |micros| cell(over_dsl(micros), |x| format!("{x:.2}x"));
    print_line([
        title,
        &outcome(&ours.dsl),
        &cell(ours.handwritten.as_ref(), outcome),
        &speed(peer_us),
        &speed(ours.twin_us()),
        &cell(over_dsl(floor_us), |share| format!("{:.0}%", 100.0 * share)),
        lines,
        peers,
    ]);
    let indent = " ".repeat(2 + title.len() - title.trim_start().len());
    if let Some(Baseline { name, timing, weight_bytes }) = &ours.baseline {
        let memory = row.weight_bytes.zip(*weight_bytes).map(|(ours, its)| (ours as f64 / 1e6, its as f64 / 1e6));
        let memory = memory.map(|(ours, its)| format!(", in {:.2}x its weights: {ours:.0} of {its:.0} MB", ours / its));
        let (name, gain) = (format!("{indent}beside our {name}"), speed(Some(timing.median_us)));
        println!("{name:<CASE$}{:>16}  {gain} its speed{}", time(timing), memory.unwrap_or_default());
    }
    for variant in &ours.variants {
        print_line([&format!("{indent}{}", variant.name), &outcome(&variant.timing), "", "", "", "", "", ""]);
    }
    print_failures(ours.timings());
}

fn print_failures<'a>(timings: impl Iterator<Item = (&'a str, &'a Result<Timing>)>) {
    for (name, timing) in timings {
        if let Err(error) = timing {
            println!("  {name} failed: {error:#}");
        }
    }
}

fn print_line([case, dsl, twin, over_peer, over_twin, roofline, lines, peers]: [&str; 8]) {
    let figures = format!("{dsl:>16}{twin:>14}{over_peer:>9}{over_twin:>9}{roofline:>10}{lines:>8}  {peers}");
    println!("{case:<CASE$}{}", figures.trim_end());
}

fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".to_owned(), show)
}

fn outcome(timing: &Result<Timing>) -> String {
    timing.as_ref().map_or_else(|_| "failed".to_owned(), time)
}

fn time(timing: &Timing) -> String {
    format!("{:.1} ±{:.1}%", timing.median_us, 100.0 * timing.spread)
}
