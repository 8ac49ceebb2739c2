//! Matrix products.

use crate::view::Input;
use crate::{All, Axis, Float, Parameter, Reducible, Tile, View, target};

/// `sum + a * b`, summed in `f32`. On the GPU it runs on the tensor cores, and a tile `a` is rounded to `b`'s type.
///
/// Views go through the copy pipeline, which `#[kernel]` plans from the calls in the kernel's own body. So name the
/// parameter in the call: `mma(x.at(k), w.at(k).t(), sum)`.
#[inline(always)]
pub fn mma<M: Axis, K, N: Axis, B>(
    a: impl Factor<M, K, B::Element>,
    b: View<'_, B, K, N>,
    sum: Tile<M, N>,
) -> Tile<M, N>
where
    B: Parameter<Element: Float, Access: Input>,
{
    a.multiply(b, Some(sum))
}

/// `a * b`: [`mma`] with nothing to add to.
///
/// Both take two views with all of a looped axis, as in `matmul(x, w.t())`. They then walk its tiles themselves, and
/// keep the tensor cores busy from one to the next.
#[inline(always)]
pub fn matmul<M: Axis, K, N: Axis, B>(a: impl Factor<M, K, B::Element>, b: View<'_, B, K, N>) -> Tile<M, N>
where
    B: Parameter<Element: Float, Access: Input>,
{
    a.multiply(b, None)
}

/// The left side of a product: a tile, or a view with the right side's element type.
#[diagnostic::on_unimplemented(message = "the left side of this product must have axes `({M}, {K})` and hold `{T}`")]
pub trait Factor<M: Axis, K, T: Float> {
    fn multiply<B: Parameter<Element = T>, N: Axis>(self, b: View<'_, B, K, N>, sum: Option<Tile<M, N>>) -> Tile<M, N>;
}

impl<M: Axis, K: Reducible, T: Float> Factor<M, K, T> for Tile<M, K> {
    #[inline(always)]
    fn multiply<B: Parameter<Element = T>, N: Axis>(self, b: View<'_, B, K, N>, sum: Option<Tile<M, N>>) -> Tile<M, N> {
        target::multiply_tile(self, &b, sum)
    }
}

impl<A: Parameter<Element = T, Access: Input>, M: Axis, K: Reducible, T: Float> Factor<M, K, T> for View<'_, A, M, K> {
    #[inline(always)]
    fn multiply<B: Parameter<Element = T>, N: Axis>(self, b: View<'_, B, K, N>, sum: Option<Tile<M, N>>) -> Tile<M, N> {
        target::multiply_views(&self, &b, 1, sum)
    }
}

impl<A: Parameter<Element = T, Access: Input>, M: Axis, K: Axis, T: Float> Factor<M, All<K>, T>
    for View<'_, A, M, All<K>>
{
    #[inline(always)]
    fn multiply<B: Parameter<Element = T>, N: Axis>(
        self,
        b: View<'_, B, All<K>, N>,
        sum: Option<Tile<M, N>>,
    ) -> Tile<M, N> {
        let (a, b) = (self.with::<M, K>(self.rows, self.columns), b.with::<K, N>(b.rows, b.columns));
        target::multiply_views(&a, &b, a.columns.live.div_ceil(K::TILE).max(1), sum)
    }
}
