//! Turns each schedule into variants: a layout of threads, a path for each parameter, and a map of shared memory.

mod elements;
mod fit;
mod mma_sync;
mod scratch;
mod simt;
mod sliced;
mod split;
mod variant;
mod wgmma;

use crate::attribute::{Schedule, Target};
use crate::kernel::Kernel;
use syn::Result;
use tile_plan::ElementType;
use tile_plan::plan::Architecture::{self, Sm80, Sm90a};

pub use elements::{combinations, of_parameters as elements_of};
pub use variant::Variant;
pub use wgmma::Map;

/// The most shared memory that a block can have on Hopper.
const MAX_SHARED_BYTES: u32 = 227 * 1024;
/// The most that a block can have on every GPU from sm_80 on.
const SM_80_SHARED_BYTES: u32 = 99 * 1024;

/// The variants that `schedules` make for one set of element types.
pub fn variants(kernel: &Kernel, schedules: &[Schedule], generics: &[ElementType]) -> Result<Vec<Variant>> {
    let (on_cpu, on_gpu): (Vec<_>, Vec<_>) = schedules.iter().partition(|each| each.target == Target::Cpu);
    let (on_sm_80, on_any): (Vec<_>, Vec<_>) = on_gpu.into_iter().partition(|each| each.is_for_sm_80());
    let plan = |schedules: &[&Schedule], architectures| gpu_variants(kernel, schedules, generics, architectures);
    let (sliced, on_any): (Vec<_>, Vec<_>) = on_any.into_iter().partition(|each| each.hints.slices.is_some());
    let mut variants = plan(&sliced, &[Sm90a, Sm80])?;
    if !on_sm_80.is_empty() {
        variants.extend(plan(&on_any, &[Sm90a])?);
        variants.extend(plan(&on_sm_80, &[Sm80])?);
    } else if kernel.products.exist() {
        variants.extend(plan(&on_any, &[Sm90a])?);
        let defaults = mma_sync::default_schedules(kernel, &on_any, &elements::of_parameters(kernel, generics)?);
        variants.extend(plan(&Vec::from_iter(&defaults), &[Sm80])?);
    } else {
        let shared = plan(&on_any, &[Sm90a, Sm80])?;
        if shared.iter().all(|variant| variant.shared_bytes <= SM_80_SHARED_BYTES) {
            variants.extend(shared);
        } else {
            variants.extend(plan(&on_any, &[Sm90a])?);
            variants.extend(plan(&on_any, &[Sm80])?);
        }
    }
    for schedule in on_cpu {
        let variant = Variant::new(kernel, schedule, generics)?;
        fit::check(kernel, schedule, &variant)?;
        variants.push(variant);
    }
    Ok(variants)
}

fn gpu_variants(
    kernel: &Kernel,
    schedules: &[&Schedule],
    generics: &[ElementType],
    architectures: &'static [Architecture],
) -> Result<Vec<Variant>> {
    let new = |schedule| {
        let mut variant = Variant { architectures, ..Variant::new(kernel, schedule, generics)? };
        if architectures == [Sm80] {
            variant.name.push_str("_sm80");
        }
        Result::Ok(variant)
    };
    let mut variants = Vec::new();
    for schedule in schedules {
        let mut variant = new(schedule)?;
        match (kernel.products.exist(), schedule.hints.slices, architectures) {
            (true, Some(slices), _) => sliced::plan(kernel, schedule, &mut variant, slices)?,
            (true, None, [Sm80]) => mma_sync::plan(kernel, schedule, &mut variant)?,
            (true, None, _) => wgmma::plan(kernel, schedule, &mut variant)?,
            (false, ..) => simt::plan(kernel, schedule, &mut variant, true)?,
        }
        fit::check(kernel, schedule, &variant)?;
        variants.push(variant);
    }
    // One variant without vectors takes the views that the others refuse.
    if !kernel.products.exist()
        && let Some(schedule) = schedules.iter().max_by_key(|schedule| capacity(kernel, schedule))
    {
        let mut variant = Variant { is_strided: true, ..new(schedule)? };
        variant.name.push_str("_strided");
        (variant.hints.max_blocks, variant.hints.registers) = (None, None);
        simt::plan(kernel, schedule, &mut variant, false)?;
        variants.push(variant);
    }
    Ok(variants)
}

/// The product of the sizes that limit which calls a schedule takes.
fn capacity(kernel: &Kernel, schedule: &Schedule) -> u64 {
    let is_grouped = |name| kernel.group().is_some_and(|(of, _)| kernel.axes[of].name == name);
    let limits = schedule.sizes.iter().filter(|size| size.whole || is_grouped(size.axis.clone()));
    limits.map(|size| u64::from(size.tile)).product()
}
