//! Every level that this processor has, against plain loops.
//!
//! Operands are small whole numbers, so that sums are exact in any order, and NaN lies between and around them.

use std::vec;
use std::vec::Vec;

use super::convert::Convert;
use super::dot::Dot;
use super::level::Level;
use super::multiply::multiply_add_at;
use super::unpack::Widened;
use super::{Matrix, PackedRows, narrow, vectorised, widen};
use crate::launch::{CodeOrder, Format, Offset, pack_row};
use crate::{Coding, Float, bf16, e4m3, f16};

#[derive(Clone, Copy, Debug)]
enum Order {
    RowMajor,
    ColumnMajor,
    Scattered,
}

const ORDERS: [Order; 3] = [Order::RowMajor, Order::ColumnMajor, Order::Scattered];
const MARGIN: usize = 64;

fn value(row: usize, column: usize) -> f32 {
    ((row * 7919 + column * 104_729 + row * column * 31) % 1009 % 17) as f32 - 8.0
}

/// The matrix of [`value`], and the memory that it points into.
fn operand<T: Float>(rows: usize, columns: usize, order: Order) -> (Matrix<T>, Vec<T>) {
    let (row_stride, column_stride) = match order {
        Order::RowMajor => (columns + 3, 1),
        Order::ColumnMajor => (1, rows + 3),
        Order::Scattered => (2 * columns + 3, 2),
    };
    let mut memory = vec![T::narrow(f32::NAN); rows * row_stride + columns * column_stride + 2 * MARGIN];
    for row in 0..rows {
        for column in 0..columns {
            memory[MARGIN + row * row_stride + column * column_stride] = T::narrow(value(row, column));
        }
    }
    (Matrix { address: memory[MARGIN..].as_ptr(), rows, columns, row_stride, column_stride }, memory)
}

fn check_product<A: Float, B: Float>([m, n, k]: [usize; 3]) {
    // Adding even a zero to the negative zeros between the rows would show.
    let stride = n + MARGIN;
    let before: Vec<f32> =
        (0..(m + 1) * stride).map(|i| if i / stride < m && i % stride < n { 1.0 } else { -0.0 }).collect();
    let mut expected = before.clone();
    for row in 0..m {
        for column in 0..n {
            expected[row * stride + column] += (0..k).map(|step| value(row, step) * value(step, column)).sum::<f32>();
        }
    }
    for (a_order, b_order) in ORDERS.into_iter().flat_map(|a| ORDERS.map(|b| (a, b))) {
        let ((a, _a_memory), (b, _b_memory)) = (operand::<A>(m, k, a_order), operand::<B>(k, n, b_order));
        for level in Level::available() {
            let mut sum = before.clone();
            unsafe { multiply_add_at(level, a, b, sum.as_mut_ptr(), stride) };
            let wrong = sum.iter().zip(&expected).position(|(sum, expected)| sum.to_bits() != expected.to_bits());
            assert_eq!(wrong, None, "{m}x{n}x{k}, {a_order:?} by {b_order:?}, {level:?}");
        }
    }
}

#[test]
fn products_are_exact_on_ragged_sizes() {
    let edges = [
        [0, 5, 5],
        [5, 0, 5],
        [5, 5, 0],
        [1, 1, 1],
        [64, 64, 64],
        [4, 131, 259],
        [13, 131, 259],
        [6, 128, 256],
        [2, 5, 4099],
    ];
    for shape in edges.into_iter().chain((1..=12).map(|m| [m, 11 * m + 1, 97 - 7 * m])) {
        check_product::<f16, f16>(shape);
        check_product::<f32, bf16>(shape);
        check_product::<bf16, f32>(shape);
    }
}

fn check_dot<T: Float>(rows: usize, columns: usize) {
    let x: Vec<f32> = (0..columns).map(|column| value(column, 3)).chain([f32::NAN; MARGIN]).collect();
    let product = |row| (0..columns).map(|column| value(row, column) * x[column]).sum();
    let expected: Vec<f32> = (0..rows).map(product).chain([0.5]).collect();
    for order in ORDERS {
        let (w, _memory) = operand::<T>(rows, columns, order);
        for level in Level::available() {
            let mut y = vec![0.5; rows + 1];
            unsafe { level.run(Dot { w, x: [&x], y: [&mut y] }) };
            assert_eq!(y, expected, "{rows}x{columns}, {order:?}, {level:?}");
        }
    }
}

#[test]
fn dots_are_exact_on_ragged_sizes() {
    for rows in [0, 1, 3, 4, 5, 19] {
        for columns in [0, 1, 7, 15, 16, 17, 63, 64, 100, 769] {
            check_dot::<i8>(rows, columns);
            check_dot::<e4m3>(rows, columns);
            check_dot::<f16>(rows, columns);
            check_dot::<bf16>(rows, columns);
            check_dot::<f32>(rows, columns);
        }
    }
}

fn check_conversion<From: Float, To: Float>(from: &[From]) {
    let untouched = To::narrow(0.5);
    for level in Level::available() {
        let mut to = vec![untouched; from.len() + MARGIN];
        unsafe { level.run(Convert { from: from.as_ptr(), to: to.as_mut_ptr(), count: from.len() }) };
        for (from, to) in from.iter().zip(&to) {
            let (found, expected) = (to.widen(), To::narrow(from.widen()).widen());
            let same = found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan();
            assert!(same, "{from:?} became {found}, not {expected}, at {level:?}");
        }
        assert_eq!(to[from.len()..], [untouched; MARGIN]);
    }
}

#[test]
fn every_half_widens() {
    check_conversion::<f16, f32>(&(0..=u16::MAX).map(f16::from_bits).collect::<Vec<_>>());
    check_conversion::<bf16, f32>(&(0..=u16::MAX).map(bf16::from_bits).collect::<Vec<_>>());
}

#[test]
fn narrowing_rounds_ties_to_even() {
    // Under every upper half: the ties of both formats, and their neighbours.
    let lower = [0, 1, 0x0fff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff];
    let values: Vec<f32> =
        (0..=0xffff).flat_map(|upper| lower.map(|lower| f32::from_bits(upper << 16 | lower))).collect();
    check_conversion::<f32, f16>(&values);
    check_conversion::<f32, bf16>(&values);
}

#[test]
fn conversions_stop_at_the_end_of_a_run() {
    for count in 0..35 {
        let values: Vec<f32> = (0..count).map(|index| value(index, 1)).collect();
        check_conversion::<f32, f16>(&values);
        check_conversion::<bf16, f32>(&values.into_iter().map(bf16::from_f32).collect::<Vec<_>>());
    }
}

#[test]
fn every_element_type_makes_a_round_trip() {
    fn round_trip<T: crate::Element>(values: [T::Value; 3]) -> [T; 3] {
        let (mut elements, mut widened) = ([T::default(); 3], [T::Value::default(); 3]);
        unsafe {
            narrow(&values, elements.as_mut_ptr());
            widen(elements.as_ptr(), &mut widened);
        }
        assert_eq!(widened.map(T::narrow), elements);
        elements
    }

    let values = [1.5, -2.0, 96.0];
    assert_eq!(round_trip::<f16>(values), values.map(f16::from_f32));
    assert_eq!(round_trip::<bf16>(values), values.map(bf16::from_f32));
    assert_eq!(round_trip::<f32>(values), values);
    assert_eq!(round_trip::<i32>([i32::MIN, -1, i32::MAX]), [i32::MIN, -1, i32::MAX]);
}

#[test]
fn a_vectorised_body_runs_once() {
    let mut calls = 0;
    vectorised(|| calls += 1);
    assert_eq!(calls, 1);
}

#[test]
fn packed_rows_widen() {
    const COLUMNS: usize = 300;
    for (coding, level) in Coding::ALL.into_iter().flat_map(|it| Level::available().map(move |level| (it, level))) {
        let format = Format::new(coding, 16).or(Format::new(coding, 32)).unwrap();
        let codes = Vec::from_iter((0..COLUMNS).map(|column| (column * 37 % (1 << coding.bits().min(6))) as u8));
        let numbers = Vec::from_iter((0..COLUMNS.div_ceil(format.group()) * coding.numbers()).map(|at| value(1, at)));
        let (mut row, mut got) = (vec![0; format.row_bytes(COLUMNS as u32)], [f32::NAN; 384]);
        pack_row::<f16>(format, CodeOrder::Bytes, &codes, &numbers, &mut row);
        let (address, length) = (row.as_ptr(), COLUMNS as u32);
        let rows =
            PackedRows { address, rows: 1, row_bytes: 0, format, is_f16: true, length, first_block: 0, blocks: 3 };
        // SAFETY: both have three blocks.
        unsafe { rows.take(level, Widened { to: got.as_mut_ptr(), stride: 0 }) };
        for (column, &code) in codes.iter().enumerate() {
            let own = &numbers[column / format.group() * coding.numbers()..];
            let expected = match coding.offset() {
                _ if coding == Coding::Fp8 => own[0] * e4m3::from_bits(code).to_f32(),
                Offset::Fixed(zero) => own[0] * (f32::from(code) - zero as f32),
                Offset::Zero => own[0] * (f32::from(code) - own[1]),
                Offset::Minimum => own[0] * f32::from(code) + own[1],
            };
            assert_eq!(got[column], expected, "{coding:?}, column {column}");
        }
    }
}
