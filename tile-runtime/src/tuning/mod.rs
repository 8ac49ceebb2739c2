//! Times each variant that can serve a launch.

mod attribute;

use std::{fmt, ptr, thread, time::Duration};

use tile_dsl::{
    launch::{Access, Coverage},
    listing::LISTINGS,
};

use crate::{Device, Error, Graph, Result, Variant, launch::Launch};

/// A timing repeats a short launch for about this long, so that starting the graph counts for little.
const BURST: Duration = Duration::from_millis(1);
const MAX_REPEATS: u128 = 200;
/// A GPU rests this long before a timing. At its power limit it slows down, the more so the more variants there are.
const REST: Duration = Duration::from_millis(4);
/// The variants take turns, so that a change in clock speed favours none.
const ROUNDS: usize = 9;

/// What [`Device::tune`] found. It displays as a table, with the attribute to paste under it.
#[derive(Clone, Debug)]
pub struct Tuning {
    times: Vec<(Variant, Duration)>,
    attribute: String,
}

impl Tuning {
    /// The median time of one launch for each schedule that takes the arguments, the fastest first. Never empty.
    pub fn times(&self) -> &[(Variant, Duration)] {
        &self.times
    }

    /// The kernel's attribute, with the fastest schedule in the place of all that were timed.
    pub fn attribute(&self) -> &str {
        &self.attribute
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (variant, time) in &self.times {
            writeln!(formatter, "{:>10.1} µs  {}", time.as_secs_f64() * 1e6, variant.schedule())?;
        }
        formatter.write_str(&self.attribute)
    }
}

impl Device {
    /// Times every schedule that can serve the one launch that `launch` makes. List the candidates in the attribute,
    /// or add the clause `tune` to have some proposed.
    ///
    /// Each runs many times on the same tensors, so inputs that fit the cache come from there, and an output that is
    /// updated in place drifts meanwhile. Afterwards, every output holds what it did before the call.
    ///
    /// ```
    /// # use tile_dsl::{In, Out, kernel};
    /// #[kernel(tile(N = [128, 512, 2048]))]
    /// fn double(y: Out<f32, N>, x: In<f32, N>) {
    ///     y.store(x.load() * 2.0);
    /// }
    ///
    /// # let device = tile_runtime::Device::cpu()?;
    /// let (mut y, x) = (device.zeros(&[10_000])?, device.zeros(&[10_000])?);
    /// println!("{}", device.tune(|| double(&device, &mut y, &x))?);
    /// # Ok::<(), tile_runtime::Error>(())
    /// ```
    pub fn tune(&self, launch: impl FnOnce() -> Result<()>) -> Result<Tuning> {
        let mut launches = self.0.captures.collect(launch)?;
        let copies = Vec::from_iter(launches.iter().filter_map(|launch| launch.call.kernel.repack));
        launches.retain(|launch| !copies.iter().any(|&copy| ptr::eq(copy, launch.call.kernel)));
        let [launch] = &launches[..] else { return Err(Error::TuningLaunches { count: launches.len() }) };
        let kernel = launch.call.kernel;
        let listing = LISTINGS.iter().find(|listing| ptr::eq(listing.kernel, kernel));
        let variants: Vec<_> = listing.into_iter().flat_map(Variant::all_of).collect();

        let alternatives = launch.alternatives(self)?;
        let mut candidates: Vec<(Variant, &Launch)> = Vec::new();
        for &variant in &variants {
            // The variant for strided views repeats an earlier one's schedule, and cannot be asked for.
            if candidates.iter().all(|(earlier, _)| earlier.schedule() != variant.schedule()) {
                let launch = alternatives.iter().find(|launch| ptr::eq(launch.variant, variant.compiled));
                candidates.extend(launch.map(|launch| (variant, launch)));
            }
        }

        let outputs = || launch.call.tensors(Access::Write);
        let saved = outputs().map(|output| output.read::<i8>()).collect::<Result<Vec<_>>>()?;
        let times = self.race(&candidates);
        let restored = outputs().zip(&saved).try_for_each(|(output, bytes)| output.write(bytes));
        let times = times.and_then(|times| restored.map(|()| times))?;
        let [(fastest, _), slower @ ..] = &times[..] else { return Err(Error::NoCode { kernel: kernel.name }) };
        // Of the author's own schedules, the tuner's choice replaces only those whose calls it can take.
        let is_proposal = variants.iter().any(|variant| variant.source.proposed);
        let holds_more = |variant: &Variant| {
            let [own, best] = [variant, fastest].map(|it| it.compiled.tiles);
            launch.call.axes(Coverage::Whole).any(|axis| own[axis] > best[axis])
        };
        let slower = slower.iter().map(|(variant, _)| variant);
        let replaced = slower.filter(|it| !(is_proposal && (holds_more(it) || fastest.compiled.few.is_some())));
        let is_kept = |it: &Variant| !it.source.proposed || it.schedule() == fastest.schedule();
        let kept = Vec::from_iter(variants.iter().copied().filter(is_kept));
        let facts = listing.map_or(&[][..], |listing| listing.facts);
        let attribute = attribute::without(facts, &kept, replaced.filter(|it| !it.source.proposed));
        Ok(Tuning { times, attribute })
    }

    /// Each candidate's time, the fastest first.
    fn race(&self, candidates: &[(Variant, &Launch)]) -> Result<Vec<(Variant, Duration)>> {
        let mut bursts = Vec::new();
        for &(variant, launch) in candidates {
            let once = match Graph::new(self, vec![launch.clone()]) {
                // Only the assembler finds that a body's tiles need more registers together than a schedule leaves.
                Err(Error::Compile { .. }) if variant.source.proposed => continue,
                graph => graph?,
            };
            once.replay()?;
            let repeats = (BURST.as_nanos() / once.time()?.as_nanos().max(1)).clamp(1, MAX_REPEATS) as u32;
            bursts.push((variant, Graph::new(self, vec![launch.clone(); repeats as usize])?, repeats, Vec::new()));
        }
        for _ in 0..ROUNDS {
            for (_, graph, repeats, samples) in &mut bursts {
                if self.is_gpu() {
                    thread::sleep(REST);
                }
                samples.push(graph.time()? / *repeats);
            }
        }
        let median = |mut samples: Vec<Duration>| *samples.select_nth_unstable(ROUNDS / 2).1;
        let mut times: Vec<_> = bursts.into_iter().map(|(variant, .., samples)| (variant, median(samples))).collect();
        times.sort_by_key(|&(_, time)| time);
        Ok(times)
    }
}
