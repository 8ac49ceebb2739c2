//! The printed table.

use anyhow::Result;
use tile_runtime::Device;

use crate::ceilings::Ceilings;
use crate::lines;
use crate::row::{Baseline, Row};
use crate::timing::Timing;
use crate::work::Work;

/// The width of the first column.
const CASE: usize = 31;

pub fn print_heading(device: &Device, ceilings: &Ceilings) {
    let rates: Vec<_> = ceilings.rates().map(|(name, rate)| format!("{name} {rate:.2}")).collect();
    println!("{} at {}: {}", device.name(), tilegpt::engine::COMMIT, rates.join(", "));
    println!("Medians in µs ± half the interquartile range. Lines of code are the DSL's / the twin's.");
    print_line(["case", "DSL", "twin", "vs peer", "vs twin", "roofline", "lines", "peers, fastest first"]);
}

pub fn print_row(row: &Row, floor_us: Option<f64>) {
    let mut peers: Vec<_> = row.peer_timings().collect();
    peers.sort_by(|(_, a), (_, b)| a.median_us.total_cmp(&b.median_us));
    let over_dsl = |micros: Option<f64>| Some(micros? / row.dsl.as_ref().ok()?.median_us);
    let speed = |other: Option<&Timing>| cell(over_dsl(other.map(|other| other.median_us)), |x| format!("{x:.2}x"));
    let lines = match row.case.work {
        Work::Kernel(work) => lines::count(work),
        Work::Model(_) | Work::FirstToken(_) => None,
    };
    print_line([
        &row.case.name,
        &outcome(&row.dsl),
        &cell(row.handwritten.as_ref(), outcome),
        &speed(peers.first().map(|(_, timing)| timing)),
        &speed(row.handwritten.iter().flatten().next()),
        &cell(over_dsl(floor_us), |share| format!("{:.0}%", 100.0 * share)),
        &cell(lines, |[dsl, twin]| format!("{dsl}/{twin}")),
        &peers.iter().map(|(name, timing)| format!("{name} {}", time(timing))).collect::<Vec<_>>().join(", "),
    ]);
    if let Some(Baseline { name, timing, weight_bytes }) = &row.baseline {
        let memory = row.weight_bytes.zip(*weight_bytes).map(|(ours, its)| (ours as f64 / 1e6, its as f64 / 1e6));
        let memory = memory.map(|(ours, its)| format!(", in {:.2}x its weights: {ours:.0} of {its:.0} MB", ours / its));
        let (name, gain) = (format!("  beside our {name}"), speed(Some(timing)));
        println!("{name:<CASE$}{:>16}  {gain} its speed{}", time(timing), memory.unwrap_or_default());
    }
    for variant in &row.variants {
        print_line([&format!("  {}", variant.name), &outcome(&variant.timing), "", "", "", "", "", ""]);
    }

    let others = row.variants.iter().chain(&row.peers).map(|entry| (entry.name.as_str(), &entry.timing));
    let twin = row.handwritten.iter().map(|timing| ("twin", timing));
    for (name, timing) in [("DSL", &row.dsl)].into_iter().chain(twin).chain(others) {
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
