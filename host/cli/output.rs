//! What goes to stdout.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;
use tilegpt::Generation;
use tilegpt::internals::inert;

/// The control characters that a terminal may obey in a text.
pub const LAYOUT: [char; 2] = ['\n', '\t'];

/// Prints the text as it is made, and says whether it ends a line, if there was any.
///
/// A failure of the generation is left for its `finish` to report.
pub fn stream(generation: &mut Generation<'_>) -> io::Result<Option<bool>> {
    let mut ends_line = None;
    for text in generation.map_while(Result::ok) {
        piece(&text)?;
        ends_line = Some(text.ends_with('\n'));
    }
    Ok(ends_line)
}

/// Prints some of a model's text at once.
pub fn piece(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { &inert(&text.replace('\r', ""), &LAYOUT) } else { text };
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

pub fn json_line(object: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(object)?)
}
