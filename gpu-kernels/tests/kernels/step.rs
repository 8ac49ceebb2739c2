//! The kernels that move a step's data: into the residual stream, into the paged cache, and between buffers.

use gpu_kernels::engine::{angles, copy, embed, paged_append, take_rows};
use rand::{Rng, seq::SliceRandom};
use test_rig::{Array, Bound, Number, Placement, Placement::Framed, exactly};
use tile_dsl::{Element, Float};
use tile_runtime::{Result, Tensor};

use crate::{
    rig::{Rig, describe},
    rotary::RotaryTables,
};

pub fn integers(rig: &Rig, values: &[i32]) -> Result<Tensor<i32>> {
    rig.device.tensor(&[values.len()], values)
}

/// A slot of its own for each row, except that the second and third miss the cache.
fn slots(rig: &mut Rig, rows: usize, capacity: usize) -> Vec<i32> {
    let mut slots = Vec::from_iter(0..capacity as i32);
    slots.shuffle(&mut rig.random);
    (slots[1], slots[2]) = (-1, capacity as i32);
    slots[..rows].to_vec()
}

fn look_up<T: Number>(table: &Array<T>, row: i32, column: usize) -> f64 {
    if (0..table.tensor.shape()[0] as i32).contains(&row) { table.row(row as usize)[column] } else { 0.0 }
}

fn run_embed<T: Number + Float>(rig: &mut Rig, [rows, columns]: [usize; 2], at: [Placement; 2]) -> Result<()> {
    let (case, picks) = (describe!("embed {} {rows}x{columns} {at:?}", T::TYPE), [7, -1, 36, 37]);
    let mut draw =
        |range: std::ops::Range<i32>| Vec::from_iter((0..rows).map(|_| rig.random.random_range(range.clone())));
    let (given, positions, slots) = (draw(-6..39), draw(-1..22), slots(rig, rows, 80));
    let tokens = given.iter().map(|&token| if token < 0 { *picks.get(!token as usize).unwrap_or(&0) } else { token });
    let tokens: Vec<i32> = tokens.collect();
    let (by_token, by_position) =
        (rig.noise::<T>(&[37, columns], at[1], 1.0)?, rig.noise::<T>(&[20, columns], at[1], 1.0)?);
    let [given, picks, places, held] = [&given[..], &picks, &positions, &slots].map(|values| integers(rig, values));
    let (given, picks, places, held) = (given?, picks?, places?, held?);
    for by_position in [Some(&by_position), None] {
        let (mut x, mut history) =
            (rig.output::<f32>(&[rows, columns], at[0])?, rig.state::<i32>(&[80], at[0], &[99.0; 80])?);
        let (device, table) = (&rig.device, by_position.map(|table| &table.tensor));
        embed(device, &mut x.tensor, &mut history.tensor, &given, &picks, &places, &held, &by_token.tensor, table)?;
        x.check(&case, |row| {
            let position = |column| by_position.map_or(0.0, |table| look_up(table, positions[row], column));
            let sum = |column| look_up(&by_token, tokens[row], column) + position(column);
            (0..columns).map(|column| Bound::exact(sum(column)).rounded::<f32>()).collect()
        })?;
        history
            .equals(|slot| slots.iter().position(|&held| held == slot as i32).map_or(99.0, |row| tokens[row].into()))?;
    }
    Ok(())
}

pub fn embeds<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for sizes in [[0, 8], [1, 1], [5, 255], [67, 257], [9, 1025]] {
        run_embed::<T>(rig, sizes, [Framed; 2])?;
    }
    Placement::mixes().try_for_each(|at| run_embed::<T>(rig, [21, 131], at))
}

pub fn angles_follow_the_positions(rig: &mut Rig) -> Result<()> {
    let (positions, width) = ([0, 1, 77, 4095, 131_071, 999_999], 130);
    Placement::mixes().try_for_each(|[cos_at, sin_at, frequencies_at]| {
        let (frequencies, shape) = (rig.noise::<f32>(&[width], frequencies_at, 0.2)?, [positions.len(), width]);
        let (mut cos, mut sin) = (rig.output::<f32>(&shape, cos_at)?, rig.output::<f32>(&shape, sin_at)?);
        angles(&rig.device, &mut cos.tensor, &mut sin.tensor, &integers(rig, &positions)?, &frequencies.tensor)?;
        let angle = |at: usize| f64::from(frequencies.values[at % width] as f32 * positions[at / width] as f32);
        cos.close_to(|at| (angle(at).cos(), 2f64.powi(-21)))?;
        sin.close_to(|at| (angle(at).sin(), 2f64.powi(-21)))
    })
}

/// The sizes are layers, rows, heads of queries, heads of keys and their width.
fn run_append<T: Number + Float>(rig: &mut Rig, sizes: [usize; 5], rotary: bool, at: [Placement; 3]) -> Result<()> {
    const CAPACITY: usize = 9;
    let case = describe!("paged_append {} {sizes:?}, rotary {rotary}, {at:?}", T::TYPE);
    let [layers, rows, queries, keys, width] = sizes;
    let (pool, all) = ([layers, 2 * keys * CAPACITY, width], queries + 2 * keys);
    let before = rig.normal(&pool, 0.0, 1.0);
    let (mut cache, mut q) =
        (rig.state::<T>(&pool, at[0], &before)?, rig.output::<T>(&[layers, rows, queries, width], at[1])?);
    let (heads, slots) = (rig.noise::<T>(&[layers, rows, all, width], at[2], 1.0)?, slots(rig, rows, CAPACITY));
    let turns = RotaryTables::new(rig, [rows, width], at[2])?;
    let [cos, sin] = turns.0.each_ref().map(|table| rotary.then_some(&table.tensor));
    let ([first_key, first_value], held) = ([queries, queries + keys].map(|head| head as i32), integers(rig, &slots)?);
    let (device, given) = (&rig.device, (queries > 0).then_some(&mut q.tensor));
    paged_append(
        device,
        &mut cache.tensor,
        given,
        &heads.tensor,
        first_key,
        first_value,
        &held,
        CAPACITY as i32,
        cos,
        sin,
    )?;

    let stored = |layer: usize, row: usize, head: usize| {
        let values = heads.row((layer * rows + row) * all + head);
        if rotary && head < queries + keys { turns.rounded::<T>(values, row) } else { exactly(values) }
    };
    q.check(&case, |place| stored(place / queries / rows, place / queries % rows, place % queries))?;
    cache.check(&case, |place| match slots.iter().position(|&slot| slot == (place % CAPACITY) as i32) {
        Some(row) => stored(place / CAPACITY / (2 * keys), row, queries + place / CAPACITY % (2 * keys)),
        None => exactly(cache.row(place)),
    })
}

pub fn appends<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for width in [2, 30, 64, 66, 128] {
        for [layers, rows, queries, heads] in [[1, 1, 3, 1], [3, 7, 0, 3], [1, 5, 33, 17], [1, 0, 2, 2]] {
            let sizes = [layers, rows, queries, heads, width];
            [false, true].into_iter().try_for_each(|rotary| run_append::<T>(rig, sizes, rotary, [Framed; 3]))?;
        }
    }
    for width in [24, 70] {
        Placement::mixes().try_for_each(|at| run_append::<T>(rig, [2, 5, 3, 2, width], true, at))?;
    }
    Ok(())
}

pub fn copies<T: Number + Element>(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|[y_at, x_at]| {
        let shape = [2, 1, 3, 19, 131];
        let (x, mut y) = (rig.noise::<T>(&shape, x_at, 100.0)?, rig.output::<T>(&shape, y_at)?);
        copy(&rig.device, &mut y.tensor, &x.tensor)?;
        y.equals(|index| x.values[index])
    })
}

pub fn rows_are_taken(rig: &mut Rig) -> Result<()> {
    let (rows, columns) = ([4, 0, -1, 6, 7, 4, i32::MAX], 1031);
    Placement::mixes().try_for_each(|[y_at, x_at]| {
        let (x, mut y) = (rig.noise::<f32>(&[7, columns], x_at, 1.0)?, rig.output(&[rows.len(), columns], y_at)?);
        take_rows(&rig.device, &mut y.tensor, &x.tensor, &integers(rig, &rows)?)?;
        y.equals(|index| look_up(&x, rows[index / columns], index % columns))
    })
}
