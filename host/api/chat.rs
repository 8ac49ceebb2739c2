//! A conversation, each of whose turns finds the last one's pages in the KV cache.

use super::continuation::Continuation;
use super::generation::Held;
use super::{Generation, Model, Options};
use crate::checkpoint::Message;
use crate::error::Result;

/// A conversation with a model, made by [`Model::chat`].
///
/// Each turn renders the whole transcript, and runs only what follows the part that is already in the KV cache. So a
/// reply is the one that a fresh run of the transcript would give.
pub struct Chat<'a> {
    model: &'a Model,
    options: Options,
    /// The transcript up to the latest reply.
    messages: Vec<Message>,
    latest: Option<Continuation>,
}

impl<'a> Chat<'a> {
    pub(super) fn new(model: &'a Model, options: &Options) -> Result<Self> {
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
        let latest = self.latest.as_ref().map(|reply| reply.completion.text.clone());
        messages.extend(latest.map(|content| Message { role: "assistant", content }));
        messages.push(Message { role: "user", content: message.to_owned() });
        let reply = Continuation::of_messages(self.model, &messages, &self.options)?;
        self.messages = messages;
        Generation::start(self.model, Held::Borrowed(self.latest.insert(reply)), &self.options)
    }
}

impl std::fmt::Debug for Chat<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Chat").field("options", &self.options).finish_non_exhaustive()
    }
}
