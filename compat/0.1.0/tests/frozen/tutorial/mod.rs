//! The tutorial's kernels on each device, and the tools that it shows. Tests that need a GPU run with `--ignored`.

mod kernels;
mod tools;

use tile_dsl::f16;

/// Multiples of 1/8 from -1 to 1, which `f16` holds exactly, and whose products sum exactly in `f32`.
fn eighths(count: usize, seed: usize) -> Vec<f16> {
    (seed..seed + count).map(|index| f16::from_f32((index * index % 251 % 17) as f32 / 8.0 - 1.0)).collect()
}
