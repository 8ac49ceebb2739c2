//! Fits a module to the targets that its entry is for.
//!
//! rustc compiles everything once, for Hopper. A line that only Hopper can run ends in [`ALTERNATIVE`] and the text
//! that replaces it on sm_80. A module for both targets keeps those comments, and the device applies them as it loads.

/// Starts the comment that holds a line's form for sm_80.
pub(super) const ALTERNATIVE: &str = "//sm_80:";

/// Rewrites a module that was compiled for Hopper.
pub(super) fn fit(module: String, targets: &str) -> String {
    if !targets.contains("sm_80") {
        return module;
    }
    let both = targets.contains("sm_90a");
    let fit_line = |line: &str| match (line.split_once(ALTERNATIVE), alternative(line)) {
        (Some((_, older)), _) if !both => older.trim().to_owned(),
        (None, Some(older)) if both => format!("{line} {ALTERNATIVE} {older}"),
        (None, Some(older)) => older,
        _ => line.to_owned(),
    };
    module.lines().map(|line| fit_line(line) + "\n").collect()
}

/// The form for sm_80 of a line that LLVM itself wrote for Hopper.
fn alternative(line: &str) -> Option<String> {
    if line == ".target sm_90a" {
        return Some(".target sm_80".into());
    }
    let (extremum, operands) = line.split_once(".relu.s32 ")?;
    let (result, _) = operands.split_once(',')?;
    Some(format!("{extremum}.s32 {operands} max.s32 {result}, {result}, 0;"))
}

#[cfg(test)]
mod tests {
    use super::fit;
    use crate::ptx::split;

    fn module(targets: &str) -> String {
        let entry = ".entry k()\n{\nwait; //sm_80:\nwide; //sm_80: low; high;\nret; // done\n}";
        let unit = format!(".target sm_90a\n// tile-entry k {targets} .maxntid 32\n{entry}");
        split(&[unit]).unwrap().remove(0).text
    }

    #[test]
    fn a_module_for_both_targets_keeps_the_alternatives() {
        let text = module("sm_90a sm_80");
        assert!(text.starts_with(".target sm_90a //sm_80: .target sm_80\n"), "{text}");
        assert!(text.ends_with("k()\n.maxntid 32\n{\nwait; //sm_80:\nwide; //sm_80: low; high;\nret;\n}\n"), "{text}");
    }

    #[test]
    fn a_clamp_takes_two_instructions_on_sm_80() {
        let older = fit("min.relu.s32 %r3, %r1, 7;".into(), "sm_80");
        assert_eq!(older, "min.s32 %r3, %r1, 7; max.s32 %r3, %r3, 0;\n");
    }

    #[test]
    fn a_module_for_one_target_names_only_that() {
        let text = module("sm_80");
        assert!(text.starts_with(".target sm_80\n") && text.ends_with("{\n\nlow; high;\nret;\n}\n"), "{text}");
        assert!(module("sm_90a").starts_with(".target sm_90a\n"));
    }
}
