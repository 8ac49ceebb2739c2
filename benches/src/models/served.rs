//! The cases that go through the scheduler, and are timed by the host's clock.

use std::time::Instant;

use anyhow::ensure;
use tilegpt::internals::{Report, Request, Sampling};

use super::constrained::Constrained;
use super::{
    Answer, ModelBench, Result, TOLERANCE, agree, answers, check_pick, new_engine, prefilled_logits, random_tokens,
};
use crate::timing::Replay;
use crate::work::{ModelWork, Requests};

const SAMPLING: Sampling = Sampling { temperature: 0.8, top_k: 50, top_p: 0.95, ..Sampling::GREEDY };
/// The tokens that a check decodes: the prompt's, and then the longest burst.
const CHECKED_TOKENS: usize = 17;

impl ModelBench<ModelWork> {
    /// Each step sees one more position than the last, so a replay starts half its steps short of the case's context.
    /// Its prompts are in the cache, and so all start in one step and end in one.
    pub(super) fn decode(&mut self) -> Result<Replay> {
        let (ModelWork { batch, context, sampled, model, .. }, method) = (self.work, self.method);
        let (engine, sampling) = (new_engine(&self.model)?, if sampled { SAMPLING } else { Sampling::GREEDY });
        let prompts = Vec::from_iter((0..batch).map(|_| random_tokens(model.vocabulary, context - method.steps / 2)));
        let requests = move |tokens, report| {
            let request = |(seed, prompt)| Request { sampling, seed, report, ..Request::greedy(prompt, tokens) };
            Vec::from_iter((0..).zip(prompts.clone()).map(request))
        };

        let checked = requests(CHECKED_TOKENS, Report::Logits);
        if model.experts > 1 && batch == 1 {
            // Other prompts may be tried, so a fault that comes and goes has to be caught here.
            let fresh = || checked.iter().map(|request| Request { shares_prefix: false, ..request.clone() });
            ensure!(answers(&engine, fresh())?[0].logits == answers(&engine, fresh())?[0].logits, "two runs differ");
        }
        let (mut sequences, mut all_logits) = (Vec::new(), Vec::new());
        for (request, Answer { mut tokens, logits, .. }) in checked.iter().zip(answers(&engine, checked.clone())?) {
            check_pick(&logits, tokens.pop().expect("tokens were asked for"), sampling.top_k.max(1), 0.0)?;
            sequences.push([&request.prompt[..], &tokens].concat());
            all_logits.extend(logits);
        }
        self.experts = self.experts_for(&sequences)?;
        agree(self.work.model, &all_logits, &prefilled_logits(&self.engine, sequences)?)?;

        let constrained = self.work.constrained.then(|| Constrained::new(model.vocabulary)).transpose()?;
        Ok(Box::new(move || {
            let requests = requests(1 + method.steps, Report::Tokens);
            let answers = match &constrained {
                Some(constrained) => constrained.answers(&engine, requests)?,
                None => answers(&engine, requests)?,
            };
            let times = &answers[answers.len() - 1].times;
            Ok((times[method.steps] - times[0]) * method.launches as u32 / method.steps as u32)
        }))
    }
}

impl ModelBench<Requests> {
    /// Each replay has new prompts, so it finds nothing in the cache. Its first and last requests are then checked.
    pub(super) fn requests(&self) -> Replay {
        let (work, engine) = (self.work, self.engine.clone());
        Box::new(move || {
            let shared = random_tokens(work.model.vocabulary, work.shared);
            let prompt = |length| [&shared[..], &random_tokens(work.model.vocabulary, length)].concat();
            let prompts = Vec::from_iter(work.own_lengths().map(prompt));
            let start = Instant::now();
            let answers =
                answers(&engine, prompts.iter().map(|prompt| Request::greedy(prompt.clone(), work.new_tokens)))?;
            let elapsed = start.elapsed();

            for index in [0, work.count - 1] {
                let (&last, before) = answers[index].tokens.split_last().expect("tokens were asked for");
                let logits = prefilled_logits(&engine, [[&prompts[index], before].concat()])?;
                // Random weights keep logits near 1, and this is five times the error that a typical one may have.
                check_pick(&logits, last, 1, 5.0 * TOLERANCE)?;
            }
            Ok(elapsed)
        })
    }
}
