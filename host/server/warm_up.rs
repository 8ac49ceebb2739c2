//! Has a GPU compile its kernels and record its graphs before the first client comes.

use std::iter::successors;

use tilegpt::internals::{Engine, Request, context_of, engine_of};
use tilegpt::{Error, Model};

const LONGEST_PROMPT: usize = 8192;
/// Enough for the longest burst, and then for single steps.
const TOKENS: usize = 20;

pub fn warm_up(model: &Model) -> Result<(), Error> {
    let (engine, context) = (engine_of(model), context_of(model));
    for length in successors(Some(context.min(LONGEST_PROMPT)), |&length| (length > 1).then_some(length / 2)) {
        run(engine, 1, length, 1)?;
    }
    // The largest comes first, since growing to it drops the graphs.
    let budget = engine.budget();
    let mut crowds = (1..=budget.sequences).rev().filter(|&crowd| budget.padded(crowd) == crowd);
    crowds.try_for_each(|crowd| run(engine, crowd, 1, TOKENS.min(context)))
}

fn run(engine: &Engine, crowd: usize, prompt: usize, tokens: usize) -> Result<(), Error> {
    let request = Request { shares_prefix: false, ..Request::greedy(vec![0; prompt], tokens) };
    let tickets: Vec<_> = (0..crowd).map(|_| engine.submit(request.clone())).collect();
    tickets.into_iter().flatten().for_each(drop);
    engine.failure().map_or(Ok(()), |error| Err(error.into()))
}
