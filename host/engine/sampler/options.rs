//! Each sequence's options on the device.

use std::sync::Arc;

use tile_runtime::{Device, Result, Tensor};

use crate::engine::plan::Chunk;
use crate::engine::{MOST_BIASES, Sampling};

/// Every distribution is uniform by this temperature. Far above it, the reciprocal would be flushed to zero.
const MAX_TEMPERATURE: f32 = 1e30;
/// A repetition penalty is held within this factor of 1, where it already outweighs all else. Further out, a logit
/// could overflow, and be taken for damage.
const MAX_PENALTY: f32 = 1e20;

/// What stays the same for all of a sequence's picks.
#[derive(Clone, PartialEq)]
pub struct Row {
    pub sampling: Sampling,
    pub seed: u64,
    pub biases: Option<Arc<[(u32, f32)]>>,
    /// The position of its first generated token.
    pub prompt_length: usize,
}

/// The fields of each type. The two penalties that are subtracted are held negated.
#[derive(Clone, Copy)]
pub(super) enum Real {
    Temperature,
    TopP,
    MinP,
    Repetition,
    Presence,
    Frequency,
}

#[derive(Clone, Copy)]
pub(super) enum Integer {
    Seed,
    TopK,
    PromptLength,
    IsMasked,
}

pub(super) struct Options {
    /// A row for each field, and a column for each sequence.
    reals: Tensor<f32>,
    integers: Tensor<i32>,
    /// A row for each sequence: its biases, and their tokens.
    pub biases: Option<(Tensor<f32>, Tensor<i32>)>,
    /// What those hold, and which sequences are masked.
    written: Vec<(Row, bool)>,
}

impl Options {
    pub fn new(device: &Device, rows: usize) -> Result<Self> {
        let reals = device.zeros(&[Real::Frequency as usize + 1, rows])?;
        let integers = device.zeros(&[Integer::IsMasked as usize + 1, rows])?;
        Ok(Self { reals, integers, biases: None, written: Vec::new() })
    }

    pub fn real(&self, field: Real, rows: usize) -> Result<Tensor<f32>> {
        self.reals.select(0, field as usize)?.slice(0, 0..rows)
    }

    pub fn integer(&self, field: Integer, rows: usize) -> Result<Tensor<i32>> {
        self.integers.select(0, field as usize)?.slice(0, 0..rows)
    }

    pub fn write(&mut self, device: &Device, chunks: &[Chunk], vocabulary: usize) -> Result<()> {
        let rows = || chunks.iter().map(|chunk| (&chunk.row, chunk.mask.is_some()));
        if self.written.len() == chunks.len() && rows().zip(&self.written).all(|(new, old)| new == (&old.0, old.1)) {
            return Ok(());
        }
        let reals = rows().map(|(Row { sampling: it, .. }, _)| {
            let temperature = if it.is_random() { it.temperature.min(MAX_TEMPERATURE) } else { 0.0 };
            let repetition = it.repetition_penalty.clamp(MAX_PENALTY.recip(), MAX_PENALTY);
            [temperature, it.top_p, it.min_p, repetition, -it.presence_penalty, -it.frequency_penalty]
        });
        let integers = rows().map(|(Row { sampling, seed, prompt_length, .. }, is_masked)| {
            [folded(*seed), sampling.candidates(vocabulary) as i32, *prompt_length as i32, is_masked.into()]
        });
        self.written.clear();
        self.reals.slice(1, 0..chunks.len())?.write(&by_field(reals.collect()))?;
        self.integers.slice(1, 0..chunks.len())?.write(&by_field(integers.collect()))?;
        if chunks.iter().any(|chunk| chunk.row.biases.is_some()) {
            self.write_biases(device, chunks)?;
        }
        self.written.extend(rows().map(|(row, is_masked)| (row.clone(), is_masked)));
        Ok(())
    }

    fn write_biases(&mut self, device: &Device, chunks: &[Chunk]) -> Result<()> {
        let shape = [self.reals.shape()[1], MOST_BIASES];
        let (biases, tokens) = super::made(&mut self.biases, || Ok((device.zeros(&shape)?, device.zeros(&shape)?)))?;
        let (mut values, mut ids) = (vec![0.0; chunks.len() * MOST_BIASES], vec![-1; chunks.len() * MOST_BIASES]);
        for (index, chunk) in chunks.iter().enumerate() {
            for (place, &(token, bias)) in (index * MOST_BIASES..).zip(chunk.row.biases.as_deref().unwrap_or_default())
            {
                (values[place], ids[place]) = (bias, token.cast_signed());
            }
        }
        biases.slice(0, 0..chunks.len())?.write(&values)?;
        tokens.slice(0, 0..chunks.len())?.write(&ids)
    }
}

fn by_field<T: Copy, const FIELDS: usize>(rows: Vec<[T; FIELDS]>) -> Vec<T> {
    (0..FIELDS).flat_map(|field| rows.iter().map(move |row| row[field])).collect()
}

fn folded(seed: u64) -> i32 {
    (seed as u32).wrapping_add(((seed >> 32) as u32).wrapping_mul(0x9e37_79b9)).cast_signed()
}
