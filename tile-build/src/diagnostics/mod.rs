//! Shows each mistake in a kernel once. rustc finds it in every copy of the body: one for each variant and role.

mod kernels;

use std::collections::HashSet;
use std::path::{MAIN_SEPARATOR, Path};

use serde_json::Value;

use kernels::Kernel;

/// The errors among cargo's `messages` as rustc renders them, with paths from `workspace` as the host's build has.
///
/// Each names its kernel. rustc places a failed assertion in `core`. It is shown at the call or the closure instead, if
/// that is in the folder `authors`, and otherwise at the kernel.
pub(crate) fn errors(messages: &[Value], authors: &Path, workspace: &Path) -> String {
    render(messages, &kernels::in_folder(authors), authors, workspace)
}

fn render(messages: &[Value], kernels: &[Kernel], authors: &Path, workspace: &Path) -> String {
    let is_error =
        |message: &Value| message["message"]["level"].as_str().is_some_and(|level| level.starts_with("error"));
    let places = (0..messages.len()).filter(|&place| is_error(&messages[place]));
    let mistakes = Vec::from_iter(places.map(|place| Mistake::new(&messages[place..], kernels, authors)));
    let (mut seen, mut text) = (HashSet::new(), String::new());
    for mistake in &mistakes {
        // One wrong call fails in its callees too, and not always in the same words.
        let is_cause = |other: &Mistake| {
            let is_alike = mistake.kernel.is_some() || other.assertion == mistake.assertion;
            other.is_traced && other.kernel == mistake.kernel && is_alike
        };
        let is_repeat = !mistake.is_traced && mistakes.iter().any(is_cause);
        if !is_repeat && seen.insert((mistake.assertion, &mistake.identity)) {
            text += &mistake.text;
        }
    }
    let text = text.replace(&format!("{}{MAIN_SEPARATOR}", workspace.display()), "");
    let is_quoted_source = |line: &str| line.trim_start().starts_with(|first: char| first.is_ascii_digit());
    text.split_inclusive('\n')
        .map(|line| if is_quoted_source(line) { line.into() } else { unqualified(line) })
        .collect()
}

/// One of the compiler's errors.
struct Mistake<'a> {
    kernel: Option<&'a str>,
    assertion: Option<&'a str>,
    /// Whether it points at the very line that is wrong.
    is_traced: bool,
    identity: String,
    text: String,
}

impl<'a> Mistake<'a> {
    /// The first of `messages`.
    fn new(messages: &'a [Value], kernels: &'a [Kernel], authors: &Path) -> Self {
        let (diagnostic, mut following) = (&messages[0]["message"], messages.iter().map(|message| &message["message"]));
        let assertion = assertion(diagnostic);
        // This note follows a generic function's failed assertions.
        let is_call = |words: &str| words.starts_with("the above error was encountered while instantiating");
        let note = assertion.and_then(|_| following.find(|it| it["message"].as_str().is_some_and(is_call)));
        let kernel =
            kernels::find(kernels, primary_span(note.unwrap_or(diagnostic)), rendered(note.unwrap_or(diagnostic)));
        let site = note.and_then(|note| site(note, authors));
        let is_traced = assertion.is_none() || site.is_some();
        let (identity, mut text) = match assertion.zip(site.or(kernel.map(|it| (it.name.clone(), it.excerpt.clone()))))
        {
            Some((words, (identity, excerpt))) => (identity, format!("error[E0080]: {words}\n{excerpt}\n")),
            None => (identity(diagnostic), rendered(diagnostic).to_owned()),
        };
        if let Some(Kernel { name, .. }) = kernel.filter(|_| !text.starts_with("error: in kernel ")) {
            text = text.replacen(": ", &format!(": in kernel `{name}`: "), 1);
        }
        Self { kernel: kernel.map(|kernel| kernel.name.as_str()), assertion, is_traced, identity, text }
    }
}

/// Whether a `const { assert!(..) }` is among the errors.
pub(crate) fn has_assertion(messages: &[Value]) -> bool {
    messages.iter().any(|message| assertion(&message["message"]).is_some())
}

/// The words of a failed assertion.
fn assertion(diagnostic: &Value) -> Option<&str> {
    diagnostic["message"].as_str()?.strip_prefix("evaluation panicked: ")
}

/// The identity and the excerpt of the place in the folder `authors` that fails an assertion. Its note points at the
/// generic function's call, and names any closure that it was given.
fn site(note: &Value, authors: &Path) -> Option<(String, String)> {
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
    let pieces = line.split_inclusive(|character| !is_in_path(character));
    pieces
        .map(|piece| {
            piece.rsplit_once("::").filter(|(path, _)| path.rsplit("::").any(is_entry)).map_or(piece, |(_, name)| name)
        })
        .collect()
}

fn is_entry(name: &str) -> bool {
    let has_size = |part: &str| part.starts_with(char::is_lowercase) && part.ends_with(char::is_numeric);
    name.split('_').skip(1).any(has_size)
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
        assert_eq!(render(&messages, &[], Path::new("/w/src"), Path::new("/w")), expected);
    }

    #[test]
    fn only_paths_through_an_entry_are_shortened() {
        let line = "`Tile<rows::norm_row4c256_strided::Row, add_f16_n8::N>` is not `core::f32::MAX` or `tile_dsl::In`";
        assert_eq!(unqualified(line), "`Tile<Row, N>` is not `core::f32::MAX` or `tile_dsl::In`");
    }
}
