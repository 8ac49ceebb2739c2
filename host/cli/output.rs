//! What goes to stdout.

use std::io::{self, Write};

use serde::Serialize;
use tilegpt::Generation;

/// Prints the text as it is made, and says whether it ends a line, if there was any.
///
/// A failure of the generation is left for its `finish` to report.
pub fn stream(generation: &mut Generation<'_>) -> io::Result<Option<bool>> {
    let (mut stdout, mut ends_line) = (io::stdout().lock(), None);
    for text in generation.map_while(Result::ok) {
        stdout.write_all(text.as_bytes())?;
        stdout.flush()?;
        ends_line = Some(text.ends_with('\n'));
    }
    Ok(ends_line)
}

pub fn json_line(object: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(object)?)
}
