//! The kinds of tensor parameter. `#[kernel]` reads the element type and the axes that follow each name.

/// `In<T, Axes>`: a tensor that the kernel reads.
pub enum In {}

/// `Weights<T, Axes>`: an input that seldom changes. On the GPU a block fetches its part while the launch before still
/// runs; the device gives up that overlap whenever a launch in flight writes the tensor.
pub enum Weights {}

/// `Out<T, Axes>`: a tensor that the kernel writes. Each block owns its tile, so kernels cannot race.
pub enum Out {}

/// `InOut<T, Axes>`: an output whose block can also read its own tile.
pub enum InOut {}

/// `Atomic<T, Axes>`: an `f32` or `i32` tensor that any block can add to, and that none can read or store. It need not
/// have the grid's axes. Blocks add in no fixed order, so a sum of floats may round differently from run to run.
pub enum Atomic {}

/// `Scatter<T, Axes>`: a tensor that any block can write at indices, and that none can read. It need not have the
/// grid's axes.
pub enum Scatter {}

/// `Segments<A, B>`: an `i32` vector of counts, which says that axis `A` is that many sequences, end to end.
///
/// A block sees one of them, and `B` is its number. Indices and positions along `A` count from its start. A negative
/// count is 0, and what passes the tensors' end is cut off, so no counts make two segments overlap.
pub enum Segments {}

/// `Pages<A, Axes, SIZE>`: an `i32` table with a row for each index of the untiled grid axes `Axes`. Index `i` of
/// looped axis `A` is then index `row[i / SIZE] * SIZE + i % SIZE` of the inputs, which reads as zero if that is out of
/// range.
///
/// `SIZE` is a power of two. `A` is as long as a row has room for, unless a [`Length`] or the loop ends it sooner.
pub enum Pages {}

/// `Pick<A, Axes>`: an `i32` tensor over untiled grid axes, holding the one index of axis `A` at which inputs are read.
/// At an index out of range they read as zeros.
pub enum Pick {}

/// `Origin<A, Axes>`: an `i32` tensor over untiled grid axes, holding the index at which axis `A` starts.
/// It shifts [`Span::index`](crate::Span::index) and masks, not the place in memory.
pub enum Origin {}

/// `Length<A, Axes>`: an `i32` tensor over untiled grid axes, holding how much of axis `A` is live.
/// It is clamped to the tensors' length, and what lies beyond it may hold anything.
pub enum Length {}

/// [`In`] or [`Weights`]: what a product can take as a view.
#[diagnostic::on_unimplemented(message = "this takes an input, not an output")]
pub trait Input: Readable {}

#[diagnostic::on_unimplemented(message = "an `{Self}` parameter cannot be read", note = "declare it as `InOut`")]
pub trait Readable {}

#[diagnostic::on_unimplemented(
    message = "an input cannot be written",
    note = "declare it as `Out` or `InOut`",
    note = "an `Atomic` parameter can only be added to, and a `Scatter` written with `store_at`"
)]
pub trait Writable {}

impl Input for In {}
impl Input for Weights {}
impl Readable for In {}
impl Readable for Weights {}
impl Readable for InOut {}
impl Writable for Out {}
impl Writable for InOut {}
