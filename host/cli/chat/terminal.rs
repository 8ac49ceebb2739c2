//! The chat at a terminal: its commands, and replies that Ctrl-C ends.

use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::TryRecvError;

use rustyline::error::ReadlineError;
use signal_hook::consts::SIGINT;
use tilegpt::internals::{Continuation, engine_of};
use tilegpt::{Error, FinishReason, Options};

use super::editor::Editor;
use super::transcript::Transcript;
use crate::failure::Failure;
use crate::model::Loaded;
use crate::report::Report;
use crate::{output, remark};

const HELP: &str = "\
/clear  forget the conversation
/bye    leave, as Ctrl-D does
/help   show this
Ctrl-C ends a reply. Up and Down recall messages, and Ctrl-R searches them. A paste is one message.
";

struct Terminal<'a> {
    loaded: &'a Loaded,
    transcript: Transcript<'a>,
    json: bool,
    interrupted: Arc<AtomicBool>,
}

pub fn run(loaded: &Loaded, options: &Options, system: Option<&str>, json: bool) -> Result<(), Failure> {
    let unusable = |error| Failure::input("the terminal", error);
    let mut editor = Editor::new().map_err(unusable)?;
    let interrupted = Arc::default();
    signal_hook::flag::register(SIGINT, Arc::clone(&interrupted)).map_err(|error| unusable(error.into()))?;
    let transcript = Transcript { model: &loaded.model, options, system, turns: Vec::new() };
    let mut terminal = Terminal { loaded, transcript, json, interrupted };

    remark("Type a message, or /help.\n");
    loop {
        match editor.read() {
            Ok(line) => match line.trim() {
                "" => {}
                "/bye" => return Ok(()),
                "/help" => remark(HELP),
                "/clear" => {
                    terminal.transcript.turns.clear();
                    remark("The conversation is forgotten.\n");
                }
                word if is_command(word) => remark(format_args!("There is no {word}; /help lists the commands.\n")),
                _ => terminal.answer(line)?,
            },
            Err(ReadlineError::Interrupted) => remark("To leave, type /bye or press Ctrl-D.\n"),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                _ = Failure::input("the message", "not valid UTF-8; set the terminal to UTF-8").report()
            }
            Err(error) => return Err(unusable(error)),
        }
    }
}

/// A path or a comment starts with a slash too, but goes on with more than letters.
fn is_command(line: &str) -> bool {
    line.strip_prefix('/').is_some_and(|word| word.bytes().all(|letter| letter.is_ascii_alphabetic()))
}

impl Terminal<'_> {
    fn answer(&mut self, message: String) -> Result<(), Failure> {
        self.interrupted.store(false, Ordering::Relaxed);
        let (mut reply, dropped) = match self.transcript.ask(&message) {
            Ok(asked) => asked,
            Err(error) => return go_on_after(error),
        };
        match dropped {
            0 => {}
            1 => remark("(The context is full, so the oldest turn was dropped.)\n"),
            _ => remark(format_args!("(The context is full, so the {dropped} oldest turns were dropped.)\n")),
        }
        let outcome = self.generate(&mut reply);
        if !self.json {
            writeln!(io::stdout())?;
        }
        match outcome {
            Err(Failure::Model(error)) => return go_on_after(error),
            outcome => outcome?,
        }

        let (is_finished, completion) = (reply.is_finished(), reply.completion);
        if is_finished || !completion.text.is_empty() {
            self.transcript.turns.push([message, completion.text.clone()]);
        }
        match completion.finish_reason {
            _ if !is_finished => remark("(Stopped.)\n"),
            _ if self.json => output::json_line(&Report::new(completion, self.loaded))?,
            FinishReason::Length => remark("(The reply reached --max-tokens.)\n"),
            FinishReason::Context => remark("(The reply filled the context.)\n"),
            _ => {}
        }
        Ok(())
    }

    /// Steps the engine itself, so that Ctrl-C ends a long prompt's prefill too.
    fn generate(&self, reply: &mut Continuation) -> Result<(), Failure> {
        let (model, engine) = (&self.loaded.model, engine_of(&self.loaded.model));
        let Some(ticket) = reply.request(0).map(|request| engine.submit(request)) else { return Ok(()) };
        while !reply.is_finished() && !self.interrupted.load(Ordering::Relaxed) {
            match ticket.poll() {
                Ok(event) => match reply.push(model, &event)? {
                    Some(piece) if !self.json => output::piece(&piece.text)?,
                    _ => {}
                },
                Err(TryRecvError::Empty) => engine.advance(),
                Err(TryRecvError::Disconnected) => break,
            }
        }
        Ok(())
    }
}

/// Reports an error that leaves the model fit for another message.
fn go_on_after(error: Error) -> Result<(), Failure> {
    if matches!(error, Error::Device(_) | Error::NotFinite) {
        return Err(error.into());
    }
    Failure::from(error).report();
    Ok(())
}
