//! One list of tests, run on each device.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use rand::{SeedableRng, rngs::StdRng};
use tile_runtime::{Device, Result};

/// The CPU that all tests share.
pub fn cpu() -> Device {
    static CPU: LazyLock<Result<Device>> = LazyLock::new(Device::cpu);
    CPU.clone().unwrap_or_else(|error| panic!("{error}"))
}

/// The GPU that all tests share, so that the driver compiles each variant once.
pub fn gpu() -> Device {
    static GPU: LazyLock<Result<Device>> = LazyLock::new(|| Device::cuda(0));
    GPU.clone().unwrap_or_else(|error| panic!("{error}"))
}

/// A device of the same kind, on which no other test launches or allocates.
pub fn reopen(device: &Device) -> Result<Device> {
    if device.is_gpu() { Device::cuda(0) } else { Device::cpu() }
}

/// Random numbers that a test's name fixes.
pub fn seeded(test: &str) -> StdRng {
    let mut seed = DefaultHasher::new();
    test.hash(&mut seed);
    StdRng::seed_from_u64(seed.finish())
}

/// Makes the modules `cpu` and `gpu`, of which the second is ignored by default.
///
/// A line `module: function, function;` makes a test of each function, which takes what `$rig` makes of a device and
/// [`seeded`] numbers. A line `name = module<Types>: function;` gives the functions those types, in the module `name`.
///
/// The test `gpu::every_variant_runs` runs the others again, through [`every_variant_runs`](crate::every_variant_runs).
/// It leaves out those under `unrotated`, which need the variant that the launcher chooses, or are too large to repeat.
#[macro_export]
macro_rules! table {
    (mod $name:ident, $device:ident, $rig:expr, $attributes:tt {
        $($line:ident $(= $module:ident<$($type:ty),+>)?: $($test:ident),+;)*
    } $(rotating $rotated:tt)?) => {
        mod $name {
            use super::*;
            $($crate::table!(@line [$device, $rig, $attributes] [$($test)+] $line $($module [$($type),+])?);)*
            $($crate::table!(@rotation $device $attributes $rotated);)?
        }
    };
    (@line $setup:tt [$($test:ident)+] $module:ident) => {
        $($crate::table!(@test $setup $test $module []);)+
    };
    (@line $setup:tt [$($test:ident)+] $name:ident $module:ident $types:tt) => {
        mod $name {
            use super::*;
            $($crate::table!(@test $setup $test $module $types);)+
        }
    };
    (@test [$device:ident, $rig:expr, [$($attribute:tt)*]] $test:ident $module:ident [$($type:ty),*]) => {
        #[test]
        $($attribute)*
        pub fn $test() -> tile_runtime::Result<()> {
            $module::$test::<$($type),*>(&mut $rig($crate::$device(), $crate::seeded(stringify!($test))))
        }
    };
    (@rotation $device:ident [$($attribute:tt)*] {
        $($line:ident $(= $module:ident<$($type:ty),+>)?: $($test:ident),+;)*
    }) => {
        #[test]
        $($attribute)*
        fn every_variant_runs() {
            let lines: &[&[$crate::Test]] = &[$($crate::table!(@list [$($test)+] $line $($module)?)),*];
            $crate::every_variant_runs(&$crate::$device(), &lines.concat());
        }
    };
    (@list [$($test:ident)+] $module:ident) => {
        &[$((stringify!($test), &$test)),+]
    };
    (@list [$($test:ident)+] $name:ident $module:ident) => {
        &[$((concat!(stringify!($name), "::", stringify!($test)), &$name::$test)),+]
    };
    (
        $rig:expr;
        both { $($both:tt)* }
        gpu { $($gpu:tt)* }
        $(unrotated { both { $($unrotated_both:tt)* } gpu { $($unrotated_gpu:tt)* } })?
    ) => {
        $crate::table!(mod cpu, cpu, $rig, [] { $($both)* $($($unrotated_both)*)? });
        $crate::table!(mod gpu, gpu, $rig, [#[ignore = "needs a GPU"]] {
            $($both)* $($gpu)* $($($unrotated_both)* $($unrotated_gpu)*)?
        } rotating { $($both)* $($gpu)* });
    };
}
