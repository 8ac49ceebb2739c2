//! Shifted and flipped views, and the convolutions that are made of them. Sums are of small whole numbers, and so exact.

use example_kernels::operations;
use rand::Rng;
use test_rig::{Number, PageTable, index_of, segment_of};
use tile_dsl::{Float, f16};
use tile_runtime::Result;

use crate::rig::{CASES, Rig, live};

/// `index + steps`, if that is under `length`.
fn shifted(index: usize, steps: i64, length: usize) -> Option<usize> {
    usize::try_from(index as i64 + steps).ok().filter(|&index| index < length)
}

pub fn moved<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for case in 0..6 * CASES as i32 {
        let shape @ [batch, planes, rows, columns] = rig.case([2, 3, 12, 200]);
        let (lengths, mut y) = (rig.indices(&[batch], columns)?, rig.output::<T>(&shape)?);
        let end = |place: usize| live(lengths.values[place / (planes * rows * columns)], columns);
        let x = rig.whole_where::<T>(&shape, 1..=99, |place| place % columns < end(place))?;
        let mut steps = [1, 3, 20].map(|most| rig.random.random_range(-most..=most));
        if case % 9 == 8 {
            steps[case as usize / 9 % 3] = if case % 2 == 0 { i32::MAX } else { i32::MIN };
        }
        println!("shifts {steps:?}, flips {:03b}", case % 8);
        operations::moved(
            &rig.device,
            &mut y.tensor,
            &x.tensor,
            &lengths.tensor,
            steps[0],
            steps[1],
            steps[2],
            case % 8,
        )?;
        y.equals(|place| {
            let [b, h, row, column] = index_of(place, &shape)[..] else { unreachable!() };
            let source = |axis: usize, index: i64, length: usize| {
                let index = if case >> axis & 1 == 1 { length as i64 - 1 - index } else { index };
                shifted(0, index + i64::from(steps[axis]), length)
            };
            let value = || {
                let line = (b * planes + source(0, h as i64, planes)?) * rows + source(1, row as i64, rows)?;
                Some(x.row(line)[source(2, column as i64 + 1, end(place))?])
            };
            if column < end(place) { value().unwrap_or(0.0) } else { y.values[place] }
        })?;
    }
    Ok(())
}

pub fn moved_in_segments(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [number, rows, columns] = rig.case([9, 70, 90]);
        let (counts, segments) = rig.segments(number, rows)?;
        let (x, mut y) = (rig.whole(&[rows, columns], 1..=99)?, rig.output(&[rows, columns])?);
        operations::moved_in_segments(&rig.device, &mut y.tensor, &x.tensor, &counts.tensor)?;
        y.equals(|place| {
            let (row, at) = (place / columns, |row| x.row(row)[place % columns]);
            let Some(own) = segment_of(&segments, row).map(|number| &segments[number]) else { return y.values[place] };
            let before = if row > own.start { at(row - 1) } else { 0.0 };
            at(row) + 100.0 * before + 10_000.0 * at(own.end - 1 - (row - own.start))
        })?;
    }
    Ok(())
}

pub fn moved_in_pages(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [batch, room, slots, columns] = rig.case([4, 9, 200, 40]);
        let mut table = PageTable::shuffled(&mut rig.random, [batch, room], 8, slots);
        table.corrupt(&mut rig.random);
        let (pages, lengths) = (rig.integers(&table.shape, &table.entries)?, rig.indices(&[batch], table.capacity())?);
        let (x, mut y) = (rig.whole(&[slots, columns], 1..=99)?, rig.output(&[batch, columns])?);
        operations::moved_in_pages(&rig.device, &mut y.tensor, &x.tensor, &pages.tensor, &lengths.tensor)?;
        y.equals(|place| {
            let at = |index| table.slot(place / columns, index).map_or(0.0, |slot| x.row(slot)[place % columns]);
            (1..live(lengths.values[place / columns], table.capacity())).map(|index| at(index - 1) * at(index)).sum()
        })?;
    }
    Ok(())
}

pub fn stencil(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape @ [rows, columns] = rig.case([20, 1100]);
        let (x, w, mut y) = (rig.operand(&shape, -99..=99)?, rig.whole(&[3, 3], -9..=9)?, rig.output(&shape)?);
        example_kernels::stencil(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.equals(|place| {
            let term = |tap: i64| {
                let row = shifted(place / columns, tap / 3 - 1, rows)?;
                Some(x.row(row)[shifted(place % columns, tap % 3 - 1, columns)?] * w.values[tap as usize])
            };
            (0..9).filter_map(term).sum()
        })?;
    }
    Ok(())
}

pub fn causal_convolution<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [batch, steps, channels, taps] = rig.case([2, 40, 300, 20]);
        let (x, w) = (rig.operand::<T>(&[batch, steps, channels], -9..=9)?, rig.whole(&[taps, channels], -9..=9)?);
        let mut y = rig.output(&[batch, steps, channels])?;
        example_kernels::causal_convolution(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.equals(|place| {
            let seen = taps.min(place / channels % steps + 1);
            (0..seen).map(|back| x.values[place - back * channels] * w.row(back)[place % channels]).sum()
        })?;
    }
    Ok(())
}

pub fn depthwise_convolution(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape @ [_, height, width, channels] = rig.case([2, 4, 18, 300]);
        let (x, w, mut y) =
            (rig.operand::<f16>(&shape, -9..=9)?, rig.whole(&[9, channels], -9..=9)?, rig.output(&shape)?);
        example_kernels::depthwise_convolution(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.equals(|place| {
            let [b, row, column, channel] = index_of(place, &shape)[..] else { unreachable!() };
            let term = |tap: i64| {
                let pixel =
                    (b * height + shifted(row, tap / 3 - 1, height)?) * width + shifted(column, tap % 3 - 1, width)?;
                Some(x.row(pixel)[channel] * w.row(tap as usize)[channel])
            };
            (0..9).filter_map(term).sum()
        })?;
    }
    Ok(())
}
