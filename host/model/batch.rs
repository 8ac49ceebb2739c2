//! What a pass takes: the new tokens of any mix of sequences, end to end, and where in the cache each belongs.

use gpu_kernels::PAGE_SIZE;
use tile_runtime::{Device, Result, Tensor};

/// A field starts on a multiple of this many numbers, which is 16 bytes.
const ALIGNMENT: usize = 4;

/// One sequence's part of a pass.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    /// Its new tokens. A negative one stands for the token at `!index` in the device's picks.
    pub tokens: &'a [i32],
    /// The position of the first.
    pub start: usize,
    /// The pages of the whole sequence, in order.
    pub pages: &'a [i32],
    /// A rope whose frequencies follow the length takes this one, as a rule the prompt's, until the sequence is longer.
    pub rope_length: usize,
}

/// The spans of one pass, on the device.
pub struct Batch {
    // These have a number for each token.
    pub(super) tokens: Tensor<i32>,
    pub(super) positions: Tensor<i32>,
    pub(super) rope_lengths: Tensor<i32>,
    pub(super) slots: Tensor<i32>,
    // These have one for each sequence: its new tokens, those before them, their sum, and the row of the last.
    pub(super) counts: Tensor<i32>,
    pub(super) past: Tensor<i32>,
    pub(crate) lengths: Tensor<i32>,
    pub(super) last_rows: Tensor<i32>,
    /// Each sequence's row of pages.
    pub(crate) table: Tensor<i32>,
    /// The device's picks, which negative tokens refer to.
    pub(super) picks: Tensor<i32>,
    /// The longest sequence's length.
    pub(crate) longest: usize,
}

impl Batch {
    pub(crate) fn rows(&self) -> usize {
        self.tokens.shape()[0]
    }

    pub(crate) fn sequences(&self) -> usize {
        self.counts.shape()[0]
    }
}

/// The device memory that batches lie in. Those of the same sizes take the same places, so a graph can serve them all.
pub struct Inputs {
    numbers: Tensor<i32>,
    table: Tensor<i32>,
    /// What the table's first rows and columns hold. It changes only once in a page's worth of steps.
    written_table: (usize, Vec<i32>),
    pub(crate) picks: Tensor<i32>,
}

impl Inputs {
    /// Room for `passes` over `sequences` of up to `pages` each, if all but one of them take a token of each sequence
    /// and that one up to `rows`.
    pub fn new(device: &Device, passes: usize, rows: usize, sequences: usize, pages: usize) -> Result<Self> {
        let [rows, padded] = [rows, sequences].map(|count| count.next_multiple_of(ALIGNMENT));
        Ok(Self {
            numbers: device.zeros(&[4 * rows + 8 * passes * padded])?,
            table: device.zeros(&[sequences, pages])?,
            written_table: (0, Vec::new()),
            picks: device.zeros(&[passes * sequences])?,
        })
    }

    /// Sends passes over the same sequences to the device, in place of those before. Sequences of no tokens, each with
    /// a row that stores nothing, bring their number up to `sequences`.
    pub fn write(&mut self, passes: &[Vec<Span>], sequences: usize) -> Result<Vec<Batch>> {
        self.write_table(&passes[0])?;
        let mut numbers = Vec::new();
        let batches = passes.iter().map(|spans| self.pack(spans, sequences, &mut numbers)).collect::<Result<_>>()?;
        self.numbers.slice(0, 0..numbers.len())?.write(&numbers)?;
        Ok(batches)
    }

    fn write_table(&mut self, spans: &[Span]) -> Result<()> {
        let width = spans.iter().map(|span| span.pages.len()).fold(1, usize::max);
        let mut table = vec![-1; spans.len() * width];
        for (row, span) in table.chunks_mut(width).zip(spans) {
            row[..span.pages.len()].copy_from_slice(span.pages);
        }
        if (width, &table) != (self.written_table.0, &self.written_table.1) {
            self.table.slice(0, 0..spans.len())?.slice(1, 0..width)?.write(&table)?;
            self.written_table = (width, table);
        }
        Ok(())
    }

    /// Appends a pass's fields to `numbers`.
    fn pack(&self, spans: &[Span], sequences: usize, numbers: &mut Vec<i32>) -> Result<Batch> {
        let mut field = |values: &mut dyn Iterator<Item = i32>, padding| {
            let start = numbers.len();
            numbers.extend(values.chain(std::iter::repeat_n(padding, sequences - spans.len())));
            let place = self.numbers.slice(0, start..numbers.len());
            numbers.resize(numbers.len().next_multiple_of(ALIGNMENT), 0);
            place
        };
        let end = |span: &Span| span.start + span.tokens.len();
        let places = || spans.iter().flat_map(|span| (span.start..end(span)).map(move |position| (span, position)));
        let slot = |(span, at): (&Span, usize)| span.pages[at / PAGE_SIZE] * PAGE_SIZE as i32 + (at % PAGE_SIZE) as i32;
        let counts = || spans.iter().map(|span| span.tokens.len() as i32);
        let mut last_rows = counts().scan(-1, |row, count| {
            *row += count;
            Some(*row)
        });
        Ok(Batch {
            tokens: field(&mut spans.iter().flat_map(|span| span.tokens).copied(), 0)?,
            positions: field(&mut places().map(|(_, position)| position as i32), 0)?,
            rope_lengths: field(&mut places().map(|(span, at)| span.rope_length.max(at + 1) as i32), 0)?,
            slots: field(&mut places().map(slot), -1)?,
            counts: field(&mut counts(), 0)?,
            past: field(&mut spans.iter().map(|span| span.start as i32), 0)?,
            lengths: field(&mut spans.iter().map(|span| end(span) as i32), 0)?,
            last_rows: field(&mut last_rows, -1)?,
            table: self.table.slice(0, 0..sequences)?,
            picks: self.picks.clone(),
            longest: spans.iter().map(end).fold(0, usize::max),
        })
    }
}
