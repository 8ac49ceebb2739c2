//! A continuation in the making, as a stream of text.

use super::{Continuation, Decoder, Options, Run};
use crate::completion::Completion;
use crate::error::Result;
use crate::model::Model;

/// A continuation, as an iterator over pieces of text that each end on a whole character. An error is its last item.
///
/// Dropping it stops generation.
#[must_use = "only the prompt is run until a generation is iterated or finished"]
pub struct Generation<'a> {
    model: &'a Model,
    run: Held<'a>,
    failed: bool,
}

/// A chat keeps its run for the next turn.
enum Held<'a> {
    Owned(Box<Run>),
    Borrowed(&'a mut Run),
}

impl<'a> Generation<'a> {
    pub(crate) fn start(model: &'a Model, prompt: &str, options: &Options) -> Result<Self> {
        options.check()?;
        let continuation = Continuation::new(model, prompt, options)?;
        let mut run = Run::new(Decoder::new(model, options, continuation.capacity())?, continuation);
        run.start(model, options.first_seed())?;
        Ok(Self { model, run: Held::Owned(Box::new(run)), failed: false })
    }

    /// Streams a run that has started.
    pub(crate) fn borrowing(model: &'a Model, run: &'a mut Run) -> Self {
        Self { model, run: Held::Borrowed(run), failed: false }
    }

    /// Runs to the end, and returns the whole continuation, with the text that was already yielded.
    ///
    /// # Errors
    /// If the device fails or the logits are not finite, even where the iterator has already said so.
    pub fn finish(mut self) -> Result<Completion> {
        let run = self.run.get();
        while !run.continuation.is_finished() {
            run.advance(self.model)?;
        }
        Ok(run.continuation.completion.clone())
    }
}

impl Held<'_> {
    fn get(&mut self) -> &mut Run {
        match self {
            Self::Owned(run) => run,
            Self::Borrowed(run) => run,
        }
    }
}

impl Iterator for Generation<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        let run = self.run.get();
        while !self.failed && !run.continuation.is_finished() {
            let piece = run.advance(self.model);
            self.failed = piece.is_err();
            if !piece.as_ref().is_ok_and(String::is_empty) {
                return Some(piece);
            }
        }
        None
    }
}

impl std::fmt::Debug for Generation<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Generation").finish_non_exhaustive()
    }
}
