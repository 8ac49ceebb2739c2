//! Proves that two views of one buffer have no element in common.

use super::layout::Layout;

/// True only if no element is in both.
///
/// Views may interleave, as two ranges of a matrix's columns do. Those are apart within each row, which is to say
/// modulo the row's stride, so every stride of either view is tried as a period.
pub fn disjoint(a: &Layout, b: &Layout) -> bool {
    if a.is_empty() || b.is_empty() {
        return true;
    }
    let (first, second) = if a.offset() <= b.offset() { (a, b) } else { (b, a) };
    let apart_modulo = |period: usize| {
        let gap = (second.offset() - first.offset()) % period;
        reach(first, period) < gap && gap + reach(second, period) < period
    };
    apart_modulo(usize::MAX) || a.axes().chain(b.axes()).any(|(_, stride)| stride > 0 && apart_modulo(stride))
}

/// The distance from the first element to the last, with strides taken modulo `period`.
fn reach(layout: &Layout, period: usize) -> usize {
    layout.axes().map(|(length, stride)| (length - 1) * (stride % period)).sum()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::{Result, tensor::layout::offsets};

    fn elements(layout: &Layout) -> HashSet<usize> {
        offsets(layout.offset(), &layout.axes().collect::<Vec<_>>()).collect()
    }

    #[test]
    fn column_ranges_are_disjoint_even_as_heads() -> Result<()> {
        let (matrix, _) = Layout::padded(&[2, 7, 36], 2)?;
        let heads = |columns| matrix.slice(2, columns)?.split(2, [3, 4])?.permute(&[0, 2, 1, 3]);
        assert!(disjoint(&heads(0..12)?, &heads(12..24)?));
        assert!(disjoint(&heads(24..36)?, &matrix.slice(2, 0..24)?));
        assert!(!disjoint(&heads(0..12)?, &heads(11..23)?));
        assert!(!disjoint(&matrix, &matrix));
        Ok(())
    }

    #[test]
    fn boxes_of_a_matrix_are_judged_exactly_and_other_views_soundly() -> Result<()> {
        let (matrix, _) = Layout::padded(&[3, 6], 4)?;
        let ranges = |length: usize| (0..length).flat_map(move |start| (start..=length).map(move |end| start..end));
        let mut boxes = Vec::new();
        for rows in ranges(3) {
            for columns in ranges(6) {
                boxes.push(matrix.slice(0, rows.clone())?.slice(1, columns)?);
            }
        }
        let mut combs = Vec::new();
        for whole in &boxes {
            for teeth in [2, 3] {
                let Ok(split) = whole.split(1, [whole.shape()[1] / teeth, teeth]) else { continue };
                combs.extend([split.select(2, 0)?, split.slice(2, 1..teeth)?.permute(&[2, 0, 1])?]);
            }
        }
        let views: Vec<_> = boxes.iter().chain(&combs).map(|view| (view, elements(view))).collect();
        for (i, (a, in_a)) in views.iter().enumerate() {
            for (j, (b, in_b)) in views.iter().enumerate() {
                if disjoint(a, b) || i.max(j) < boxes.len() {
                    assert_eq!(disjoint(a, b), in_a.is_disjoint(in_b), "{a:?} and {b:?}");
                }
            }
        }
        Ok(())
    }
}
