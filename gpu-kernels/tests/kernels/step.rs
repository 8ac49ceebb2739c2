//! The kernels that move a step's data: into the residual stream, into the paged cache, and between buffers.

use gpu_kernels::engine::{angles, copy, embed, paged_append, take_columns, take_rows};
use rand::{Rng, seq::SliceRandom};
use test_rig::{Bound, Matrix, Number, Operand, Placement, Placement::Framed, exactly};
use tile_dsl::{Element, Float};
use tile_runtime::{Result, Tensor};

use crate::{
    layer_norm::EPSILON,
    rig::{Rig, describe},
    rms_norm,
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

fn look_up<W>(table: &Matrix<W>, row: i32, column: usize) -> f64 {
    if (0..table.tensor.shape()[0] as i32).contains(&row) { table.row(row as usize)[column] } else { 0.0 }
}

fn run_embed<T: Number + Float, W: Operand>(
    rig: &mut Rig,
    [rows, columns]: [usize; 2],
    at: [Placement; 2],
) -> Result<()> {
    let (case, picks) = (describe!("embed {} {rows}x{columns} {at:?}", W::TYPE), [7, -1, 36, 37]);
    let mut draw =
        |range: std::ops::Range<i32>| Vec::from_iter((0..rows).map(|_| rig.random.random_range(range.clone())));
    let (given, positions, slots) = (draw(-6..39), draw(-1..22), slots(rig, rows, 80));
    let tokens = given.iter().map(|&token| if token < 0 { *picks.get(!token as usize).unwrap_or(&0) } else { token });
    let tokens: Vec<i32> = tokens.collect();
    let values = rig.normal(&[37, columns], 0.0, 1.0);
    let by_token = W::matrix(&rig.device, &mut rig.random, [37, columns], at[1], &values)?;
    let by_position = Matrix::from(rig.noise::<T>(&[20, columns], at[1], 1.0)?);
    let [given, picks, places, held] = [&given[..], &picks, &positions, &slots].map(|values| integers(rig, values));
    let (given, picks, places, held) = (given?, picks?, places?, held?);
    for by_position in [Some(&by_position), None] {
        let (mut x, mut history) =
            (rig.output::<f32>(&[rows, columns], at[0])?, rig.state::<i32>(&[80], at[0], &[99.0; 80])?);
        let (device, table) = (&rig.device, by_position.map(|table| &table.tensor));
        embed(
            device,
            &mut x.tensor,
            &mut history.tensor,
            &given,
            &picks,
            &places,
            &held,
            &by_token.tensor,
            table,
            4.0,
        )?;
        x.check(&case, |row| {
            let position = |column| by_position.map_or(0.0, |table| look_up(table, positions[row], column));
            let sum = |column| 4.0 * look_up(&by_token, tokens[row], column) + position(column);
            (0..columns).map(|column| Bound::exact(sum(column)).rounded::<f32>()).collect()
        })?;
        history
            .equals(|slot| slots.iter().position(|&held| held == slot as i32).map_or(99.0, |row| tokens[row].into()))?;
    }
    Ok(())
}

pub fn embeds<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    for sizes in [[0, 8], [1, 1], [5, 255], [67, 257], [9, 1025]] {
        run_embed::<T, W>(rig, sizes, [Framed; 2])?;
    }
    Placement::mixes().try_for_each(|at| run_embed::<T, W>(rig, [21, 131], at))
}

/// The second rope's frequencies change past a length of 100.
pub fn angles_follow_the_positions(rig: &mut Rig) -> Result<()> {
    let (positions, lengths, width) = ([0, 1, 77, 999_999, 4095, 131_071, 3], [1, 100, 0, 99, 101, 131_072, 700], 130);
    Placement::mixes().try_for_each(|[cos_at, sin_at, table_at]| {
        let mut rope = |stretches: bool| {
            let [magnitude, early, late, power] = [(); 4].map(|()| rig.normal(&[width], 0.0, 0.2));
            let stretch = [late, vec![2.5; width], power];
            [
                [magnitude, early.clone()].concat(),
                if stretches { stretch } else { [early, vec![0.0; width], vec![0.0; width]] }.concat(),
            ]
            .concat()
        };
        let (values, shape) = ([rope(false), rope(true)].concat(), [2, positions.len(), width]);
        let table = rig.input::<f32>(&[2, 5, width], table_at, &values)?;
        let (mut cos, mut sin) = (rig.output::<f32>(&shape, cos_at)?, rig.output::<f32>(&shape, sin_at)?);
        let (at, reached) = (integers(rig, &positions)?, integers(rig, &lengths)?);
        angles(&rig.device, &mut cos.tensor, &mut sin.tensor, &at, &reached, &table.tensor, 100)?;

        let expected = |at: usize, function: fn(f64) -> f64| {
            let (rope, row) = (at / width / positions.len(), at / width % positions.len());
            let [magnitude, early, late, growth, power] =
                [0, 1, 2, 3, 4].map(|number| table.row(5 * rope + number)[at % width]);
            let stretch = (1.0 + growth * (f64::from(lengths[row]) / 100.0 - 1.0)).powf(power);
            let (frequency, error) = match lengths[row] {
                ..=100 => (early, 0.0),
                _ if growth == 0.0 => (late, 0.0),
                // That of the logarithm, and so of the exponent, with the power's own and a few roundings.
                _ => (late * stretch, 2f64.powi(-20) * (1.0 + power.abs() + stretch.log2().abs())),
            };
            let angle = f64::from(frequency as f32 * positions[row] as f32);
            (magnitude * function(angle), magnitude.abs() * (2f64.powi(-21) + error * angle.abs()))
        };
        cos.close_to(|at| expected(at, f64::cos))?;
        sin.close_to(|at| expected(at, f64::sin))
    })
}

/// The sizes are layers, rows, heads of queries, heads of keys and their width. Layers take two ropes in turn.
fn run_append<T: Number + Float>(
    rig: &mut Rig,
    sizes: [usize; 5],
    [rotary, normed]: [bool; 2],
    at: [Placement; 3],
) -> Result<()> {
    const CAPACITY: usize = 9;
    let case = describe!("paged_append {} {sizes:?}, rotary {rotary}, normed {normed}, {at:?}", T::TYPE);
    let [layers, rows, queries, keys, width] = sizes;
    let (pool, all) = ([layers, 2 * keys * CAPACITY, width], queries + 2 * keys);
    let before = rig.normal(&pool, 0.0, 1.0);
    let (mut cache, mut q) =
        (rig.state::<T>(&pool, at[0], &before)?, rig.output::<T>(&[layers, rows, queries, width], at[1])?);
    let (heads, slots) = (rig.noise::<T>(&[layers, rows, all, width], at[2], 1.0)?, slots(rig, rows, CAPACITY));
    let (turns, gains) =
        (RotaryTables::new(rig, [2 * rows, width], at[2])?, rig.noise::<f32>(&[layers, 2, width], at[2], 1.0)?);
    let (cos, sin) = (turns.0[0].tensor.split(0, [2, rows])?, turns.0[1].tensor.split(0, [2, rows])?);
    paged_append(
        &rig.device,
        &mut cache.tensor,
        (queries > 0).then_some(&mut q.tensor),
        &heads.tensor,
        queries as i32,
        (queries + keys) as i32,
        &integers(rig, &slots)?,
        CAPACITY as i32,
        normed.then_some(&gains.tensor),
        EPSILON,
        rotary.then_some(&cos),
        rotary.then_some(&sin),
        &integers(rig, &[1, 0, 1][..layers])?,
    )?;

    let stored = |layer: usize, row: usize, head: usize| {
        let values = heads.row((layer * rows + row) * all + head);
        if head >= queries + keys || !(rotary || normed) {
            return exactly(values);
        }
        let gain = gains.row(2 * layer + usize::from(head >= queries));
        let values = if normed { rms_norm::reference(values, gain) } else { exactly(values) };
        let values = if rotary { turns.turn(&values, (1 - layer % 2) * rows + row) } else { values };
        values.into_iter().map(Bound::rounded::<T>).collect()
    };
    q.check(&case, |place| stored(place / queries / rows, place / queries % rows, place % queries))?;
    cache.check(&case, |place| match slots.iter().position(|&slot| slot == (place % CAPACITY) as i32) {
        Some(row) => stored(place / CAPACITY / (2 * keys), row, queries + place / CAPACITY % (2 * keys)),
        None => exactly(cache.row(place)),
    })
}

pub fn appends<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for width in [2, 30, 64, 66, 128, 130, 256] {
        for [layers, rows, queries, heads] in [[1, 1, 3, 1], [3, 7, 0, 3], [1, 5, 33, 17], [1, 0, 2, 2]] {
            let sizes = [layers, rows, queries, heads, width];
            let options = [[false, false], [true, false], [true, true]];
            options.into_iter().try_for_each(|options| run_append::<T>(rig, sizes, options, [Framed; 3]))?;
        }
    }
    for width in [24, 70] {
        Placement::mixes().try_for_each(|at| run_append::<T>(rig, [2, 5, 3, 2, width], [true; 2], at))?;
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

pub fn rows_are_taken<T: Number + Element>(rig: &mut Rig) -> Result<()> {
    let (rows, columns) = ([4, 0, -1, 6, 7, 4, i32::MAX], 1031);
    Placement::mixes().try_for_each(|[y_at, x_at]| {
        let (x, mut y) =
            (Matrix::from(rig.noise::<T>(&[7, columns], x_at, 1.0)?), rig.output(&[rows.len(), columns], y_at)?);
        take_rows(&rig.device, &mut y.tensor, &x.tensor, &integers(rig, &rows)?)?;
        y.equals(|index| look_up(&x, rows[index / columns], index % columns))
    })
}

pub fn columns_are_taken<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for (at, [rows, width, taken]) in
        Placement::mixes().zip([[1, 1, 1], [5, 300, 257], [9, 70, 1030]].into_iter().cycle())
    {
        let [y_at, x_at] = at;
        let columns = Vec::from_iter((0..taken).map(|_| rig.random.random_range(-1..=width as i32)));
        let (x, mut y) = (rig.noise::<T>(&[rows, width], x_at, 1.0)?, rig.output::<T>(&[rows, taken], y_at)?);
        take_columns(&rig.device, &mut y.tensor, &x.tensor, &integers(rig, &columns)?)?;
        y.equals(|at| x.row(at / taken).get(columns[at % taken] as usize).copied().unwrap_or(0.0))?;
    }
    Ok(())
}
