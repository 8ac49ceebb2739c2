//! Decides which launches may start before those ahead of them end.
//!
//! Such a launch reads its weights at once, and waits before it touches anything else. Any number of launches can be
//! in flight that way, so its weights must not be written by any since the last one that waited from the start.

/// The allocations written since the last full dependency; `None` if the next launch must be one.
#[derive(Default)]
pub struct Overlap(Option<Vec<u64>>);

impl Overlap {
    /// Notes a launch, and says whether it may overlap the one before.
    pub fn admit(&mut self, read_early: impl IntoIterator<Item = u64>, writes: impl IntoIterator<Item = u64>) -> bool {
        let mut weights = read_early.into_iter();
        let in_flight = self.0.take().filter(|written| !weights.any(|allocation| written.contains(&allocation)));
        let overlaps = in_flight.is_some();
        let written = self.0.insert(in_flight.unwrap_or_default());
        for allocation in writes {
            if !written.contains(&allocation) {
                written.push(allocation);
            }
        }
        overlaps
    }

    /// Makes the next launch a full dependency.
    pub fn interrupt(&mut self) {
        self.0 = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_launch_waits_and_so_does_the_first_after_other_work() {
        let mut overlap = Overlap::default();
        assert!(!overlap.admit([1], [2]));
        assert!(overlap.admit([1], [2]));
        overlap.interrupt();
        assert!(!overlap.admit([], [2]));
        assert!(overlap.admit([], [2]));
    }

    #[test]
    fn weights_wait_for_a_writer_however_far_back() {
        let mut overlap = Overlap::default();
        overlap.admit([], [1]);
        assert!(overlap.admit([9], [2]));
        assert!(overlap.admit([9], [3]));
        assert!(!overlap.admit([9, 1], [4]));
    }

    #[test]
    fn a_full_dependency_forgets_every_write_but_its_own() {
        let mut overlap = Overlap::default();
        overlap.admit([], [1, 2]);
        assert!(!overlap.admit([1], [3]));
        assert!(overlap.admit([1, 2], [4]));
        assert!(!overlap.admit([3], [5]));
    }
}
