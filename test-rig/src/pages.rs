//! The tables that say where each sequence's pages lie in a pool.

use rand::{Rng, rngs::StdRng, seq::SliceRandom};

/// A row of pages for each sequence.
pub struct PageTable {
    /// The sequences, and the pages that each has room for.
    pub shape: [usize; 2],
    /// In row-major order.
    pub entries: Vec<i32>,
    page_size: usize,
    /// The pool's length, which may end within a page.
    slots: usize,
}

impl PageTable {
    /// The pool's pages in a random order. They repeat only if there are too few.
    pub fn shuffled(random: &mut StdRng, shape: [usize; 2], page_size: usize, slots: usize) -> Self {
        let mut pages = Vec::from_iter(0..slots.div_ceil(page_size).max(1) as i32);
        pages.shuffle(random);
        Self { shape, entries: pages.into_iter().cycle().take(shape[0] * shape[1]).collect(), page_size, slots }
    }

    /// Makes some entries repeat others, and some miss the pool: narrowly, by far, or so that a slot's number wraps.
    pub fn corrupt(&mut self, random: &mut StdRng) {
        let (pages, wraps) =
            (self.slots.div_ceil(self.page_size) as i32, ((1_u64 << 32) / self.page_size as u64) as i32);
        let misses = [i32::MIN, -1, pages, pages + 1, wraps, wraps / 2, i32::MAX];
        for place in 0..self.entries.len() {
            self.entries[place] = match random.random_range(0..10) {
                0 | 1 => misses[random.random_range(0..misses.len())],
                2 => self.entries[random.random_range(0..=place)],
                _ => self.entries[place],
            };
        }
    }

    /// The indices that a row has room for.
    pub fn capacity(&self) -> usize {
        self.shape[1] * self.page_size
    }

    /// Where an index of a sequence lies in the pool, unless it reads as zero.
    pub fn slot(&self, sequence: usize, index: usize) -> Option<usize> {
        let page =
            (index < self.capacity()).then(|| self.entries[sequence * self.shape[1] + index / self.page_size])?;
        Some(usize::try_from(page).ok()? * self.page_size + index % self.page_size).filter(|&slot| slot < self.slots)
    }

    /// Fills with NaN each slot that no sequence reaches within its `live` length, in pools with rows of `width`.
    pub fn poison(&self, pools: &mut [f64], width: usize, live: impl Fn(usize) -> usize) {
        let mut used = vec![false; self.slots];
        for sequence in 0..self.shape[0] {
            (0..live(sequence)).filter_map(|index| self.slot(sequence, index)).for_each(|slot| used[slot] = true);
        }
        let rows = pools.chunks_mut(width.max(1)).zip(used.iter().cycle());
        rows.filter(|&(_, used)| !used).for_each(|(row, _)| row.fill(f64::NAN));
    }
}
