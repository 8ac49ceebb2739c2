//! A request as the scheduler sees it: its tokens, and how many of them are in which pages.

use gpu_kernels::PAGE_SIZE;

use super::grammar::Mask;
use super::pages::{Key, Pages, Prefix};
use super::plan::{Chunk, Tokens};
use super::sampler::Row;
use super::{Report, Request};
use crate::families::Stretch;

/// Requests are numbered as they arrive.
pub(super) type Id = u64;

pub(super) struct Sequence {
    pub id: Id,
    /// Its prompt grows by each token that comes back from the device.
    request: Request,
    prompt_length: usize,
    stretch: Option<Stretch>,
    /// The length that its frequencies follow until it is longer: its prompt's, or its own when it was restarted.
    rope_length: usize,
    /// Its length when it ends. The last token is never run.
    end: usize,
    /// The picks that have been launched and have not come back, and the chunk that made the latest.
    pending: usize,
    picked_by: usize,
    /// With a grammar, what its next pick may be. It has none from that pick's launch until the grammar has answered.
    mask: Option<Mask>,
    /// How many tokens are in the cache once the steps that were launched have run.
    cached: usize,
    pages: Vec<i32>,
    /// How many of its pages have been published or were found, and the prefix that they make.
    published: (usize, Prefix),
}

impl Sequence {
    pub fn new(id: Id, request: Request, stretch: Option<Stretch>) -> Self {
        let (prompt_length, mask) = (request.prompt.len(), request.grammar.as_ref().map(|it| it.first_mask.clone()));
        let (end, pages, published) = (prompt_length + request.max_tokens, Vec::new(), (0, 0));
        Self {
            id,
            request,
            prompt_length,
            stretch,
            rope_length: prompt_length,
            end,
            pending: 0,
            picked_by: 0,
            mask,
            cached: 0,
            pages,
            published,
        }
    }

    /// How many tokens it has, whether or not the host has seen them.
    fn length(&self) -> usize {
        self.request.prompt.len() + self.pending
    }

    /// How many of its tokens are not in the cache.
    pub fn unrun_tokens(&self) -> usize {
        self.length() - self.cached
    }

    /// The pages that it lacks for all that it has yet to run, and for a burst of decoding.
    pub fn missing_pages(&self, burst: usize) -> usize {
        ((self.length() + burst).min(self.end) - 1).div_ceil(PAGE_SIZE).saturating_sub(self.pages.len())
    }

    pub fn take_pages(&mut self, count: usize, pages: &mut Pages) {
        self.pages.extend((0..count).map(|_| pages.take()));
    }

    /// Starts from as many published pages as its tokens lead to. One token has to run in any case, for its logits.
    pub fn share_prefix(&mut self, pages: &mut Pages) {
        let Request { prompt, shares_prefix, report, .. } = &self.request;
        let shares = *shares_prefix && *report != Report::Prompt;
        let most = if shares { (prompt.len() - 1) / PAGE_SIZE } else { 0 };
        while self.published.0 < most
            && let Some((page, prefix)) = pages.share(&self.next_key())
        {
            self.pages.push(page);
            (self.cached, self.published) = (self.cached + PAGE_SIZE, (self.pages.len(), prefix));
        }
    }

    /// Publishes the pages that are full, and whose tokens are known.
    pub fn publish(&mut self, pages: &mut Pages) {
        for count in self.published.0..self.cached.min(self.request.prompt.len()) / PAGE_SIZE {
            self.published = (count + 1, pages.publish(self.pages[count], self.next_key()));
        }
    }

    /// That of the first page that it has not published. Its first token's frequencies settle all the others'.
    fn next_key(&self) -> Key {
        let (count, before) = self.published;
        let frequencies = self.stretch.map_or(0, |stretch| stretch.class(self.rope_length.max(count * PAGE_SIZE + 1)));
        Key { before, tokens: self.request.prompt.as_chunks().0[count], frequencies }
    }

    /// Whether it has to be run again from its start before it runs the last token of this `length`.
    fn restarts_by(&self, length: usize) -> bool {
        self.stretch.is_some_and(|it| it.restarts && (self.rope_length..length).contains(&it.original))
    }

    /// Starts again, if that is due and all its tokens are known.
    pub fn restart(&mut self, pages: &mut Pages) {
        if self.pending == 0 && self.restarts_by(self.length()) {
            self.release(pages);
            self.rope_length = self.length();
            self.share_prefix(pages);
        }
    }

    /// Gives up its pages. To go on, it has to run again what it cannot find.
    pub fn release(&mut self, pages: &mut Pages) {
        pages.release(std::mem::take(&mut self.pages));
        (self.cached, self.published) = (0, (0, 0));
    }

    /// Up to `most` of the tokens that it has yet to run. One whose mask is late sits the step out, as does one
    /// that waits to restart.
    pub fn next_chunk(&mut self, most: usize) -> Option<Chunk> {
        let (start, length) = (self.cached, self.length());
        let end = length.min(self.end - 1).min(start + most);
        let (Request { prompt, sampling, biases, grammar, seed, report, logprobs, .. }, picks) =
            (&self.request, end == length);
        if start == end || self.restarts_by(length) || picks && grammar.is_some() && self.mask.is_none() {
            return None;
        }
        let scored = start + 1..if *report == Report::Prompt { self.prompt_length.min(end + 1) } else { 0 };
        let signed = |tokens: &[u32]| tokens.iter().map(|token| token.cast_signed()).collect();
        let chunk = Chunk {
            id: self.id,
            tokens: if self.pending > 0 {
                Tokens::Picked(self.picked_by)
            } else {
                Tokens::Known(signed(&prompt[start..end]))
            },
            start,
            rope_length: self.rope_length,
            pages: self.pages.clone(),
            picks,
            targets: prompt.get(scored).map_or(Vec::new(), signed),
            row: Row { sampling: *sampling, seed: *seed, biases: biases.clone(), prompt_length: self.prompt_length },
            mask: self.mask.take_if(|_| picks),
            logprobs: *logprobs,
            report: *report,
        };
        (self.cached, self.pending) = (end, self.pending + usize::from(picks));
        Some(chunk)
    }

    /// Whether it can decode for so many `steps` after its latest chunk.
    pub fn can_decode(&self, steps: usize) -> bool {
        self.pending > 0 && self.length() + steps <= self.end && !self.restarts_by(self.length() + steps - 1)
    }

    /// Notes that its latest chunk is the one at `index` of a plan, and that it then decodes for so many `steps`.
    pub fn launched(&mut self, index: usize, steps: usize) {
        (self.picked_by, self.cached, self.pending) = (index, self.cached + steps, self.pending + steps);
    }

    pub fn give_mask(&mut self, mask: Mask) {
        self.mask = Some(mask);
    }

    /// Takes its oldest pending pick, and says whether it goes on.
    pub fn push(&mut self, token: u32) -> bool {
        self.request.prompt.push(token);
        self.pending -= 1;
        self.request.prompt.len() < self.end && !self.request.end_tokens.contains(&token)
    }
}
