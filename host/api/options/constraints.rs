//! The options that hold a continuation to a form.

use std::sync::Arc;

use super::Options;
use crate::engine::Constraint;

/// A continuation has at most one constraint: the last that was set. It can end only where its text is complete, so it
/// fits unless a limit on its length, or a stop text, cuts it short.
///
/// ```
/// let label = tilegpt::Options::default().choices(["positive", "negative"]);
/// assert!(label.check().is_ok());
/// assert!(label.regex("(").check().is_err());
/// ```
impl Options {
    /// Allows only JSON that fits this JSON Schema, which is given as text.
    pub fn json_schema(self, schema: impl Into<String>) -> Self {
        self.constrained(Constraint::JsonSchema(schema.into()))
    }

    /// Allows only a text that this regular expression matches from end to end.
    pub fn regex(self, pattern: impl Into<String>) -> Self {
        self.constrained(Constraint::Regex(pattern.into()))
    }

    /// Allows only one of these texts.
    pub fn choices(self, choices: impl IntoIterator<Item: Into<String>>) -> Self {
        self.constrained(Constraint::Choices(choices.into_iter().map(Into::into).collect()))
    }

    /// Allows only a text of this grammar, in llguidance's Lark.
    #[doc(hidden)]
    pub fn lark(self, grammar: impl Into<String>) -> Self {
        self.constrained(Constraint::Lark(grammar.into()))
    }

    fn constrained(self, constraint: Constraint) -> Self {
        Self { constraint: Some(Arc::new(constraint)), ..self }
    }
}
