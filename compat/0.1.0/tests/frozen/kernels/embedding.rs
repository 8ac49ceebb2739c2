//! `x = token_table[token] + position_table[start + row]`.

use crate::test_rig::{Array, Bound, Number, Placement, Placement::Framed};
use rand::Rng;
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use super::rig::{Rig, describe};

const VOCABULARY: usize = 37;
const POSITIONS: usize = 150;

/// `tokens` holds the same number of ids for each of `starts`.
fn run<T: Number + Float>(
    rig: &mut Rig,
    tokens: &[f64],
    starts: &[f64],
    columns: usize,
    placements @ [x_at, ids_at, tables_at]: [Placement; 3],
) -> Result<()> {
    let (batch, rows) = (starts.len(), tokens.len().checked_div(starts.len()).unwrap_or(3));
    let case = describe!("embedding {} {batch}x{rows}x{columns} from {starts:?} {placements:?}", T::TYPE);
    let (ids, start) = (rig.input::<i32>(&[batch, rows], ids_at, tokens)?, rig.input::<i32>(&[batch], ids_at, starts)?);
    let by_token = rig.noise::<T>(&[VOCABULARY, columns], tables_at, 1.0)?;
    let by_position = rig.noise::<T>(&[POSITIONS, columns], tables_at, 1.0)?;
    let mut x = rig.output::<f32>(&[batch, rows, columns], x_at)?;
    gpu_kernels::embedding(
        &rig.device,
        &mut x.tensor,
        &ids.tensor,
        &by_token.tensor,
        Some(&by_position.tensor),
        &start.tensor,
    )?;

    let look_up = |table: &Array<T>, id: f64, column: usize| {
        if (0.0..table.tensor.shape()[0] as f64).contains(&id) { table.row(id as usize)[column] } else { 0.0 }
    };
    x.check(&case, |row| {
        let position = starts[row / rows] + (row % rows) as f64;
        let sum = |column| look_up(&by_token, tokens[row], column) + look_up(&by_position, position, column);
        (0..columns).map(|column| Bound::exact(sum(column)).rounded::<f32>()).collect()
    })?;

    gpu_kernels::embedding(&rig.device, &mut x.tensor, &ids.tensor, &by_token.tensor, None, &start.tensor)?;
    x.check(&format!("{case}, without positions"), |row| {
        (0..columns).map(|column| Bound::exact(look_up(&by_token, tokens[row], column))).collect()
    })
}

fn ids(rig: &mut Rig, count: usize, below: usize) -> Vec<f64> {
    (0..count).map(|_| rig.random.random_range(0..below) as f64).collect()
}

pub fn embedding_edges(rig: &mut Rig) -> Result<()> {
    for columns in [0, 1, 17, 48, 127, 128, 129, 768, 1023, 1025, 1600, 2053] {
        for [batch, rows] in [[0, 3], [2, 0], [1, 1], [3, 5], [2, 67]] {
            let (tokens, starts) = (ids(rig, batch * rows, VOCABULARY), ids(rig, batch, POSITIONS - rows + 1));
            run::<f16>(rig, &tokens, &starts, columns, [Framed; 3])?;
            run::<bf16>(rig, &tokens, &starts, columns, [Framed; 3])?;
        }
    }
    Ok(())
}

pub fn embedding_views(rig: &mut Rig) -> Result<()> {
    for placements in Placement::mixes() {
        let tokens = ids(rig, 3 * 7, VOCABULARY);
        run::<f16>(rig, &tokens, &[0.0, 143.0, 5.0], 131, placements)?;
        run::<bf16>(rig, &tokens, &[9.0, 0.0, 143.0], 48, placements)?;
    }
    Ok(())
}

pub fn embedding_ids_out_of_range(rig: &mut Rig) -> Result<()> {
    let tokens = [-1.0, 0.0, 36.0, 37.0, i32::MAX.into(), i32::MIN.into(), 38.0, 5.0];
    run::<f16>(rig, &tokens, &[0.0, 148.0], 50, [Framed; 3])?;
    run::<bf16>(rig, &tokens, &[150.0, 1e9], 50, [Placement::Alone; 3])
}
