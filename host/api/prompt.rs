//! What a continuation starts from, as tokens that the engine can take.

use super::{Model, Options};
use crate::checkpoint::Conversation;
use crate::error::{Error, Result};

/// What to continue.
#[derive(Clone, Copy, Debug)]
pub enum Prompt<'a> {
    /// A plain text, or with [`Options::chat`], the user's message.
    Text(&'a str),
    /// Token ids, to which nothing is added.
    Tokens(&'a [u32]),
    /// Messages for the model's chat template.
    Conversation(&'a Conversation),
    /// That template's output.
    Rendered(&'a str),
}

impl Prompt<'_> {
    /// Its tokens, and whether what follows them starts a new text.
    pub(super) fn tokens(self, model: &Model, options: &Options) -> Result<(Vec<u32>, bool)> {
        let Model { tokenizer, template, .. } = model;
        let (tokens, starts_text) = match self {
            Self::Text(text) if options.chat => {
                let mut conversation = options.opening();
                conversation.push("user", text);
                return Prompt::Conversation(&conversation).tokens(model, options);
            }
            Self::Text(text) => (tokenizer.encode(text)?, text.is_empty()),
            Self::Tokens(tokens) => {
                model.check_ids("the prompt", tokens.iter().copied())?;
                (tokens.to_vec(), tokens.is_empty())
            }
            Self::Conversation(messages) => (tokenizer.encode_verbatim(&template.render(messages, tokenizer)?)?, true),
            Self::Rendered(text) => (tokenizer.encode_verbatim(text)?, true),
        };
        Ok((model.prompt(tokens)?, starts_text))
    }
}

impl Model {
    /// Makes `tokens` a prompt that the engine can take.
    pub(super) fn prompt(&self, mut tokens: Vec<u32>) -> Result<Vec<u32>> {
        if tokens.is_empty() {
            tokens.push(self.start_token.filter(|&token| self.knows(token)).ok_or(Error::NoStartToken)?);
        }
        if tokens.len() > self.context {
            return Err(Error::PromptTooLong { prompt: tokens.len(), context: self.context });
        }
        self.known(tokens)
    }

    /// Refuses tokens that the tokenizer gave, and the model does not have.
    pub(super) fn known(&self, tokens: Vec<u32>) -> Result<Vec<u32>> {
        let Some(token) = tokens.iter().find(|&&token| !self.knows(token)) else { return Ok(tokens) };
        let problem = format!("it gave token {token}, but the model's vocab_size is {}", self.vocabulary);
        Err(Error::Tokenizer { problem })
    }

    /// Refuses tokens that the caller gave in `place`, and the model does not have.
    pub(super) fn check_ids(&self, place: &str, mut tokens: impl Iterator<Item = u32>) -> Result<()> {
        let Some(token) = tokens.find(|&token| !self.knows(token)) else { return Ok(()) };
        let problem = format!("{place} has token {token}, but the model's vocabulary ends at {}", self.vocabulary - 1);
        Err(Error::InvalidOption { problem })
    }

    fn knows(&self, token: u32) -> bool {
        (token as usize) < self.vocabulary
    }
}
