//! Axes that counts cut into segments. Sums are of small whole numbers, and so exact.

use example_kernels::{grouped_matmul, operations};
use test_rig::{Array, Number, dot, segment_of};
use tile_dsl::{bf16, f16};
use tile_runtime::{Device, Result, Tensor};

use crate::{
    products::weighted_values,
    rig::{CASES, LAUNCHES, Rig},
};

/// A GPU reads counts 32 at a time.
const SEGMENTS: [usize; CASES] = [1, 2, 3, 5, 8, 31, 32, 33, 64, 65, 70, 131];

pub fn in_segments(rig: &mut Rig) -> Result<()> {
    for number in SEGMENTS {
        let shape @ [heads, rows, columns] = rig.case([3, 300, 110]);
        let ((counts, segments), starts) = (rig.segments(number, rows)?, rig.whole(&[number], -999..=999)?);
        let (x, gains) = (rig.whole(&shape, -99..=99)?, rig.whole(&[number, columns], -99..=99)?);
        let (mut y, mut seen) = (rig.output(&shape)?, rig.whole(&[number], 7..=7)?);
        let [input, by_segment, counts, origins] = [&x, &gains, &counts, &starts].map(|array| &array.tensor);
        operations::in_segments(&rig.device, &mut y.tensor, &mut seen.tensor, input, by_segment, counts, origins)?;
        y.equals(|i| {
            let row = i / columns % rows;
            let Some(b) = segment_of(&segments, row) else { return y.values[i] };
            x.values[i] * gains.row(b)[i % columns] + starts.values[b] + (row - segments[b].start) as f64
        })?;
        seen.equals(|b| (7 + heads * segments[b].len()) as f64)?;
    }
    Ok(())
}

fn add_up(rig: &mut Rig, number: usize, shape @ [rows, columns]: [usize; 2]) -> Result<()> {
    let ((counts, segments), x) = (rig.segments(number, rows)?, rig.whole(&shape, -99..=99)?);
    for _ in 0..LAUNCHES {
        let mut sums = rig.output(&[number, columns])?;
        operations::segment_sums(&rig.device, &mut sums.tensor, &x.tensor, &counts.tensor)?;
        sums.equals(|i| segments[i / columns].clone().map(|row| x.row(row)[i % columns]).sum())?;
    }
    Ok(())
}

pub fn segment_sums(rig: &mut Rig) -> Result<()> {
    for number in SEGMENTS {
        let shape = rig.case([400, 110]);
        add_up(rig, number, shape)?;
    }
    add_up(rig, 3, [0, 5])?;
    // More tiles than a GPU has blocks for.
    add_up(rig, 5000, [9000, 3])
}

/// A GPU shares the longer ones among blocks.
pub fn long_segment_sums(rig: &mut Rig) -> Result<()> {
    let cases = [(1, [9001, 5]), (2, [3000, 50]), (7, [20_000, 3]), (40, [20_000, 3]), (70, [30_000, 2])];
    cases.into_iter().try_for_each(|(number, shape)| add_up(rig, number, shape))
}

pub fn segment_scan(rig: &mut Rig) -> Result<()> {
    for number in SEGMENTS {
        let [length] = rig.case([900]);
        let ((counts, segments), x) = (rig.segments(number, length)?, rig.whole(&[length], -99..=99)?);
        let mut y = rig.output(&[length])?;
        operations::segment_scan(&rig.device, &mut y.tensor, &x.tensor, &counts.tensor)?;
        y.equals(|i| segment_of(&segments, i).map_or(y.values[i], |b| x.values[segments[b].start..=i].iter().sum()))?;
    }
    Ok(())
}

/// The launcher of `y = x w[segment]ᵀ`.
type Product<Y, T> = fn(&Device, &mut Tensor<Y>, &Tensor<T>, &Tensor<T>, &Tensor<i32>) -> Result<()>;

/// Rows outside every segment are NaN, and so are the weights of empty segments.
fn multiply<Y: Number, T: Number>(rig: &mut Rig, kernel: Product<Y, T>, [e, m, n, k]: [usize; 4]) -> Result<()> {
    let (counts, segments) = rig.segments(e, m)?;
    let x: Array<T> = rig.whole_where(&[m, k], -3..=3, |i| segment_of(&segments, i / k).is_some())?;
    let w: Array<T> = rig.whole_where(&[e, n, k], -3..=3, |i| !segments[i / (n * k)].is_empty())?;
    let element = |i: usize| segment_of(&segments, i / n).map(|e| dot(x.row(i / n), w.row(e * n + i % n)).0);
    let expected = Vec::from_iter((0..m * n).map(element));
    for _ in 0..LAUNCHES {
        let mut y = rig.output(&[m, n])?;
        kernel(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, &counts.tensor)?;
        y.equals(|i| expected[i].unwrap_or(y.values[i]))?;
    }
    Ok(())
}

fn products<Y: Number, T: Number>(rig: &mut Rig, kernel: Product<Y, T>) -> Result<()> {
    for experts in SEGMENTS {
        let [m, n, k] = rig.aligned_case(if experts > 8 { [300, 70, 70] } else { [300, 270, 140] });
        multiply(rig, kernel, [experts, m, n, k])?;
    }
    // Few tiles and a long loop, which a GPU splits, and then several tiles for each of its blocks.
    let sizes = [[1, 5, 24, 6001], [3, 40, 70, 2100], [35, 50, 8, 2051], [9, 9000, 130, 8]];
    sizes.into_iter().try_for_each(|sizes| multiply(rig, kernel, sizes))
}

pub fn grouped_products(rig: &mut Rig) -> Result<()> {
    products::<bf16, bf16>(rig, grouped_matmul)
}

pub fn segmented_product(rig: &mut Rig) -> Result<()> {
    products::<f32, f16>(rig, operations::segmented_product)
}

pub fn packed_products(rig: &mut Rig) -> Result<()> {
    for number in SEGMENTS {
        let [rows, length, width] = rig.aligned_case([300, 400, 64]);
        let ((row_counts, queries), (key_counts, keys)) = (rig.segments(number, rows)?, rig.segments(number, length)?);
        let q = rig.whole_where::<f16>(&[rows, width], -2..=2, |i| segment_of(&queries, i / width).is_some())?;
        let is_used = |i: usize| segment_of(&keys, i / width).is_some_and(|b| !queries[b].is_empty());
        let mut operand = || rig.whole_where::<f16>(&[length, width], -2..=2, is_used);
        let (k, v, mut y) = (operand()?, operand()?, rig.output(&[rows, width])?);
        let [a, b, c] = [&q, &k, &v].map(|array| &array.tensor);
        operations::packed_products(&rig.device, &mut y.tensor, a, b, c, &row_counts.tensor, &key_counts.tensor)?;
        y.check("packed products", |row| match segment_of(&queries, row) {
            Some(b) => weighted_values(width, keys[b].clone().map(|s| (dot(q.row(row), k.row(s)).0, v.row(s)))),
            None => test_rig::exactly(y.row(row)),
        })?;
    }
    Ok(())
}
