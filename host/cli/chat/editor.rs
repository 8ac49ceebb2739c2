//! The line editor, which keeps off stdout unless that is the terminal.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};

use nix::unistd::dup2_stdout;
use rustyline::{Config, DefaultEditor};

const CUE: &str = "> ";
const HISTORY: usize = 1000;

pub struct Editor {
    lines: DefaultEditor,
    /// Where the line is drawn.
    screen: OwnedFd,
    stdout: OwnedFd,
}

impl Editor {
    /// Whether somebody is there to type, and to see what is typed.
    pub fn is_wanted() -> bool {
        io::stdin().is_terminal() && (io::stdout().is_terminal() || io::stderr().is_terminal())
    }

    pub fn new() -> rustyline::Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned()?;
        let screen = if stdout.is_terminal() { stdout.try_clone() } else { io::stderr().as_fd().try_clone_to_owned() }?;
        let config = Config::builder().auto_add_history(true).max_history_size(HISTORY)?.build();
        Ok(Self { lines: drawing(&screen, &stdout, || DefaultEditor::with_config(config))?, screen, stdout })
    }

    /// The next message, which has several lines if they were pasted.
    pub fn read(&mut self) -> rustyline::Result<String> {
        drawing(&self.screen, &self.stdout, || self.lines.readline(CUE))
    }
}

/// rustyline draws on stdout, so that is the screen for as long as it works.
fn drawing<T>(screen: &OwnedFd, stdout: &OwnedFd, work: impl FnOnce() -> rustyline::Result<T>) -> rustyline::Result<T> {
    dup2_stdout(screen)?;
    let outcome = work();
    dup2_stdout(stdout)?;
    outcome
}
