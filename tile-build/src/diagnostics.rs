//! Shows each mistake in a kernel once. rustc finds it in every copy of the body: one for each variant and role.

use std::collections::HashSet;
use std::path::{MAIN_SEPARATOR, Path};

use serde_json::Value;

/// The errors among cargo's `messages` as rustc renders them, with paths from `workspace` as the host's build has.
///
/// rustc places a failed assertion in `core`. It is shown at the call or the closure instead, if that is in the folder
/// `authors`.
pub(crate) fn errors(messages: &[Value], authors: &Path, workspace: &Path) -> String {
    let (mut seen, mut text) = (HashSet::new(), String::new());
    for (place, message) in messages.iter().enumerate() {
        let diagnostic = &message["message"];
        let is_error = diagnostic["level"].as_str().is_some_and(|level| level.starts_with("error"));
        let assertion = assertion(diagnostic);
        let site = assertion.and_then(|_| site(&messages[place..], authors));
        let (identity, excerpt) = site.map_or((identity(diagnostic), None), |(identity, text)| (identity, Some(text)));
        if is_error && seen.insert((assertion, identity)) {
            match assertion.zip(excerpt) {
                Some((words, excerpt)) => text += &format!("error[E0080]: {words}\n{excerpt}\n"),
                None => text += rendered(diagnostic),
            }
        }
    }
    let text = text.replace(&format!("{}{MAIN_SEPARATOR}", workspace.display()), "");
    let is_quoted_source = |line: &str| line.trim_start().starts_with(|first: char| first.is_ascii_digit());
    text.split_inclusive('\n')
        .map(|line| if is_quoted_source(line) { line.into() } else { unqualified(line) })
        .collect()
}

/// Whether a `const { assert!(..) }` is among the errors.
pub(crate) fn has_assertion(messages: &[Value]) -> bool {
    messages.iter().any(|message| assertion(&message["message"]).is_some())
}

/// The words of a failed assertion.
fn assertion(diagnostic: &Value) -> Option<&str> {
    diagnostic["message"].as_str()?.strip_prefix("evaluation panicked: ")
}

/// The identity and the excerpt of the place in the folder `authors` that fails an assertion. The note that follows a
/// generic function's failed assertions points at its call, and names any closure that it was given.
fn site(following: &[Value], authors: &Path) -> Option<(String, String)> {
    let is_call = |words: &str| words.starts_with("the above error was encountered while instantiating");
    let mut diagnostics = following.iter().map(|message| &message["message"]);
    let note = diagnostics.find(|diagnostic| diagnostic["message"].as_str().is_some_and(is_call))?;
    if Path::new(primary_span(note)?["file_name"].as_str()?).starts_with(authors) {
        return Some((identity(note), excerpt(note)));
    }
    let mut closures = note["message"].as_str()?.split("{closure@").skip(1).filter_map(|rest| rest.split_once(": "));
    let (place, _) = closures.find(|(place, _)| Path::new(place).starts_with(authors))?;
    Some((place.into(), format!(" --> {place}\n")))
}

/// A diagnostic's place and quoted source, without its headline or its notes.
fn excerpt(diagnostic: &Value) -> String {
    let lines = rendered(diagnostic).split_inclusive('\n').skip(1);
    let mut lines: Vec<_> = lines.take_while(|line| !line.trim_start().starts_with('=')).collect();
    while lines.pop_if(|line| matches!(line.trim(), "" | "|")).is_some() {}
    lines.concat()
}

fn rendered(diagnostic: &Value) -> &str {
    diagnostic["rendered"].as_str().unwrap_or_default()
}

fn primary_span(diagnostic: &Value) -> Option<&Value> {
    diagnostic["spans"].as_array()?.iter().find(|span| span["is_primary"] == true)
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
    match primary_span(diagnostic) {
        Some(span) => {
            format!("{} {} {} {}", diagnostic["code"]["code"], span["file_name"], span["byte_start"], span["byte_end"])
        }
        None => diagnostic["message"].to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_failed_assertion_is_shown_once_and_at_the_authors_call_if_there_is_one() {
        let message = |level, words: &str, file| {
            let spans = [json!({"is_primary": true, "file_name": file})];
            let rendered = format!("{level}: {words}\n --> {file}\n  |\n  = note: more\n\n");
            json!({"message": {"level": level, "message": words, "spans": spans, "rendered": rendered}})
        };
        let failed = |words| message("error", &format!("evaluation panicked: {words}"), "/core.rs");
        let call = |file| message("note", "the above error was encountered while instantiating `f`", file);
        let ours = "/w/src/lib.rs";
        let messages = [failed("a"), call(ours), failed("a"), call(ours), failed("b"), call("/dsl.rs"), failed("c")];
        let in_core = |words| rendered(&failed(words)["message"]).to_owned();
        let expected = ["error[E0080]: a\n --> src/lib.rs\n\n".to_owned(), in_core("b"), in_core("c")].concat();
        assert_eq!(errors(&messages, Path::new("/w/src"), Path::new("/w")), expected);
    }

    #[test]
    fn only_paths_through_an_entry_are_shortened() {
        let line = "`Tile<rows::norm_row4c256_strided::Row, add_f16_n8::N>` is not `core::f32::MAX` or `tile_dsl::In`";
        assert_eq!(unqualified(line), "`Tile<Row, N>` is not `core::f32::MAX` or `tile_dsl::In`");
    }
}
