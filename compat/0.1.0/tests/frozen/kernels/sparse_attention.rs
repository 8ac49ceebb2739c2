//! Causal attention to the keys of those blocks that a table names.

use crate::test_rig::{BlockTable, Number, Placement, Placement::Framed};
use rand::Rng;
use tile_dsl::Float;
use tile_runtime::Result;

use super::{
    rig::{Rig, describe},
    scores::{HEAD_SIZES, Scores, attend},
};

const BLOCK: usize = gpu_kernels::ATTENTION_BLOCK as usize;

#[derive(Clone, Copy, Debug)]
enum Pattern {
    /// Every bit is set, which gives dense attention.
    Full,
    Empty,
    /// Each block is present with this chance.
    Random(f64),
    /// Half of the blocks, but none in every second row, nor in every third column.
    Gaps,
    /// Every fourth diagonal.
    Diagonals,
}

impl Pattern {
    fn has(self, random: &mut impl Rng, row: usize, block: usize) -> bool {
        match self {
            Self::Full => true,
            Self::Empty => false,
            Self::Random(chance) => random.random_bool(chance),
            Self::Gaps => row.is_multiple_of(2) && block % 3 != 1 && random.random_bool(0.5),
            Self::Diagonals => row.abs_diff(block).is_multiple_of(4),
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Case {
    /// B, H, Q, S and D.
    sizes: [usize; 5],
    pattern: Pattern,
    /// The table's rows, and the words in each.
    table: [usize; 2],
    /// Whether one table is broadcast over the heads.
    shared: bool,
    /// Of the table, and of the other arrays.
    placements: [Placement; 2],
}

impl Case {
    fn new(sizes @ [.., queries, keys, _]: [usize; 5], pattern: Pattern) -> Self {
        let table = [queries.div_ceil(BLOCK), keys.div_ceil(32 * BLOCK)];
        Self { sizes, pattern, table, shared: false, placements: [Framed; 2] }
    }

    fn run<T: Number + Float>(self, rig: &mut Rig) -> Result<()> {
        let case = describe!("sparse_attention {} {self:?}", T::TYPE);
        let ([batch, heads, queries, keys, width], [rows, words], [table_at, at]) =
            (self.sizes, self.table, self.placements);
        let present = |row, block| self.pattern.has(&mut rig.random, row % rows, block);
        let table = BlockTable::new(&rig.device, &[heads, rows, words][usize::from(self.shared)..], table_at, present)?;
        let blocks = if self.shared { table.tensor().broadcast(0, heads)? } else { table.tensor().clone() };
        // `head` counts over the batch too.
        let sees = |head: usize, query: usize, key: usize| {
            let matrix = if self.shared { 0 } else { head % heads };
            key <= query && table.has(matrix, query / BLOCK, key / BLOCK)
        };

        // A key that no query sees is NaN, and so is its value. Masking its block would not do: zero times NaN is NaN.
        let (shape, cache) = ([batch, heads, queries, width], [batch, heads, keys, width]);
        let (mut k, mut v) = (rig.normal(&cache, 0.0, 1.0), rig.normal(&cache, 0.0, 1.0));
        let last_queries = (0..queries).step_by(BLOCK).map(|first| queries.min(first + BLOCK) - 1);
        for row in 0..batch * heads * keys {
            if !last_queries.clone().any(|query| sees(row / keys, query, row % keys)) {
                k[row * width..][..width].fill(f64::NAN);
                v[row * width..][..width].fill(f64::NAN);
            }
        }
        let (q, k, v) = (rig.noise::<T>(&shape, at, 1.0)?, rig.input(&cache, at, &k)?, rig.input(&cache, at, &v)?);
        let (mut out, scale) = (rig.output::<T>(&shape, at)?, Scores::Random.scale(width));
        gpu_kernels::sparse_attention(&rig.device, &mut out.tensor, &q.tensor, &k.tensor, &v.tensor, &blocks, scale)?;

        // A prime under every tile's height, so that the sample reaches each place in a tile, and each tile.
        let every = if self.sizes.iter().product::<usize>() > 1 << 27 { 31 } else { 1 };
        out.check_sample(&case, every, &|row| {
            let (head, query) = (row / queries, row % queries);
            let seen = (0..keys).filter(|&key| sees(head, query, key)).map(|key| head * keys + key);
            attend::<T>(q.row(row), &seen.map(|key| (k.row(key), v.row(key))).collect::<Vec<_>>(), scale)
        })
    }
}

pub fn full_tables<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for length in [0, 1, 17, 64, 65, 127, 128, 129, 257, 389] {
        Case::new([1, 2, length, length, 64], Pattern::Full).run::<T>(rig)?;
    }
    // No batch, no heads, no keys, fewer keys than queries, and more.
    let sizes = [[0, 2, 5, 5, 16], [2, 0, 5, 5, 16], [1, 2, 5, 0, 16], [2, 3, 300, 131, 16], [2, 3, 67, 300, 16]];
    sizes.into_iter().try_for_each(|sizes| Case::new(sizes, Pattern::Full).run::<T>(rig))
}

pub fn random_tables<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for sizes in [[2, 3, 512, 512, 16], [1, 4, 643, 643, 64], [1, 2, 769, 769, 128], [1, 3, 900, 450, 24]] {
        for shared in [false, true] {
            Case { shared, ..Case::new(sizes, Pattern::Random(0.5)) }.run::<T>(rig)?;
        }
    }
    Ok(())
}

pub fn head_sizes<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for width in HEAD_SIZES {
        Case::new([1, 2, 300, 300, width], Pattern::Random(0.7)).run::<T>(rig)?;
    }
    Ok(())
}

pub fn empty_rows_and_columns<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for width in [16, 128] {
        Case::new([2, 2, 300, 300, width], Pattern::Empty).run::<T>(rig)?;
        Case::new([1, 3, 835, 835, width], Pattern::Gaps).run::<T>(rig)?;
    }
    Ok(())
}

/// Blocks beyond a table are absent, and a table's bits beyond the keys mean nothing.
pub fn tables_of_other_sizes<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let case = Case::new([1, 2, 400, 400, 16], Pattern::Full);
    [[2, 1], [0, 1], [4, 0], [9, 3]].into_iter().try_for_each(|table| Case { table, ..case }.run::<T>(rig))
}

/// Rows of two words, a table that lacks the second, and rows of three with whole words empty.
pub fn long_rows<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let length = 35 * BLOCK + 5;
    let case = Case::new([1, 1, length, length, 8], Pattern::Random(0.5));
    case.run::<T>(rig)?;
    Case { table: [36, 1], ..case }.run::<T>(rig)?;
    Case::new([1, 1, 2 * length, 2 * length, 8], Pattern::Random(0.03)).run::<T>(rig)
}

pub fn views<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    let case = Case::new([2, 3, 270, 270, 24], Pattern::Random(0.6));
    Placement::ALL
        .into_iter()
        .try_for_each(|at| Case { placements: [at, Placement::Interleaved], ..case }.run::<T>(rig))
}

/// Grids in which each block takes several tiles, whose loops differ in length.
pub fn large_grids<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    Case { shared: true, ..Case::new([2, 12, 2048, 2048, 128], Pattern::Diagonals) }.run::<T>(rig)?;
    Case::new([8, 12, 1031, 1031, 64], Pattern::Random(0.3)).run::<T>(rig)?;
    Case::new([6, 9, 900, 900, 80], Pattern::Gaps).run::<T>(rig)
}
