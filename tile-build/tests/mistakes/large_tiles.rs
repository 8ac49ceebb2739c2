#![no_std]
use tile_dsl::{Float, In, Out, kernel, matmul};

#[kernel(
    gpu(Row = 4, C <= 1024),
    gpu(Row = 64, C <= 4096), //~ a tile of (Row = 64, C = 4096) needs 2048 registers a thread, and a thread has 255
)]
pub fn registers<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    y.store(x.load());
}

#[kernel(gpu(Row = 8, C <= 1024, registers = 32))] //~ needs 64 registers a thread, and a thread has 32
pub fn capped<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    y.store(x.load());
}

#[kernel(gpu(M = 256, N = 256, K = 64))] //~ and a thread has 232. This schedule would do: `gpu(M = 128, N = 256, K = 64)`
pub fn accumulator<T: Float>(y: Out<T, (M, N)>, x: In<T, (M, K)>, w: In<T, (N, K)>) {
    y.store(matmul(x, w.t()));
}

#[kernel(gpu(M = 128, N = 256, K = 256))] //~ bytes of shared memory, and a block has
pub fn shared_memory<T: Float>(y: Out<T, (M, N)>, x: In<T, (M, K)>, w: In<T, (N, K)>) {
    y.store(matmul(x, w.t()));
}

#[kernel(cpu(Row = 4096, C = 4096))] //~ a tile of (Row = 4096, C = 4096) has 16777216 elements
pub fn stack<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    y.store(x.load());
}
