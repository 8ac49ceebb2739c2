//! Constrained output. llguidance compiles a [`Constraint`], and then says before each pick which tokens may come next.

mod constraint;
mod masks;

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
use llguidance::{Matcher, ParserFactory};
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

pub use constraint::{Constraint, enforceable};
pub(super) use masks::Masks;

/// A batch, and most of a server's clients, repeat their constraints. So many stay compiled.
const MOST_KEPT: usize = 16;
const MOST_WORKERS: usize = 8;
/// llguidance follows a chain of `$ref`s by recursion. This holds the longest that a schema has room for, and only the
/// part that is used takes memory.
const COMPILER_STACK: usize = 512 << 20;

/// A bit for each token, set if the token may come next.
pub(super) type Mask = Arc<[i32]>;

/// Compiles constraints for one vocabulary.
pub struct Grammars {
    factory: ParserFactory,
    workers: Arc<ThreadPool>,
    /// The latest first.
    kept: Mutex<VecDeque<(Constraint, Grammar)>>,
}

/// A compiled constraint, at its start. A clone is the same grammar.
#[derive(Clone)]
pub struct Grammar {
    start: Arc<Mutex<Matcher>>,
    pub(super) first_mask: Mask,
    /// They are not the global pool's threads, which may all be waiting for the engine.
    workers: Arc<ThreadPool>,
}

impl Grammars {
    /// `tokens` has the bytes of each token, with 0xff before a special one's name. A text that is complete can be
    /// followed by any of `end_tokens`.
    pub fn new(mut tokens: Vec<Vec<u8>>, end_tokens: &[u32]) -> Result<Self, String> {
        let ends = Vec::from_iter(end_tokens.iter().copied().filter(|&token| (token as usize) < tokens.len()));
        let &end = ends.first().ok_or("the model has no end token (eos_token_id)")?;
        // Taken for text, an end token could end a reply halfway.
        for &token in &ends {
            let bytes = &mut tokens[token as usize];
            if bytes.first() != Some(&TokTrie::SPECIAL_TOKEN_MARKER) {
                *bytes = [&[TokTrie::SPECIAL_TOKEN_MARKER], format!("<[{token}]>").as_bytes()].concat();
            }
        }
        let trie = TokTrie::from(&TokRxInfo::new(tokens.len() as u32, end), &tokens).with_eos_tokens(&ends);
        let mut factory = ParserFactory::new_simple(&(Arc::new(ApproximateTokEnv::new(trie)) as TokEnv))
            .map_err(|error| error.to_string())?;
        // Verbose errors quote the text so far.
        factory.quiet().limits_mut().verbose_errors = false;
        let threads = (thread::available_parallelism().map_or(1, NonZero::get) / 2).clamp(1, MOST_WORKERS);
        let workers = ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| error.to_string())?;
        Ok(Self { factory, workers: Arc::new(workers), kept: Mutex::default() })
    }

    /// Refuses a constraint that cannot be enforced exactly, with the reason.
    pub fn compile(&self, constraint: &Constraint) -> Result<Grammar> {
        if let Some((_, grammar)) = self.kept.lock().iter().find(|(kept, _)| kept == constraint) {
            return Ok(grammar.clone());
        }
        let grammar = thread::scope(|scope| {
            let compiler =
                thread::Builder::new().stack_size(COMPILER_STACK).spawn_scoped(scope, || self.build(constraint));
            compiler.map_err(refused)?.join().map_err(|_| refused("the grammar's compiler failed"))?
        })?;
        let mut kept = self.kept.lock();
        kept.truncate(MOST_KEPT - 1);
        kept.push_front((constraint.clone(), grammar.clone()));
        Ok(grammar)
    }

    fn build(&self, constraint: &Constraint) -> Result<Grammar> {
        let mut matcher = Matcher::new(self.factory.create_parser(constraint.grammar()?));
        // Each warning is of something that would be enforced only in part.
        if let Some(warning) = matcher.grammar_warnings().pop() {
            return Err(refused(warning));
        }
        let first_mask = next_mask(&mut matcher).map_err(refused)?;
        Ok(Grammar { start: Arc::new(Mutex::new(matcher)), first_mask, workers: self.workers.clone() })
    }
}

impl std::fmt::Debug for Grammar {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Grammar").finish_non_exhaustive()
    }
}

fn next_mask(matcher: &mut Matcher) -> Result<Mask, String> {
    let mask = matcher.compute_mask_or_eos().map_err(|error| error.to_string())?;
    Ok(mask.as_slice().iter().map(|word| word.cast_signed()).collect())
}

/// llguidance's messages take several lines, and end in what serves only to debug it: tagged sections, or numbered
/// lines of the grammar.
fn reason(message: &str) -> String {
    if message.contains("stack level exceeded") {
        return "the schema goes deeper than the limit of 128 levels, of which a reference takes two".to_owned();
    }
    let is_listing = |line: &str| line.split_once(" | ").is_some_and(|(start, _)| start.trim().parse::<u32>().is_ok());
    let lines = message.lines().take_while(|line| !line.starts_with('<') && !is_listing(line));
    Vec::from_iter(lines.flat_map(str::split_whitespace)).join(" ")
}

fn refused(problem: impl ToString) -> Error {
    Error::Constraint { problem: reason(&problem.to_string()) }
}
