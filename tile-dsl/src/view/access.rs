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

/// `Origin<A, Axes>`: an `i32` tensor over untiled grid axes, holding the index at which axis `A` starts.
/// It shifts [`Span::index`](crate::Span::index) and masks, not the place in memory.
pub enum Origin {}

/// `Length<A, Axes>`: an `i32` tensor over untiled grid axes, holding how much of axis `A` is live.
/// It is clamped to the tensors' length, and what lies beyond it may hold anything.
pub enum Length {}

#[diagnostic::on_unimplemented(message = "this takes an input, not an output")]
pub trait Input: Readable {}

#[diagnostic::on_unimplemented(message = "an `{Self}` parameter cannot be read", note = "declare it as `InOut`")]
pub trait Readable {}

#[diagnostic::on_unimplemented(
    message = "an input cannot be written",
    note = "declare it as `Out` or `InOut`",
    note = "an `Atomic` parameter can only be added to"
)]
pub trait Writable {}

impl Input for In {}
impl Input for Weights {}
impl Readable for In {}
impl Readable for Weights {}
impl Readable for InOut {}
impl Writable for Out {}
impl Writable for InOut {}
