//! The printed table.

use anyhow::Result;
use tile_runtime::Device;

use crate::case::Work;
use crate::ceilings::Ceilings;
use crate::lines;
use crate::row::Row;
use crate::timing::Timing;

pub fn print_heading(device: &Device, ceilings: &Ceilings) {
    let copy = cell(ceilings.bytes_per_us, |rate| format!("{:.0}", rate / 1e3));
    let matmul = cell(ceilings.flops_per_us, |rate| format!("{:.2}", rate / 1e6));
    println!("{} at {}: copy {copy} GB/s, matmul {matmul} TFLOP/s", device.name(), tilegpt::engine::COMMIT);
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
    let line = format!("{case:<26}{dsl:>16}{twin:>14}{over_peer:>9}{over_twin:>9}{roofline:>10}{lines:>8}  {peers}");
    println!("{}", line.trim_end());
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
