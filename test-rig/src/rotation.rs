//! Runs tests with every variant of their kernels, and finds the variants that none of them reaches.

use std::{
    collections::BTreeSet,
    convert::Infallible,
    panic::{AssertUnwindSafe, catch_unwind},
    thread,
};

use tile_runtime::{Device, Result};

/// A test's name and its body.
pub type Test<'a> = (&'a str, &'a (dyn Fn() -> Result<()> + Sync));

/// Each variant's kernel, and its description.
type Variants = BTreeSet<(&'static str, String)>;

/// Runs `tests` while their launches on `device` take each eligible variant in turn. Panics if one fails, or if a
/// variant for the device, of any kernel in the program, never ran.
///
/// A test may launch a kernel less often than it has variants. So one that launches a kernel with missed variants runs
/// again, twice as many times over, for as long as that takes it further.
pub fn every_variant_runs(device: &Device, tests: &[Test]) {
    let all = missed_by(device, || ());
    assert!(!all.is_empty(), "no kernel was compiled for this device");
    let (mut missed, mut faults, mut times) = (all.clone(), Vec::new(), 1);
    let mut pending = Vec::from_iter(tests.iter().map(|&test| (test, all.clone())));
    while !pending.is_empty() {
        let outcomes = in_parallel(device, pending.iter().map(|&(test, _)| test), times);
        let mut advancing = Vec::new();
        for ((test, before), (after, fault)) in pending.into_iter().zip(outcomes) {
            missed.retain(|variant| after.contains(variant));
            match fault {
                Some(fault) => faults.push(fault),
                None if after.len() < before.len() => advancing.push((test, after)),
                None => {}
            }
        }
        let kernels = BTreeSet::from_iter(missed.iter().map(|&(kernel, _)| kernel));
        advancing.retain(|(_, after)| all.difference(after).any(|(kernel, _)| kernels.contains(kernel)));
        (pending, times) = (advancing, 2 * times);
    }
    faults.extend(missed.iter().map(|(_, variant)| format!("{variant} never ran")));
    assert!(faults.is_empty(), "with each of {} variants in turn:\n  {}", all.len(), faults.join("\n  "));
}

/// What each test misses when it runs so many times, and why it fails. A rotation belongs to a thread.
fn in_parallel<'a>(
    device: &Device,
    tests: impl Iterator<Item = Test<'a>>,
    times: usize,
) -> Vec<(Variants, Option<String>)> {
    thread::scope(|scope| {
        let start = |test: Test<'a>| {
            let run = move || {
                let mut fault = None;
                (missed_by(device, || fault = (0..times).find_map(|_| failure(device, test))), fault)
            };
            thread::Builder::new().name(test.0.into()).spawn_scoped(scope, run).expect("a thread for a test")
        };
        let threads = Vec::from_iter(tests.map(start));
        threads.into_iter().map(|thread| thread.join().expect("a test's panic is caught")).collect()
    })
}

fn missed_by(device: &Device, body: impl FnOnce()) -> Variants {
    let Ok(missed) = device.rotate_variants(|| {
        body();
        Ok::<(), Infallible>(())
    });
    missed.iter().map(|variant| (variant.kernel(), format!("{variant:?}"))).collect()
}

/// Runs a test. If it fails, says why, and which variant it had just launched.
fn failure(device: &Device, (name, test): Test) -> Option<String> {
    let cause = match catch_unwind(AssertUnwindSafe(test)) {
        Ok(outcome) => outcome.err()?.to_string(),
        Err(panic) => panic.downcast::<String>().map_or_else(|_| "it panicked".into(), |message| *message),
    };
    let variant = device.last_rotated().map_or_else(|| "no launch".into(), |variant| format!("{variant:?}"));
    Some(format!("{name} failed after {variant}: {}", cause.replace('\n', "\n  ")))
}
