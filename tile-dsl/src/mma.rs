//! Matrix products.

use crate::view::Input;
use crate::{All, Axis, Float, One, Parameter, Reducible, Span, Tile, Tiles, View, target};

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

/// Two products with a function between them, as in attention. For each of `tiles`, the last first, it does this:
///
/// ```text
/// let (weights, decay) = between(matmul(a, b.at(s)), s);
/// sum = mma(weights, c.at(s), sum * decay);
/// ```
///
/// On Hopper, `between` runs while the tensor cores work on the tile before, which that loop cannot do.
#[inline(always)]
pub fn matmul_chain<A, B, C, M: Axis, K: Reducible, S: Reducible, N: Axis>(
    tiles: Tiles<S>,
    a: View<'_, A, M, K>,
    b: View<'_, B, K, All<S>>,
    c: View<'_, C, All<S>, N>,
    mut between: impl FnMut(Tile<M, S>, Span<S>) -> (Tile<M, S>, Tile<M, One>),
) -> Tile<M, N>
where
    A: Parameter<Element = B::Element, Access: Input>,
    B: Parameter<Element: Float, Access: Input>,
    C: Parameter<Element: Float, Access: Input>,
{
    let (mut sum, Some((last, earlier))) = (Tile::zero(), tiles.split_last()) else { return Tile::zero() };
    #[cfg(target_arch = "nvptx64")]
    if const { B::PLAN.pipeline.stages > 2 || matches!(B::PATH, crate::lowering::Path::Buffered(_)) } {
        return target::multiply_chain(last, earlier, a, b, c, between);
    }
    for s in core::iter::once(last).chain(earlier) {
        let (weights, decay) = between(matmul(a, b.at(s)), s);
        sum = mma(weights, c.at(s), sum * decay);
    }
    sum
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
