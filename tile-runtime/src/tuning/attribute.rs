//! Writes a kernel's attribute back out from its variants.

use crate::Variant;

/// A `types(..)` clause, and the schedules that follow it.
struct Group {
    types: Vec<&'static str>,
    schedules: Vec<&'static str>,
}

/// The attribute that states `facts` and compiles `variants`, less the schedule of each of the `dropped` within its
/// group of types.
pub fn without<'a>(facts: &[&str], variants: &[Variant], dropped: impl Iterator<Item = &'a Variant>) -> String {
    let mut groups = groups(variants);
    for variant in dropped {
        for group in groups.iter_mut().filter(|group| group.types.contains(&variant.source.types)) {
            group.schedules.retain(|&schedule| schedule != variant.schedule());
        }
    }
    let clauses = facts.iter().map(|&fact| fact.into()).chain(groups.iter().flat_map(Group::clauses));
    format!("#[kernel({})]", clauses.collect::<Vec<String>>().join(", "))
}

/// Sets of element types that follow one another, with the same schedules, make one group.
fn groups(variants: &[Variant]) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for alike in variants.chunk_by(|a, b| a.source.types == b.source.types) {
        let (types, mut schedules) = (alike[0].source.types, Vec::new());
        for schedule in alike.iter().map(Variant::schedule) {
            if !schedules.contains(&schedule) {
                schedules.push(schedule);
            }
        }
        match groups.last_mut() {
            Some(group) if group.schedules == schedules => group.types.push(types),
            _ => groups.push(Group { types: vec![types], schedules }),
        }
    }
    groups
}

impl Group {
    fn clauses(&self) -> impl Iterator<Item = String> {
        let tuple = |&types: &&str| if types.contains(',') { format!("({types})") } else { types.into() };
        let types = self.types.iter().map(tuple).collect::<Vec<_>>().join(", ");
        let types = (!types.is_empty()).then(|| format!("types({types})"));
        types.into_iter().chain(self.schedules.iter().map(|&schedule| schedule.into()))
    }
}
