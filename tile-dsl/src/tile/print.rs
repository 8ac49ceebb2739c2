//! Looking at a tile while a kernel runs on the CPU.

use crate::{Dim, Tile};
use core::fmt::{self, Debug, Formatter};

/// On the CPU, a line for each row, dead elements included. On the GPU no thread holds the tile, so it shows nothing.
impl<R: Dim, C: Dim, E: Copy + Debug> Debug for Tile<R, C, E> {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tile<{}, {}>", name::<R>(), name::<C>())?;
        if cfg!(target_arch = "nvptx64") {
            return Ok(());
        }
        for row in 0..R::SLOTS {
            for column in 0..C::SLOTS {
                formatter.write_str(if column == 0 { "\n  [" } else { ", " })?;
                self.slot(row, column).fmt(formatter)?;
            }
            formatter.write_str("]")?;
        }
        Ok(())
    }
}

fn name<A>() -> &'static str {
    let path = core::any::type_name::<A>();
    path.rsplit_once("::").map_or(path, |(_, name)| name)
}

impl<R: Dim, C: Dim, E: Copy + Debug> Tile<R, C, E> {
    /// Prints the tile to standard error on the CPU, as `dbg!` would, and returns it. On the GPU it only returns it.
    #[inline(always)]
    #[cfg_attr(target_arch = "nvptx64", allow(unused_variables))]
    pub fn print(self, label: &str) -> Self {
        #[cfg(not(target_arch = "nvptx64"))]
        std::eprintln!("{label} = {self:?}");
        self
    }
}

/// On the GPU these show nothing either. Text would turn them into numbers, on which a cluster's blocks could branch
/// differently.
macro_rules! opaque {
    ($($type:ident),*) => {$(
        #[cfg(target_arch = "nvptx64")]
        impl<A> Debug for crate::$type<A> {
            fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
                formatter.write_str(stringify!($type))
            }
        }
    )*};
}

opaque!(Position, Span, Tiles, Walk);
