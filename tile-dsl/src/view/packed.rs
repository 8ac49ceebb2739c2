//! Where the rows of a packed view lie.

use super::View;
use crate::lowering::Format;
use crate::{Dim, Parameter};

/// Whether a view with these columns has a packed tensor's own rows. Otherwise it is their transpose.
pub(crate) const fn is_packed_along<P: Parameter, C: Dim>() -> bool {
    matches!(P::PACKED, Some(axis) if axis == C::ID)
}

/// These are for a view that has the tensor's own rows.
impl<P: Parameter, R, C> View<'_, P, R, C> {
    #[inline(always)]
    pub(crate) fn format(&self) -> Format {
        Format::from_word(self.columns.stride as u64)
    }

    /// Where one of the view's rows starts, and whether it is live.
    #[inline(always)]
    pub(crate) fn row_start(&self, row: u32) -> (*const u8, bool) {
        let start = self.address.wrapping_add(self.rows.start.wrapping_add(row) as usize * self.rows.stride);
        (start.cast_const().cast(), (row < self.rows.live) & self.present)
    }
}
