//! The way down to PTX.

/// Inline PTX for use in [`Tile::map`](crate::Tile::map), with the expression that stands for it on the CPU.
///
/// The template's first operand is the result, and the inputs follow. Each is an `f32`, an `i32` or a `u32`.
///
/// ```
/// fn reverse_bits(x: i32) -> i32 {
///     // SAFETY: the instruction touches only its operands.
///     unsafe { tile_dsl::ptx!("brev.b32 {}, {};", (x) -> i32, cpu = x.reverse_bits()) }
/// }
/// assert_eq!(reverse_bits(1), i32::MIN);
/// ```
///
/// # Safety
/// The PTX must compute its result from its inputs alone: no memory, no other thread, and no trap on any input, since
/// dead elements hold anything.
#[macro_export]
macro_rules! ptx {
    ($template:literal, ($($input:expr),*) -> $type:ty, cpu = $twin:expr $(,)?) => {{
        let result: $type;
        #[cfg(target_arch = "nvptx64")]
        ::core::arch::asm!($template, out(reg32) result, $(in(reg32) $input,)* options(pure, nomem));
        #[cfg(not(target_arch = "nvptx64"))]
        {
            // The host's build, which reports errors first, must ask for `unsafe` too.
            unsafe fn inline_ptx() {}
            inline_ptx();
            result = $twin;
        }
        result
    }};
}
