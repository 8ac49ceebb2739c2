//! A conversation, each of whose turns finds the last one's pages in the KV cache.

use super::continuation::Continuation;
use super::generation::Held;
use super::{Generation, Model, Options, Prompt};
use crate::checkpoint::Conversation;
use crate::error::Result;

/// A conversation with a model, made by [`Model::chat`].
///
/// Each turn renders the whole transcript, and runs only what follows the part that is already in the KV cache. So a
/// reply is the one that a fresh run of the transcript would give.
pub struct Chat<'a> {
    model: &'a Model,
    options: Options,
    /// The transcript up to the latest reply.
    messages: Conversation,
    latest: Option<Continuation>,
}

impl<'a> Chat<'a> {
    pub(super) fn new(model: &'a Model, options: &Options) -> Result<Self> {
        model.check(options)?;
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
        self.latest.iter().for_each(|reply| messages.push("assistant", &reply.completion.text));
        messages.push("user", message);
        let reply = Continuation::new(self.model, Prompt::Conversation(&messages), &self.options)?;
        self.messages = messages;
        Generation::start(self.model, Held::Borrowed(self.latest.insert(reply)))
    }
}

impl std::fmt::Debug for Chat<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Chat").field("options", &self.options).finish_non_exhaustive()
    }
}
