//! Compiles this crate's kernels to PTX.

fn main() {
    tile_build::compile();
}
