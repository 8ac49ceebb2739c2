//! What the program's kernels were compiled to.

use std::fmt;

use tile_dsl::{
    launch::{self, GpuCode},
    listing::{LISTINGS, Listing, Source},
};

use crate::code;

/// Every variant of every kernel in this program, by the kernel's name and then in the attribute's order.
///
/// It needs no device. A kernel crate counts once the program uses anything from it.
///
/// ```
/// # use tile_dsl::{In, Out, kernel};
/// #[kernel(cpu(N = [256, 1024]))]
/// fn triple(y: Out<f32, N>, x: In<f32, N>) {
///     y.store(x.load() * 3.0);
/// }
///
/// let variants = tile_runtime::variants();
/// let triples = variants.iter().filter(|variant| variant.name() == "triple");
/// assert!(triples.map(|variant| variant.schedule()).eq(["cpu(N = 256)", "cpu(N = 1024)"]));
/// ```
pub fn variants() -> Vec<Variant> {
    let mut listings: Vec<_> = LISTINGS.iter().collect();
    listings.sort_by_key(|listing| listing.kernel.name);
    listings.into_iter().flat_map(Variant::all_of).collect()
}

/// A kernel as compiled for one target, one set of element types and one schedule.
///
/// It displays as a line of a table: its target, a block's threads and shared memory, and its name.
#[derive(Clone, Copy)]
pub struct Variant {
    kernel: &'static str,
    pub(crate) compiled: &'static launch::Variant,
    pub(crate) source: &'static Source,
}

impl Variant {
    pub(crate) fn all_of(listing: &'static Listing) -> impl Iterator<Item = Self> {
        let pairs = listing.kernel.variants.iter().zip(listing.sources);
        pairs.map(|(compiled, source)| Self { kernel: listing.kernel.name, compiled, source })
    }

    /// The name of the kernel's function.
    pub fn kernel(&self) -> &'static str {
        self.kernel
    }

    /// On a GPU, the name that profilers show, such as `softmax_f16_row4c256`. On the CPU, one such as `softmax<f16>`.
    pub fn name(&self) -> String {
        match (self.gpu(), self.source.types) {
            (Some(code), _) => code.entry.into(),
            (None, "") => self.kernel.into(),
            (None, types) => format!("{}<{}>", self.kernel, types.replace(' ', "")),
        }
    }

    /// `cpu`, or what the PTX is for: `sm_90a`, `sm_80`, or `sm_90a,sm_80` if one module serves both.
    pub fn target(&self) -> &'static str {
        self.gpu().map_or("cpu", |code| match code.architectures {
            [only] => only.name(),
            _ => "sm_90a,sm_80",
        })
    }

    /// The clause of the attribute that would make this schedule alone, such as `gpu(Row = 4, C <= 256)`.
    pub fn schedule(&self) -> &'static str {
        self.source.schedule
    }

    /// The complete module that the driver compiles, if this is a GPU variant.
    pub fn ptx(&self) -> Option<String> {
        self.gpu().and_then(code::ptx)
    }

    fn gpu(&self) -> Option<&'static GpuCode> {
        code::gpu(self.compiled)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (threads, shared) = self.gpu().map_or((1, 0), |code| (code.threads, code.shared_bytes));
        write!(formatter, "{:<12}  {threads:>4} threads  {shared:>6} B shared  {}", self.target(), self.name())
    }
}

impl fmt::Debug for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} from {}", self.name(), self.schedule())
    }
}
