//! Which schedules a kernel is compiled with: its author's or else the defaults, and with `tune` more to choose from.

mod candidates;

use crate::attribute::{Attribute, Schedule, Target};
use crate::kernel::Kernel;
use crate::plan::{self, Variant};
use crate::reworded;
use candidates::Candidates;
use std::slice;
use syn::Result;
use tile_plan::ElementType;
use tile_plan::plan::Architecture;

pub fn variants(kernel: &Kernel, attribute: &Attribute) -> Result<Vec<Variant>> {
    let mut variants = Vec::new();
    for group in &attribute.groups {
        for generics in plan::combinations(kernel, group)? {
            let planner = Planner { kernel, generics: &generics };
            let schedules = if group.schedules.is_empty() { planner.defaults()? } else { group.schedules.clone() };
            let first = variants.len();
            variants.extend(planner.plan(&schedules).map_err(|error| planner.with_remedy(error, &schedules))?);
            let proposals = if attribute.tunes { planner.proposals(&schedules) } else { Vec::new() };
            for proposal in proposals {
                let is_same = |it: &Variant| it.name == proposal.name && it.is_for_gpu() == proposal.is_for_gpu();
                if !variants[first..].iter().any(is_same) {
                    variants.push(proposal);
                }
            }
        }
    }
    Ok(variants)
}

/// A kernel with one set of element types.
#[derive(Clone, Copy)]
struct Planner<'a> {
    kernel: &'a Kernel,
    generics: &'a [ElementType],
}

impl<'a> Planner<'a> {
    fn plan(self, schedules: &[Schedule]) -> Result<Vec<Variant>> {
        plan::variants(self.kernel, schedules, self.generics)
    }

    fn plan_one(self, schedule: &Schedule) -> Result<Vec<Variant>> {
        self.plan(slice::from_ref(schedule))
    }

    fn candidates(self) -> Candidates<'a> {
        Candidates::new(self.kernel, self.generics)
    }

    /// The defaults that are legal. If a kind of device has none, the error is that of its first.
    fn defaults(self) -> Result<Vec<Schedule>> {
        let mut defaults = Vec::new();
        for target in [Target::Gpu, Target::Cpu] {
            let all = self.candidates().defaults(target);
            let legal = Vec::from_iter(all.iter().filter(|it| self.plan_one(it).is_ok()).cloned());
            if legal.is_empty() {
                self.plan(&all)?;
            }
            defaults.extend(legal);
        }
        Ok(defaults)
    }

    /// A variant for each legal candidate, on the kinds of device that `schedules` are for.
    fn proposals(self, schedules: &[Schedule]) -> Vec<Variant> {
        let mut proposals = Vec::new();
        for (place, schedule) in schedules.iter().enumerate() {
            let is_alike = |it: &Schedule| it.target == schedule.target && it.whole_sizes() == schedule.whole_sizes();
            if !schedule.is_for_sm_80() && !schedules[..place].iter().any(is_alike) {
                let planned = self.candidates().around(schedule).into_iter().filter_map(|it| self.plan_one(&it).ok());
                let is_own = |it: &Variant| !it.is_strided && it.architectures != [Architecture::Sm80];
                proposals.extend(planned.flatten().filter(is_own).map(|it| Variant { is_proposed: true, ..it }));
            }
        }
        proposals
    }

    /// Adds to a schedule's refusal the nearest schedule that is legal, and holds the same lengths whole.
    fn with_remedy(self, error: syn::Error, schedules: &[Schedule]) -> syn::Error {
        let fails_alike = |it: &&Schedule| self.plan_one(it).is_err_and(|own| own.to_string() == error.to_string());
        let Some(refused) = schedules.iter().find(fails_alike) else { return error };
        let distance = |other: &Schedule| {
            let tile = |name| other.sizes.iter().find(|size| size.axis == name).map_or(1, |size| size.tile);
            let ratios = refused.sizes.iter().map(|size| f64::from(size.tile) / f64::from(tile(size.axis.clone())));
            ratios.map(|ratio| ratio.ln().abs()).sum::<f64>()
        };
        let for_its_target = |it: Schedule| match refused.is_for_sm_80() {
            true => Schedule { clause: refused.clause.clone(), ..it },
            false => it,
        };
        let others = self.candidates().around(refused).into_iter().map(for_its_target);
        let holds_enough = |it: &Schedule| it.whole_sizes().iter().zip(refused.whole_sizes()).all(|(&a, b)| a >= b);
        let legal = others.filter(|it| holds_enough(it) && self.plan_one(it).is_ok());
        match legal.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            Some(nearest) => reworded(&error, format!("{error}. This schedule would do: `{nearest}`")),
            None => error,
        }
    }
}
