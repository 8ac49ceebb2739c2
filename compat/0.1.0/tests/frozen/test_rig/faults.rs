//! Says which elements are wrong, in enough detail that a fault in a layout shows its pattern.

use std::{collections::BTreeSet, fmt::Write};

use super::Bound;

/// The most elements, and runs of indices along an axis, that a report lists.
const LISTED: usize = 16;

pub struct Fault {
    /// In row-major order.
    pub place: usize,
    pub got: f64,
    pub wanted: Bound,
}

/// The index of the element at `place` in row-major order.
pub fn index_of(place: usize, shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| place / shape[axis + 1..].iter().product::<usize>() % shape[axis]).collect()
}

/// Panics if there are faults. It lists their indices along each axis, the first few, and a spread of the rest.
#[track_caller]
pub fn assert_none(what: &str, shape: &[usize], faults: &[Fault]) {
    if faults.is_empty() {
        return;
    }
    let mut report = format!("{what}: {} of the elements of {shape:?} are wrong", faults.len());
    for axis in 0..shape.len() {
        let indices = faults.iter().map(|fault| index_of(fault.place, shape)[axis]).collect();
        _ = write!(report, "\n  along axis {axis}: {}", runs(indices));
    }
    let (first, rest) = faults.split_at(faults.len().min(LISTED));
    // An odd step does not keep to one column of a tile.
    for Fault { place, got, wanted } in first.iter().chain(rest.iter().step_by((rest.len() / LISTED) | 1)) {
        let (index, Bound { value, error }) = (index_of(*place, shape), wanted);
        _ = write!(report, "\n  at {index:?}, got {got}, wanted {value} ± {error:.1e}: off by {:.2e}", got - value);
    }
    panic!("{report}");
}

fn runs(indices: BTreeSet<usize>) -> String {
    let indices = Vec::from_iter(indices);
    let mut runs = indices.chunk_by(|a, b| a + 1 == *b).map(|run| format!("{}..{}", run[0], run[0] + run.len()));
    let listed = Vec::from_iter(runs.by_ref().take(LISTED)).join(", ");
    if runs.next().is_some() { listed + " and more" } else { listed }
}
