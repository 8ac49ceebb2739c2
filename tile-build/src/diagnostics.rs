//! Shows each mistake in a kernel once. rustc finds it in every copy of the body: one for each variant and role.

use std::collections::HashSet;
use std::path::{MAIN_SEPARATOR, Path};

use serde_json::Value;

/// The errors among cargo's `messages` as rustc renders them, with paths from `workspace` as the host's build has.
pub(crate) fn errors(messages: &[Value], workspace: &Path) -> String {
    let (mut seen, mut text) = (HashSet::new(), String::new());
    for message in messages {
        let diagnostic = &message["message"];
        let is_error = diagnostic["level"].as_str().is_some_and(|level| level.starts_with("error"));
        if is_error && seen.insert(identity(diagnostic)) {
            text += diagnostic["rendered"].as_str().unwrap_or_default();
        }
    }
    let text = text.replace(&format!("{}{MAIN_SEPARATOR}", workspace.display()), "");
    let is_quoted_source = |line: &str| line.trim_start().starts_with(|first: char| first.is_ascii_digit());
    text.split_inclusive('\n')
        .map(|line| if is_quoted_source(line) { line.into() } else { unqualified(line) })
        .collect()
}

/// Shortens `rows::softmax_f16_row4c256::Row` to `Row`, since each variant's entry defines the axes afresh.
fn unqualified(line: &str) -> String {
    let is_in_path = |character: char| character.is_alphanumeric() || "_:".contains(character);
    let is_entry = |name: &str| {
        let has_size = |part: &str| part.starts_with(char::is_lowercase) && part.ends_with(char::is_numeric);
        name.split('_').skip(1).any(has_size)
    };
    let pieces = line.split_inclusive(|character| !is_in_path(character));
    pieces
        .map(|piece| {
            piece.rsplit_once("::").filter(|(path, _)| path.rsplit("::").any(is_entry)).map_or(piece, |(_, name)| name)
        })
        .collect()
}

/// What the copies of one error share: its code and its place, or its words if it has no place.
fn identity(diagnostic: &Value) -> String {
    let primary = diagnostic["spans"].as_array().into_iter().flatten().find(|span| span["is_primary"] == true);
    match primary {
        Some(span) => {
            format!("{} {} {} {}", diagnostic["code"]["code"], span["file_name"], span["byte_start"], span["byte_end"])
        }
        None => diagnostic["message"].to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_paths_through_an_entry_are_shortened() {
        let line = "`Tile<rows::norm_row4c256_strided::Row, add_f16_n8::N>` is not `core::f32::MAX` or `tile_dsl::In`";
        assert_eq!(unqualified(line), "`Tile<Row, N>` is not `core::f32::MAX` or `tile_dsl::In`");
    }
}
