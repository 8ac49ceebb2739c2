//! Room for a copy of a view, with one of its axes contiguous and aligned.

use std::sync::Arc;

use tile_dsl::ElementType;

use super::{Buffer, Layout, View};
use crate::Result;

pub struct Repacked {
    /// The view's distinct elements and their new place, with the contiguous axis last, and as a type that keeps bits.
    pub source: View,
    pub packed: View,
    /// What stands for the view, once those have been copied.
    pub whole: View,
}

impl View {
    /// Takes this for a view of `rank` axes, of which `inner` is to be contiguous. The others stay broadcast if they are.
    pub(crate) fn repacked(&self, rank: usize, inner: usize) -> Result<Repacked> {
        let (size, mut full) = (self.element.size(), self.layout);
        while full.shape().len() < rank {
            full = full.broadcast(0, 1, size)?;
        }
        let repeats = |&(axis, (_, stride)): &(usize, (usize, usize))| axis != inner && stride == 0;
        let repeated =
            Vec::from_iter(full.axes().enumerate().filter(repeats).map(|(axis, (length, _))| (axis, length)));
        let distinct = repeated.iter().try_fold(full, |layout, &(axis, _)| layout.slice(axis, 0..1))?;

        let order = Vec::from_iter((0..rank).filter(|&axis| axis != inner).chain([inner]));
        let source = distinct.permute(&order)?;
        let (packed, bytes) = Layout::padded(source.shape(), size)?;
        let back = Vec::from_iter((0..rank).filter_map(|axis| order.iter().position(|&it| it == axis)));
        let repeat = |layout: Layout, &(axis, length): &(usize, usize)| layout.repeat(axis, length, size);
        let whole = repeated.iter().try_fold(packed.permute(&back)?, repeat)?;

        let buffer = Arc::new(Buffer::scratch(self.device(), bytes)?);
        let element = [ElementType::I8, ElementType::Bf16, ElementType::I32][size.ilog2() as usize];
        Ok(Repacked {
            source: View { layout: source, element, ..self.clone() },
            packed: View { buffer: buffer.clone(), layout: packed, element },
            whole: View { buffer, layout: whole, element: self.element },
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Device, Result};

    #[test]
    fn a_copy_holds_the_same_elements_and_each_once() -> Result<()> {
        let matrix = Device::cpu()?.tensor(&[2, 3], &[1, 2, 3, 4, 5, 6])?.broadcast(0, 50)?;
        for (inner, distinct) in [(2, 6), (3, 6), (1, 300), (0, 6)] {
            let copy = matrix.view.repacked(4, inner)?;
            copy.packed.write(&copy.source.read::<i32>()?)?;
            assert_eq!(copy.whole.read::<i32>()?, matrix.to_vec()?);
            assert_eq!(copy.packed.layout.count(), distinct);
            let strides = Vec::from_iter(copy.whole.layout.axes().map(|(_, stride)| stride));
            assert!((0..4).all(|axis| if axis == inner {
                strides[axis] == 1
            } else {
                strides[axis].is_multiple_of(4)
            }));
        }
        Ok(())
    }
}
