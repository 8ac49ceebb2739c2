//! Bodies that hide what they do behind helpers, closures and other names. Sums are exact.

use example_kernels::operations;
use test_rig::{Number, dot};
use tile_dsl::{Float, f16};
use tile_runtime::{Device, Result, Tensor};

use crate::{
    products::weighted_values,
    rig::{CASES, Rig, live},
};

/// M, N and K: a depth that goes round the copy pipeline many times, then several tiles for each block of a GPU.
const FIXED: [[usize; 3]; 2] = [[70, 70, 2048], [1100, 1030, 8]];

/// Runs `check` on random sizes, and on the [`FIXED`] ones.
fn on_sizes(rig: &mut Rig, check: impl Fn(&mut Rig, [usize; 3]) -> Result<()>) -> Result<()> {
    for _ in 0..CASES / 2 {
        let sizes = rig.aligned_case([200, 140, 300]);
        check(rig, sizes)?;
    }
    FIXED.into_iter().try_for_each(|sizes| check(rig, sizes))
}

/// The launcher of a product of `x` and `wᵀ`.
type Product<W> = fn(&Device, &mut Tensor<f32>, &Tensor<f16>, &Tensor<W>) -> Result<()>;

/// Wants `factor` times the product, summed as far as `depth` says for a row and M.
fn products<W: Number>(rig: &mut Rig, kernel: Product<W>, factor: f64, depth: fn(usize, usize) -> usize) -> Result<()> {
    on_sizes(rig, |rig, [m, n, k]| {
        let (x, w, mut y) = (rig.operand(&[m, k], -3..=3)?, rig.operand(&[n, k], -3..=3)?, rig.output(&[m, n])?);
        kernel(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.equals(|i| factor * dot(&x.row(i / n)[..depth(i / n, m).min(k)], w.row(i % n)).0)
    })
}

pub fn renamed_operands(rig: &mut Rig) -> Result<()> {
    products(rig, operations::renamed_operands, 2.0, |_, _| usize::MAX)
}

pub fn renamed_product(rig: &mut Rig) -> Result<()> {
    products(rig, operations::renamed_product, 1.0, |_, _| usize::MAX)
}

pub fn helper_product<W: Number + Float>(rig: &mut Rig) -> Result<()> {
    products::<W>(rig, operations::helper_product, 1.0, |_, _| usize::MAX)
}

pub fn stated_product(rig: &mut Rig) -> Result<()> {
    products(rig, operations::stated_product, 1.0, |row, rows| (row + 1).next_multiple_of(64).min(rows))
}

pub fn dot_beside_product(rig: &mut Rig) -> Result<()> {
    on_sizes(rig, |rig, [m, n, k]| {
        let (x, w, mut y) = (rig.operand(&[m, k], -3..=3)?, rig.operand(&[n, k], -3..=3)?, rig.output(&[m, n])?);
        let (z, v) = (rig.operand(&[m, k], -9..=9)?, rig.operand(&[k], -9..=9)?);
        operations::dot_beside_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, &z.tensor, &v.tensor)?;
        y.equals(|i| dot(x.row(i / n), w.row(i % n)).0 + dot(z.row(i / n), &v.values).0)
    })
}

pub fn sums_beside_product(rig: &mut Rig) -> Result<()> {
    on_sizes(rig, |rig, [m, n, k]| {
        let (x, w, mut y) = (rig.operand(&[m, k], -3..=3)?, rig.operand(&[n, k], -3..=3)?, rig.output(&[m, n])?);
        let [rows] = rig.aligned_case([40]);
        let (z, v) = (rig.operand(&[rows, n], -9..=9)?, rig.operand(&[k], -9..=9)?);
        operations::sums_beside_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, &z.tensor, &v.tensor)?;
        let column = |column: usize| z.values[column..].iter().step_by(n).chain(&v.values).sum();
        let sums: Vec<f64> = (0..n).map(column).collect();
        y.equals(|i| dot(x.row(i / n), w.row(i % n)).0 + sums[i % n])
    })
}

fn chain(rig: &mut Rig, [rows, keys, width, depth]: [usize; 4]) -> Result<()> {
    let mut operand = |shape: [usize; 2]| rig.operand::<f16>(&shape, -1..=1);
    let (q, k, v) = (operand([rows, width])?, operand([keys, width])?, operand([keys, width])?);
    let (q2, k2, mut out) = (operand([rows, depth])?, operand([keys, depth])?, rig.output(&[rows, width])?);
    let [a, b, c, d, e] = [&q, &k, &v, &q2, &k2].map(|array| &array.tensor);
    operations::product_in_chain(&rig.device, &mut out.tensor, a, b, c, d, e)?;
    out.check("a product in a chain", |row| {
        let score = |s: usize| dot(q.row(row), k.row(s)).0 + dot(q2.row(row), k2.row(s)).0;
        weighted_values(width, (0..keys).map(|s| (score(s), v.row(s))))
    })
}

pub fn product_in_chain(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES / 2 {
        let sizes = rig.aligned_case([270, 270, 64, 140]);
        chain(rig, sizes)?;
    }
    // An inner product deeper than the pipeline, a long chain, and several tiles for each block of a GPU.
    let sizes = [[130, 131, 64, 520], [5, 2051, 64, 64], [20_000, 3, 8, 8]];
    sizes.into_iter().try_for_each(|sizes| chain(rig, sizes))
}

pub fn transposed_weights(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, columns, others] = rig.case([20, 64, 10]);
        let w = rig.whole(&[rows, columns], 1..=7000)?;
        let (mut y, mut z) = (rig.output(&[rows, columns])?, rig.output(&[rows, others])?);
        operations::transposed_weights(&rig.device, &mut y.tensor, &mut z.tensor, &w.tensor)?;
        y.equals(|i| w.values[i])?;
        z.equals(|_| 1.0)?;
    }
    Ok(())
}

pub fn first_heads(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape @ [batch, heads, columns] = rig.case([8, 9, 70]);
        let (lengths, mut y) = (rig.indices(&[batch], heads)?, rig.output(&shape)?);
        operations::first_heads(&rig.device, &mut y.tensor, &lengths.tensor)?;
        let is_live = |row: usize| row % heads < live(lengths.values[row / heads], heads);
        y.equals(|i| if is_live(i / columns) { 1.0 } else { y.values[i] })?;
    }
    Ok(())
}
