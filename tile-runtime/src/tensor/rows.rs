//! Cuts a view into the fewest rectangular copies.

use super::layout::{Layout, offsets};

/// A view as planes of `height` rows. A row is `width` contiguous bytes, and starts `pitch` bytes after the one before.
#[derive(Debug, Default)]
pub struct Rows {
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
    start: usize,
    /// The length, and the stride in bytes, of each axis outside a plane.
    outer: Vec<(usize, usize)>,
}

impl Rows {
    pub fn new(layout: &Layout, element_bytes: usize) -> Self {
        if layout.is_empty() {
            return Self { outer: vec![(0, 0)], ..Self::default() };
        }
        // The bytes of an element count as the innermost axis, so that there always is a contiguous one.
        let in_bytes = layout.axes().filter(|&(length, _)| length > 1).map(|(n, stride)| (n, stride * element_bytes));
        let mut outer: Vec<(usize, usize)> = Vec::new();
        for (length, stride) in in_bytes.chain([(element_bytes, 1)]) {
            match outer.last_mut() {
                Some(last) if last.1 == length * stride => *last = (last.0 * length, stride),
                _ => outer.push((length, stride)),
            }
        }
        let width = outer.pop().map_or(0, |(length, _)| length);
        let (height, pitch) = outer.pop().unwrap_or((1, width));
        Self { width, height, pitch, start: layout.offset() * element_bytes, outer }
    }

    /// The length of a packed copy.
    pub fn bytes(&self) -> usize {
        self.outer.iter().map(|&(length, _)| length).product::<usize>() * self.height * self.width
    }

    /// Each plane's offset in the buffer, and in a packed row-major copy.
    pub fn planes(&self) -> impl Iterator<Item = (usize, usize)> {
        offsets(self.start, &self.outer).enumerate().map(|(plane, start)| (start, plane * self.height * self.width))
    }

    /// Each row's offset in the buffer, and in a packed row-major copy.
    pub fn rows(&self) -> impl Iterator<Item = (usize, usize)> {
        self.planes().flat_map(move |(start, packed)| {
            (0..self.height).map(move |row| (start + row * self.pitch, packed + row * self.width))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Result;

    fn cut(layout: &Layout) -> [usize; 4] {
        let rows = Rows::new(layout, 2);
        [rows.planes().count(), rows.height, rows.width, rows.pitch]
    }

    #[test]
    fn a_fresh_tensor_is_one_copy() -> Result<()> {
        assert_eq!(cut(&Layout::padded(&[3, 5, 16], 2)?.0), [1, 1, 480, 480]);
        assert_eq!(cut(&Layout::padded(&[3, 5, 17], 2)?.0), [1, 15, 34, 48]);
        assert_eq!(cut(&Layout::padded(&[3, 5, 1], 2)?.0), [1, 15, 2, 16]);
        Ok(())
    }

    #[test]
    fn other_views_take_a_copy_for_each_plane() -> Result<()> {
        let (layout, _) = Layout::padded(&[3, 5, 16], 2)?;
        assert_eq!(cut(&layout.slice(1, 1..3)?), [1, 3, 64, 160]);
        assert_eq!(cut(&layout.permute(&[1, 0, 2])?), [5, 3, 32, 160]);
        assert_eq!(cut(&layout.permute(&[2, 0, 1])?), [16, 15, 2, 32]);
        assert_eq!(cut(&layout.slice(1, 5..5)?)[0], 0);
        Ok(())
    }
}
