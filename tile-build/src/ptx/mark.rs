//! The comment in which `#[kernel]` says of an entry what rustc cannot.

/// `// tile-entry NAME TARGETS DIRECTIVES #IDENTITY`, of which all but the name may be absent.
#[derive(Debug, PartialEq)]
pub(crate) struct Mark<'a> {
    pub entry: &'a str,
    pub targets: &'a str,
    /// The launch bounds, as PTX.
    pub directives: &'a str,
    /// Goes into the name of the file to embed, so that a namesake in a test or a program does not find it.
    pub identity: Option<&'a str>,
}

impl<'a> Mark<'a> {
    pub fn parse(comment: &'a str) -> Option<Self> {
        let rest = comment.strip_prefix("// tile-entry ")?;
        let (rest, identity) = rest.split_once(" #").map_or((rest, None), |(rest, identity)| (rest, Some(identity)));
        let (entry, rest) = rest.split_once(' ').unwrap_or((rest, ""));
        let (targets, directives) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        Some(Self { entry, targets: targets.trim_end(), directives, identity })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handwritten_entry_has_neither_targets_nor_an_identity() {
        let bare = Mark { entry: "k", targets: "", directives: ".maxntid 32", identity: None };
        let full = Mark { targets: "sm_90a sm_80", identity: Some("1f"), ..bare };
        assert_eq!(Mark::parse("// tile-entry k .maxntid 32"), Some(bare));
        assert_eq!(Mark::parse("// tile-entry k sm_90a sm_80 .maxntid 32 #1f"), Some(full));
    }
}
