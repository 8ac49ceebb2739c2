//! A terminal chat's turns, of which the oldest go when the context fills.

use tilegpt::internals::{Continuation, Conversation, Prompt, context_of};
use tilegpt::{Error, FinishReason, Model, Options};

pub struct Transcript<'a> {
    pub model: &'a Model,
    pub options: &'a Options,
    pub system: Option<&'a str>,
    /// Each is a message and its reply.
    pub turns: Vec<[String; 2]>,
}

impl Transcript<'_> {
    /// The reply that is to be made, and how many turns were dropped to make room for it. After an error none are.
    pub fn ask(&mut self, message: &str) -> Result<(Continuation, usize), Error> {
        let context = context_of(self.model);
        let room = |reply: &Continuation| context - reply.completion.prompt_tokens.len();
        match self.prepare(0, message) {
            Ok(reply) if reply.completion.finish_reason == FinishReason::Context && room(&reply) < context / 4 => {}
            Err(Error::PromptTooLong { .. }) => {}
            outcome => return outcome.map(|reply| (reply, 0)),
        }
        // The turns that stay have to be run again, so make room for many more to come.
        let frees_half = |dropped| self.prepare(dropped, message).is_ok_and(|reply| room(&reply) >= context / 2);
        let dropped = Vec::from_iter(0..self.turns.len()).partition_point(|&dropped| !frees_half(dropped));
        let reply = self.prepare(dropped, message)?;
        self.turns.drain(..dropped);
        Ok((reply, dropped))
    }

    fn prepare(&self, dropped: usize, message: &str) -> Result<Continuation, Error> {
        let mut conversation = Conversation::default();
        self.system.into_iter().for_each(|system| conversation.push("system", system));
        for [message, reply] in &self.turns[dropped..] {
            conversation.push("user", message);
            conversation.push("assistant", reply);
        }
        conversation.push("user", message);
        Continuation::new(self.model, Prompt::Conversation(&conversation), self.options)
    }
}
