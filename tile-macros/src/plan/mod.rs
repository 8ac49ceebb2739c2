//! Turns each schedule into variants: a layout of threads, a path for each parameter, and a map of shared memory.

mod elements;
mod fit;
mod mma_sync;
mod scratch;
mod simt;
mod split;
mod variant;
mod wgmma;

use crate::attribute::{Attribute, Group, Schedule, Target};
use crate::kernel::Kernel;
use syn::Result;
use tile_plan::ElementType;
use tile_plan::plan::Architecture::{self, Sm80, Sm90a};

pub use variant::Variant;
pub use wgmma::Map;

/// The most shared memory that a block can have on Hopper.
const MAX_SHARED_BYTES: u32 = 227 * 1024;
/// The most that a block can have on every GPU from sm_80 on.
const SM_80_SHARED_BYTES: u32 = 99 * 1024;

pub fn variants(kernel: &Kernel, attribute: &Attribute) -> Result<Vec<Variant>> {
    let groups = attribute.groups.iter().map(|group| variants_of(kernel, group)).collect::<Result<Vec<_>>>()?;
    Ok(groups.into_iter().flatten().collect())
}

fn variants_of(kernel: &Kernel, group: &Group) -> Result<Vec<Variant>> {
    let (on_cpu, on_gpu): (Vec<_>, Vec<_>) = group.schedules.iter().partition(|each| each.target == Target::Cpu);
    let (on_sm_80, on_any): (Vec<_>, Vec<_>) = on_gpu.into_iter().partition(|each| each.is_for_sm_80());
    let mut variants = Vec::new();
    for generics in elements::combinations(kernel, group)? {
        let plan = |schedules: &[&Schedule], architectures| gpu_variants(kernel, schedules, &generics, architectures);
        if !on_sm_80.is_empty() {
            variants.extend(plan(&on_any, &[Sm90a])?);
            variants.extend(plan(&on_sm_80, &[Sm80])?);
        } else if kernel.products.exist() {
            variants.extend(plan(&on_any, &[Sm90a])?);
            let defaults = mma_sync::default_schedules(kernel, &on_any, &elements::of_parameters(kernel, &generics)?);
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
        for schedule in &on_cpu {
            let variant = Variant::new(kernel, schedule, &generics)?;
            fit::check(kernel, schedule, &variant)?;
            variants.push(variant);
        }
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
        match (kernel.products.exist(), architectures) {
            (true, [Sm80]) => mma_sync::plan(kernel, schedule, &mut variant)?,
            (true, _) => wgmma::plan(kernel, schedule, &mut variant)?,
            (false, _) => simt::plan(kernel, schedule, &mut variant, true)?,
        }
        fit::check(kernel, schedule, &variant)?;
        variants.push(variant);
    }
    // One variant without vectors takes the views that the others refuse.
    if !kernel.products.exist()
        && let Some(schedule) = schedules.iter().max_by_key(|schedule| whole_capacity(schedule))
    {
        let mut variant = new(schedule)?;
        variant.name.push_str("_strided");
        (variant.hints.max_blocks, variant.hints.registers) = (None, None);
        simt::plan(kernel, schedule, &mut variant, false)?;
        variants.push(variant);
    }
    Ok(variants)
}

fn whole_capacity(schedule: &Schedule) -> u64 {
    schedule.sizes.iter().filter(|size| size.whole).map(|size| u64::from(size.tile)).product()
}
