//! Which instructions a GPU is given.

use tile_dsl::launch::{
    Architecture::{self, Sm80, Sm90a},
    GpuCode,
};

use crate::{Error, Result};

/// The best that a GPU can load, unless `forced`, the value of `TILE_TARGET`, names another.
pub fn choose(name: &str, (major, minor): (i32, i32), forced: &str) -> Result<Architecture> {
    let loadable: &[Architecture] = match (major, minor) {
        (9, 0) => &[Sm90a, Sm80],
        (8.., _) => &[Sm80],
        _ => return Err(Error::UnsupportedGpu { name: name.into(), major, minor }),
    };
    loadable.iter().copied().find(|each| forced.is_empty() || each.name() == forced).ok_or_else(|| {
        Error::ForcedTarget {
            forced: forced.into(),
            name: name.into(),
            loadable: loadable.iter().map(|each| each.name()).collect(),
        }
    })
}

/// What `code` is loaded as on a GPU whose best is `best`.
pub fn of(code: &GpuCode, best: Architecture) -> Architecture {
    if code.architectures.contains(&best) { best } else { Sm80 }
}

/// A module's text for one of its architectures.
pub fn fit(ptx: &str, architecture: Architecture) -> String {
    let alternative = |line| str::split_once(line, "//sm_80:").filter(|_| architecture == Sm80).map(|(_, older)| older);
    ptx.lines().flat_map(|line| [alternative(line).unwrap_or(line), "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_gets_the_best_that_it_can_load_unless_told_otherwise() {
        assert_eq!(choose("H100", (9, 0), ""), Ok(Sm90a));
        assert_eq!(choose("H100", (9, 0), "sm_80"), Ok(Sm80));
        for capability in [(8, 0), (8, 6), (8, 9), (10, 0), (12, 0)] {
            assert_eq!(choose("GPU", capability, ""), Ok(Sm80));
        }
    }

    #[test]
    fn refusals_say_what_is_needed() {
        let refusal = |name, capability, forced| choose(name, capability, forced).unwrap_err().to_string();
        assert_eq!(
            refusal("T4", (7, 5), ""),
            "T4 has compute capability 7.5, but kernels need 8.0 or later: an A100, an RTX 30 card or anything newer"
        );
        assert_eq!(refusal("A100", (8, 0), "sm_90a"), "TILE_TARGET is `sm_90a`, but on A100 it can only be sm_80");
        assert_eq!(refusal("H100", (9, 0), "80"), "TILE_TARGET is `80`, but on H100 it can only be sm_90a or sm_80");
    }

    #[test]
    fn alternatives_replace_their_lines_on_sm_80_alone() {
        let ptx = "wait; //sm_80:\nwide; //sm_80: low; high;\nret;\n";
        assert_eq!(fit(ptx, Sm90a), ptx);
        assert_eq!(fit(ptx, Sm80), "\n low; high;\nret;\n");
    }
}
