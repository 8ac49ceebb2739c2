//! Products that go straight to a tensor that all blocks share.

use super::{Input, assert_dense};
use crate::refusal::require;
use crate::{Atomic, Axis, Float, Parameter, Tile, View, target};

impl<P: Parameter<Access = Atomic, Element = f32>, R: Axis, C: Axis> View<'_, P, R, C> {
    /// Adds `a * b`, on the tensor cores. One side is a view of 16 bits, and the other another or a tile, which is
    /// rounded to the same type on the GPU.
    ///
    /// The product is never a tile, so its axes may lie any way. It may sum along a grid axis, since each block adds
    /// the part that it has.
    #[inline(always)]
    pub fn add_product<A, B>(&self, a: A, b: B)
    where
        (A, B): Sides<R, C>,
    {
        const {
            require(
                size_of::<<(A, B) as Sides<R, C>>::Element>() == 2,
                &["`add_product` takes views of `f16` or `bf16`: for any other, `add` a `matmul`"],
            );
            target::assert_takes_products::<P, C>();
        }
        (a, b).add_to(self);
    }
}

/// The two sides of a product with rows along `R` and columns along `C`.
#[diagnostic::on_unimplemented(
    message = "these are not the sides of a product with axes `({R}, {C})`",
    note = "one is a view, and the other a tile or a view of the same type; narrow a looped axis with `at`"
)]
pub trait Sides<R: Axis, C: Axis> {
    type Element: Float;

    fn add_to<P: Parameter<Element = f32>>(self, total: &View<'_, P, R, C>);
}

impl<A, B, R: Axis, S: Axis, C: Axis> Sides<R, C> for (View<'_, A, R, S>, View<'_, B, S, C>)
where
    A: Parameter<Element: Float, Access: Input>,
    B: Parameter<Element = A::Element, Access: Input>,
{
    type Element = A::Element;

    #[inline(always)]
    fn add_to<P: Parameter<Element = f32>>(self, total: &View<'_, P, R, C>) {
        const { assert_dense::<A>() };
        const { assert_dense::<B>() };
        target::add_views(total, &self.0, &self.1);
    }
}

impl<B: Parameter<Element: Float, Access: Input>, R: Axis, S: Axis, C: Axis> Sides<R, C>
    for (Tile<R, S>, View<'_, B, S, C>)
{
    type Element = B::Element;

    #[inline(always)]
    fn add_to<P: Parameter<Element = f32>>(self, total: &View<'_, P, R, C>) {
        const { assert_dense::<B>() };
        target::add_tile_by_view(total, self.0, &self.1);
    }
}

impl<A: Parameter<Element: Float, Access: Input>, R: Axis, S: Axis, C: Axis> Sides<R, C>
    for (View<'_, A, R, S>, Tile<S, C>)
{
    type Element = A::Element;

    #[inline(always)]
    fn add_to<P: Parameter<Element = f32>>(self, total: &View<'_, P, R, C>) {
        const { assert_dense::<A>() };
        target::add_view_by_tile(total, &self.0, self.1);
    }
}
