//! Matrix products.

use crate::refusal::require_two_sides;
use crate::tile::Number;
use crate::view::{Input, assert_dense};
use crate::walk::Sequence;
use crate::{All, Axis, Float, One, Parameter, Reducible, Span, Tile, Value, View, bf16, e4m3, f16, target};

/// `sum + a * b`, on the tensor cores. The sum is `f32`, except that of two `i8` sides, which is an exact `i32`.
///
/// Both sides hold one type, or one holds 8 bits and is widened to the other's 16. One may be
/// [`Sparse`](crate::Sparse) or [`Packed`](crate::Packed). A tile `a` is rounded to `b`'s type, which the CPU omits for
/// 16 bits. Of `f32` sides the GPU keeps 10 bits of the fraction (TF32).
///
/// Views go through the copy pipeline. `#[kernel]` plans it for the inputs that the body multiplies or hands on, unless
/// the attribute lists them, as in `operands(x, w)`.
#[inline(always)]
pub fn mma<M: Axis, K, N: Axis, B, Sum: Value>(
    a: impl Factor<M, K, B::Element, Sum = Sum>,
    b: View<'_, B, K, N>,
    sum: Tile<M, N, Sum>,
) -> Tile<M, N, Sum>
where
    B: Parameter<Element: Float, Access: Input>,
{
    const { target::assert_operand::<B>() };
    a.multiply(b, Some(sum))
}

/// `a * b`: [`mma`] with nothing to add to.
///
/// Both take two views with all of a looped axis, as in `matmul(x, w.t())`. They then walk its tiles themselves, and
/// keep the tensor cores busy from one to the next. With `split = K` in its schedule, several blocks may share that
/// walk.
#[inline(always)]
pub fn matmul<M: Axis, K, N: Axis, B, Sum: Value>(
    a: impl Factor<M, K, B::Element, Sum = Sum>,
    b: View<'_, B, K, N>,
) -> Tile<M, N, Sum>
where
    B: Parameter<Element: Float, Access: Input>,
{
    const { require_two_sides::<M, N>() };
    const { target::assert_operand::<B>() };
    a.multiply(b, None)
}

/// `(a * b, a * c)` over all of a looped axis, as a gated MLP needs them.
///
/// On Hopper they are one product of twice the width, which reads `a` once. That takes a variant with no `rows` or
/// `split`, whose tile of the looped axis is 128 bytes and is all three views' last. Otherwise they are two [`matmul`]s.
#[inline(always)]
#[allow(clippy::type_complexity, reason = "it is a pair of tiles")]
pub fn dual_matmul<A, B, C, T: Float, M: Axis, K: Axis, N: Axis, Sum: Number + Default>(
    a: View<'_, A, M, All<K>>,
    b: View<'_, B, All<K>, N>,
    c: View<'_, C, All<K>, N>,
) -> (Tile<M, N, Sum>, Tile<M, N, Sum>)
where
    A: Parameter<Element: Times<T, Sum = Sum>, Access: Input>,
    B: Parameter<Element = T, Access: Input>,
    C: Parameter<Element = T, Access: Input>,
{
    #[cfg(target_arch = "nvptx64")]
    if let Some(products) = target::multiply_dual(
        &a.with::<M, K>(a.rows, a.columns),
        &b.with::<K, N>(b.rows, b.columns),
        &c.with::<K, N>(c.rows, c.columns),
        a.columns.live.div_ceil(K::TILE).max(1),
    ) {
        return products.into();
    }
    (matmul(a, b), matmul(a, c))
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
pub fn matmul_chain<A, B, C, T, M: Axis, K: Reducible, S: Reducible, N: Axis>(
    tiles: impl Sequence<S>,
    a: View<'_, A, M, K>,
    b: View<'_, B, K, All<S>>,
    c: View<'_, C, All<S>, N>,
    mut between: impl FnMut(Tile<M, S>, Span<S>) -> (Tile<M, S>, Tile<M, One>),
) -> Tile<M, N>
where
    A: Parameter<Element = T, Access: Input>,
    B: Parameter<Element = T, Access: Input>,
    C: Parameter<Element: Times<C::Element, Sum = f32>, Access: Input>,
    T: Times<T, Sum = f32>,
{
    const { assert_dense::<A>() };
    let Some((last, earlier)) = tiles.split_last() else { return Tile::zero() };
    #[cfg(target_arch = "nvptx64")]
    if const { target::overlaps_chain::<A, B, C, K>() } {
        return target::multiply_chain(last, earlier, a, b, c, between);
    }
    // With the last tile apart, the loop has no checks for dead elements.
    let (weights, _) = between(matmul(a, b.at(last)), last);
    let mut sum = matmul(weights, c.at(last));
    for s in earlier {
        let (weights, decay) = between(matmul(a, b.at(s)), s);
        sum = mma(weights, c.at(s), sum * decay);
    }
    sum
}

/// An element that can multiply a `B`.
#[diagnostic::on_unimplemented(message = "a product cannot multiply `{Self}` by `{B}`")]
pub trait Times<B: Float>: Float {
    /// What the products are added up in.
    type Sum: Number + Default;
}

macro_rules! times {
    ($sum:ty: $(($a:ty, $b:ty)),+) => {
        $(impl Times<$b> for $a {
            type Sum = $sum;
        })+
    };
}

times!(i32: (i8, i8));
times!(f32: (f32, f32), (f16, f16), (bf16, bf16), (e4m3, e4m3));
times!(f32: (f16, i8), (f16, e4m3), (bf16, i8), (bf16, e4m3), (i8, f16), (e4m3, f16), (i8, bf16), (e4m3, bf16));

/// The left side of a product whose right side holds `T`: a tile, or a view.
#[diagnostic::on_unimplemented(message = "the left side of this product must have axes `({M}, {K})`")]
pub trait Factor<M: Axis, K, T: Float> {
    type Sum: Value;

    fn multiply<B: Parameter<Element = T>, N: Axis>(
        self,
        b: View<'_, B, K, N>,
        sum: Option<Tile<M, N, Self::Sum>>,
    ) -> Tile<M, N, Self::Sum>;
}

impl<M: Axis, K: Reducible, T: Times<T>> Factor<M, K, T> for Tile<M, K> {
    type Sum = T::Sum;

    #[inline(always)]
    fn multiply<B: Parameter<Element = T>, N: Axis>(
        self,
        b: View<'_, B, K, N>,
        sum: Option<Tile<M, N, T::Sum>>,
    ) -> Tile<M, N, T::Sum> {
        const { assert_dense::<B>() };
        target::multiply_tile(self, &b, sum)
    }
}

impl<A: Parameter<Element: Times<T>, Access: Input>, M: Axis, K: Reducible, T: Float> Factor<M, K, T>
    for View<'_, A, M, K>
{
    type Sum = <A::Element as Times<T>>::Sum;

    #[inline(always)]
    fn multiply<B: Parameter<Element = T>, N: Axis>(
        self,
        b: View<'_, B, K, N>,
        sum: Option<Tile<M, N, Self::Sum>>,
    ) -> Tile<M, N, Self::Sum> {
        target::multiply_views(&self, &b, 1, sum)
    }
}

impl<A: Parameter<Element: Times<T>, Access: Input>, M: Axis, K: Axis, T: Float> Factor<M, All<K>, T>
    for View<'_, A, M, All<K>>
{
    type Sum = <A::Element as Times<T>>::Sum;

    #[inline(always)]
    fn multiply<B: Parameter<Element = T>, N: Axis>(
        self,
        b: View<'_, B, All<K>, N>,
        sum: Option<Tile<M, N, Self::Sum>>,
    ) -> Tile<M, N, Self::Sum> {
        let (a, b) = (self.with::<M, K>(self.rows, self.columns), b.with::<K, N>(b.rows, b.columns));
        #[cfg(target_arch = "nvptx64")]
        if const { target::splits_product::<M, K, N>() } {
            return target::multiply_split(&a, &b, sum);
        }
        target::multiply_views(&a, &b, a.columns.live.div_ceil(K::TILE).max(1), sum)
    }
}
