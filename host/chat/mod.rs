//! A conversation, which keeps its KV cache from turn to turn.

mod template;

use crate::error::Result;
use crate::generation::{Continuation, Decoder, Generation, Options, Run};
use crate::model::Model;

pub(crate) use template::{Message, Template};

/// A conversation with a model, made by [`Model::chat`].
///
/// Each turn renders the whole transcript, and runs only what follows the part that is already in the KV cache. So a
/// reply is the one that a fresh run of the transcript would give.
pub struct Chat<'a> {
    model: &'a Model,
    options: Options,
    /// The transcript up to the latest reply.
    messages: Vec<Message>,
    /// The latest reply, with the cache.
    latest: Option<Run>,
}

impl<'a> Chat<'a> {
    pub(crate) fn new(model: &'a Model, options: &Options) -> Result<Self> {
        options.check()?;
        model.template.check()?;
        Ok(Self { model, options: options.clone(), messages: options.opening(), latest: None })
    }

    /// Adds the user's `message`, and returns the reply as a stream. The transcript keeps as much of the reply as was
    /// made before the stream was dropped.
    ///
    /// # Errors
    /// If the template refuses the transcript, or it outgrows the context: the message is then left out of it. Also if
    /// the device fails.
    pub fn reply(&mut self, message: &str) -> Result<Generation<'_>> {
        let mut messages = self.messages.clone();
        messages.extend(self.latest.as_ref().map(|run| Message { role: "assistant", content: run.text().to_owned() }));
        messages.push(Message { role: "user", content: message.to_owned() });
        let reply = Continuation::of_messages(self.model, &messages, &self.options)?;

        let run = match self.latest.take() {
            Some(run) => run.followed_by(reply),
            None => Run::new(Decoder::new(self.model, &self.options, self.model.context)?, reply),
        };
        self.messages = messages;
        let run = self.latest.insert(run);
        run.start(self.model, self.options.first_seed())?;
        Ok(Generation::borrowing(self.model, run))
    }
}

impl std::fmt::Debug for Chat<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Chat").field("options", &self.options).finish_non_exhaustive()
    }
}
