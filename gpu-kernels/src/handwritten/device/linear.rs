//! `y = x w^T + bias`, by persistent blocks that each take tiles of 128 rows and `2 R` columns.
//!
//! Warpgroup 0 copies; 1 and 2 each multiply 64 rows. Blocks do not share their weights across a cluster: on
//! an H100 that gains nothing on large products, and costs small ones a microsecond.

use super::gelu::gelu;
use super::geometry::pipeline::{BOX_COLUMNS as DEPTH, ROWS, SHARED_BYTES};
use super::pipeline::{Pipeline, Slot};
use super::staging::{self, Staging};
use super::wgmma::{self, Operand};
use super::{View, ptx, roles};
use crate::Epilogue;

#[repr(C)]
pub struct Words {
    lengths: [u64; 4],
    y: View<3>,
    x: View<3>,
    w: View<2>,
    bias: View<1>,
    epilogue: u64,
}

// Shared memory: the pipeline, the output's boxes, each warpgroup's biases, and the pipeline's barriers.
const STAGING: u32 = 192 * 1024;
const BIASES: u32 = STAGING + staging::BYTES;
const BARRIERS: u32 = BIASES + 2 * 1024;
const _: () = assert!(BARRIERS + 16 * 8 <= SHARED_BYTES);

const X_BYTES: u32 = ROWS * 128;
/// Tiles are taken down bands of this many, so that the blocks at work share their operands in L2.
const BAND: u32 = 16;

#[inline(always)]
pub unsafe fn run<const R: usize>(maps: [u64; 3], words: &Words) {
    let slot_bytes = X_BYTES + 2 * R as u32 * 128;
    let pipeline = Pipeline::new(ptx::shared(), ptx::shared() + BARRIERS, STAGING / slot_bytes, slot_bytes);
    roles::split(
        maps,
        pipeline,
        #[inline(always)]
        |pipeline| copy::<R>(pipeline, maps, words),
        #[inline(always)]
        |pipeline, group| compute::<R>(pipeline, group, maps[0], words),
    );
}

/// The batch, the first row and the first column of each of this block's tiles.
#[inline(always)]
unsafe fn tiles<const R: usize>(words: &Words) -> impl Iterator<Item = [u32; 3]> {
    let ([batches, m, n, _], width) = (words.lengths.map(|length| length as u32), 2 * R as u32);
    let (rows, columns) = (m.div_ceil(ROWS), n.div_ceil(width));
    (ptx::block()..batches * rows * columns).step_by(ptx::blocks() as usize).map(move |tile| {
        let (batch, tile) = (tile / (rows * columns), tile % (rows * columns));
        let (first, within) = (tile / (BAND * columns) * BAND, tile % (BAND * columns));
        let height = (rows - first).min(BAND);
        [batch, (first + within % height) * ROWS, within / height * width]
    })
}

#[inline(always)]
unsafe fn copy<const R: usize>(mut pipeline: Pipeline, [_, x, w]: [u64; 3], words: &Words) {
    for [batch, row, column] in tiles::<R>(words) {
        for step in 0..(words.lengths[3] as u32).div_ceil(DEPTH) {
            let Slot { buffer, full } = pipeline.reserve();
            ptx::copy_in(buffer, x, &[DEPTH * step, row, batch], full);
            ptx::copy_in(buffer + X_BYTES, w, &[DEPTH * step, column], full);
        }
    }
}

#[inline(always)]
unsafe fn compute<const R: usize>(mut pipeline: Pipeline, group: u32, y: u64, words: &Words) {
    let [_, m, n, k] = words.lengths.map(|length| length as u32);
    let (thread, biases) = (ptx::thread() % 128, ptx::shared() + BIASES + 1024 * group);
    let has_bias = words.bias.address != 0;
    let mut staging = Staging::new(ptx::shared() + STAGING, group, y, words.y, [m, n]);
    // A tile's first product overwrites the sums, so they need zeroing only for a product of no depth.
    let mut sums = [0.0; R];

    for [batch, row, column] in tiles::<R>(words) {
        // Asked for now, so that they arrive during the product.
        let bias_at = |column| ptx::load_32(words.bias.at::<f32>([column]), has_bias & (column < n));
        let bias = [bias_at(column + thread), bias_at(column + thread + 128)];

        let mut previous = Slot { buffer: 0, full: ptx::shared() + BARRIERS };
        for step in 0..k.div_ceil(DEPTH) {
            let slot = pipeline.acquire();
            let (x, w) = (Operand::new(slot.buffer + X_BYTES / 2 * group, 0), Operand::new(slot.buffer + X_BYTES, 0));
            wgmma::fence();
            for part in 0..4 {
                wgmma::multiply(&mut sums, x.offset(32 * part), w.offset(32 * part), (step | part) != 0);
            }
            wgmma::commit();
            wgmma::wait::<1>();
            pipeline.release(previous, step > 0);
            previous = slot;
        }
        wgmma::wait::<0>();
        wgmma::pin(&mut sums);
        pipeline.release(previous, k > 0);

        if has_bias {
            ptx::store_shared_32(biases + 4 * thread, bias[0], true);
            ptx::store_shared_32(biases + 4 * thread + 512, bias[1], true);
            staging::group_sync(group);
        }
        for part in 0..R / 32 {
            let corner = [batch, row + 64 * group, column + 64 * part as u32];
            let mut values: [f32; 32] = core::array::from_fn(|index| sums[32 * part + index]);
            finish(&mut values, biases + 256 * part as u32, corner, words);
            staging.store(corner, values);
        }
    }
    staging.finish();
}

/// Applies the bias and the epilogue to the box at `corner`.
#[inline(always)]
unsafe fn finish(values: &mut [f32; 32], biases: u32, [batch, row, column]: [u32; 3], words: &Words) {
    let thread = ptx::thread() % 128;
    let (row, across) = (row + thread / 32 * 16 + thread % 32 / 4, 2 * (thread % 4));
    let mut add = |pair: usize, [low, high]: [f32; 2]| {
        values[2 * pair] += low;
        values[2 * pair + 1] += high;
    };
    if words.bias.address != 0 {
        for unit in 0..8 {
            let bias = ptx::load_shared_pair(biases + 4 * (8 * unit as u32 + across));
            add(2 * unit, bias);
            add(2 * unit + 1, bias);
        }
    }
    if words.epilogue == Epilogue::Add as u64 {
        for pair in 0..16 {
            let (row, column) = (row + 8 * (pair % 2), column + 8 * (pair / 2) + across);
            let live = (row < words.lengths[1] as u32) & (column < words.lengths[2] as u32);
            let address = words.y.at::<u16>([batch, row, 0]) + 2 * u64::from(column);
            add(pair as usize, ptx::unpack(ptx::load_32(address, live)));
        }
    } else if words.epilogue == Epilogue::Gelu as u64 {
        *values = values.map(|value| gelu(value));
    }
}
