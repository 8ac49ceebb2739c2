//! What the GPU asks of a body. One thread, with no barriers and no layout, asks none of it.
#![allow(clippy::extra_unused_type_parameters, reason = "the GPU needs them")]

pub(crate) const fn assert_inert<T>() {}
pub(crate) const fn assert_columns<C>() {}
pub(crate) const fn assert_scans<A>() {}
pub(crate) const fn assert_operand<P>() {}
pub(crate) const fn assert_takes_products<P, C>() {}
