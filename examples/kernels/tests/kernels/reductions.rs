//! Reductions and scans. They work on integers, so any order of combining that is allowed gives the same bits.

use example_kernels::operations;
use test_rig::Array;
use tile_runtime::Result;

use crate::rig::Rig;

const CHOICES: i32 = 8;

fn scanned(line: &[i32]) -> i32 {
    line.iter().fold(0, |value: i32, &x| value.wrapping_mul(x).wrapping_add(1))
}

/// The part of a line that its scan has combined at one place.
fn up_to(line: &[i32], place: usize, choice: i32) -> &[i32] {
    if choice == 7 { &line[place..] } else { &line[..=place] }
}

fn reduced(line: &[i32], choice: i32) -> i32 {
    let (lowest, highest) = line.iter().fold((i32::MAX, i32::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    match choice {
        0 | 7 => scanned(line),
        1 => line.iter().sum(),
        2 => highest,
        3 | 5 => lowest,
        4 => line.iter().fold(0, |bits, x| bits ^ x),
        _ => line.iter().position(|&x| x == highest && x >= 0).map_or(-1, |first| first as i32),
    }
}

/// Odd numbers, whose products never wrap to zero. In two of three rounds they have one sign, so a dead zero would
/// show.
fn input(rig: &mut Rig, shape: [usize; 2], round: i32) -> Result<Array<i32>> {
    let halves = rig.whole_numbers(shape[0] * shape[1], [-20..=20, -40..=-1, 1..=40][round as usize % 3].clone());
    rig.array(&shape, &halves.iter().map(|half| 2.0 * half + 1.0).collect::<Vec<_>>())
}

pub fn along_columns(rig: &mut Rig) -> Result<()> {
    for round in 0..3 * CHOICES {
        let shape @ [rows, columns] = rig.case([12, 400]);
        let (x, mut prefixes, mut results) = (input(rig, shape, round)?, rig.output(&shape)?, rig.output(&[rows])?);
        operations::along_columns(&rig.device, &mut prefixes.tensor, &mut results.tensor, &x.tensor, round / 3)?;
        let lines: Vec<Vec<i32>> = (0..rows).map(|row| x.row(row).iter().map(|&x| x as i32).collect()).collect();
        prefixes.equals(|i| scanned(up_to(&lines[i / columns], i % columns, round / 3)).into())?;
        results.equals(|row| reduced(&lines[row], round / 3).into())?;
    }
    Ok(())
}

pub fn along_rows(rig: &mut Rig) -> Result<()> {
    for round in 0..3 * CHOICES {
        let shape @ [rows, columns] = rig.case([48, 50]);
        let (x, mut prefixes, mut results) = (input(rig, shape, round)?, rig.output(&shape)?, rig.output(&[columns])?);
        operations::along_rows(&rig.device, &mut prefixes.tensor, &mut results.tensor, &x.tensor, round / 3)?;
        let line = |column: usize| (0..rows).map(|row| x.row(row)[column] as i32).collect::<Vec<_>>();
        prefixes.equals(|i| scanned(up_to(&line(i % columns), i / columns, round / 3)).into())?;
        results.equals(|column| reduced(&line(column), round / 3).into())?;
    }
    Ok(())
}
