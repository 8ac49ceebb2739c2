//! Products that go to an `Atomic`, operands that are held, and sides that lie the other way.

use tile_dsl::{Atomic, In, Length, Out, Tile, kernel, matmul, mma};

/// `total += aᵀ b`, with `a` as a view, or if `choice` is 1 as a tile. The blocks share out `M`, up to its length.
#[kernel(gpu(M = 128, N = 128, K = 96), gpu(M = 192, N = 64, K = 32), cpu(M = 48, N = 40, K = 56))]
pub fn add_transposed_product(
    total: Atomic<f32, (N, K)>,
    a: In<f16, (B, M, N)>,
    b: In<f16, (B, M, K)>,
    lengths: Length<M, B>,
    choice: i32,
) {
    for k in K.tiles() {
        if choice == 1 {
            total.at(k).add_product(a.load().t(), b.at(k));
        } else {
            total.at(k).add_product(a.t(), b.at(k));
        }
    }
}

/// Adds `x wᵀ` to `y`, and its transpose to `transposed`, with `x` as a tile. The blocks share out `K` too.
#[kernel(tile(M = 64, K = 48, N = 64))]
pub fn add_both_ways(y: Atomic<f32, (M, N)>, transposed: Atomic<f32, (N, M)>, x: In<f32, (M, K)>, w: In<bf16, (N, K)>) {
    let x = x.load();
    for n in N.tiles() {
        y.at(n).add_product(x, w.at(n).t());
        transposed.at(n).add_product(w.at(n), x.t());
    }
}

/// `y = 3 x wᵀ`: once in one product, and twice a tile at a time, from the last. `x` is held meanwhile.
#[kernel(gpu(M = 128, N = 64, K = 64, hold = x), gpu(M = 64, N = 32, K = 32, hold = [x, w]), cpu(M = 48, N = 80, K = 96))]
pub fn held_product(y: Out<f32, (M, N)>, x: In<f16, (K, M)>, w: In<f16, (N, K)>) {
    let mut sum = matmul(x.t(), w.t());
    for k in K.tiles().rev() {
        sum = mma(x.at(k).t(), w.at(k).t(), sum);
        sum = mma(x.at(k).t(), w.at(k).t(), sum);
    }
    y.store(sum);
}

/// `y = 2 a b` in `f32`, with `a` as a view and then as a tile. `b` is not contiguous along the summed axis.
#[kernel(tile(M = 64, N = 48, K = 48))]
pub fn tf32_products(y: Out<f32, (M, N)>, a: In<f32, (M, K)>, b: In<f32, (K, N)>) {
    let mut sum = Tile::zero();
    for k in K.tiles() {
        sum = mma(a.at(k), b.at(k), sum);
        sum = mma(a.at(k).load(), b.at(k), sum);
    }
    y.store(sum);
}

/// `y[m, n] = Σ a[m, k] + Σ b[n, k]²`, with no product. `N` and `K` both lie along the columns.
#[kernel(tile(M = 6, N = 20, K <= 100, warps = (2, 2)))]
pub fn rows_across(y: Out<i32, (M, N)>, a: In<i32, (M, K)>, b: In<i32, (N, K)>) {
    y.store(a.reduce_rows(|row| row.sum(K)) + b.reduce_rows(|row| (row * row).sum(K)).t());
}
