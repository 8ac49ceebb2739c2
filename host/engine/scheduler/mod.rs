//! Decides what each step runs. It is plain data and logic, and knows no device.
//!
//! There is one rule for prompts and decoding alike. Sequences take their turns in the order in which they came, and
//! each gets the tokens that it has yet to run, while the step's budget lasts. When pages run out, the newest gives up
//! its own, and waits to be run again. So the oldest always goes on, and nobody starves.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::VecDeque;

use super::grammar::Mask;
use super::pages::{Grow, Pages};
use super::plan::{Chunk, Plan};
use super::sequence::{Id, Sequence};
use super::{Budget, Request};

/// An engine's requests, and the pages that they hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The requests that hold pages.
    pub running: usize,
    /// Those that have yet to start, or were preempted.
    pub waiting: usize,
    /// The pages that are held. Those that are only kept for their prefixes do not count.
    pub used_pages: usize,
    /// The most pages that the cache may have.
    pub pages: usize,
}

pub(super) struct Scheduler {
    budget: Budget,
    pages: Pages,
    /// Oldest first. Those that hold pages come before those that wait.
    sequences: VecDeque<Sequence>,
    running: usize,
}

impl Scheduler {
    pub fn new(budget: Budget) -> Self {
        Self { budget, pages: Pages::default(), sequences: VecDeque::new(), running: 0 }
    }

    /// Each `id` must be higher than the last, and the request must fit the budget's context.
    pub fn add(&mut self, id: Id, request: Request) {
        self.sequences.push_back(Sequence::new(id, request, self.budget.stretch));
    }

    /// Forgets a sequence, if it is still there. Its published pages stay until they are needed for others.
    pub fn remove(&mut self, id: Id) {
        if let Some(index) = self.find(id) {
            self.sequences[index].release(&mut self.pages);
            self.sequences.remove(index);
            self.running -= usize::from(index < self.running);
        }
    }

    /// Gives a sequence the next token that was picked for it, and says whether it goes on.
    pub fn push(&mut self, id: Id, token: u32) -> bool {
        let Some(sequence) = self.find(id).map(|index| &mut self.sequences[index]) else { return false };
        let goes_on = sequence.push(token);
        sequence.publish(&mut self.pages);
        goes_on
    }

    /// Lets a constrained sequence pick again, if it is still there.
    pub fn give_mask(&mut self, id: Id, mask: Mask) {
        if let Some(index) = self.find(id) {
            self.sequences[index].give_mask(mask);
        }
    }

    pub fn counts(&self) -> Counts {
        let (running, waiting) = (self.running, self.sequences.len() - self.running);
        Counts { running, waiting, used_pages: self.pages.held(), pages: self.budget.pages }
    }

    /// The next plan, which is taken to be launched at once. All picks must have been pushed but the last plan's.
    pub fn plan(&mut self, grow: Grow) -> Plan {
        let mut plan = Plan { chunks: Vec::new(), steps: 1, starved: None };
        let (mut index, mut tokens, mut preempted) = (0, self.step_tokens(), false);
        // One that was preempted may have picks pending, so it does not come back within the same plan.
        while tokens > 0 && (index < self.running || !preempted && self.admit(grow)) {
            self.sequences[index].restart(&mut self.pages);
            let missing = self.sequences[index].missing_pages(self.budget.burst);
            if !self.pages.has_room(missing, grow) {
                (self.running, preempted) = (self.running - 1, true);
                self.sequences[self.running].release(&mut self.pages);
                continue;
            }
            let sequence = &mut self.sequences[index];
            sequence.take_pages(missing, &mut self.pages);
            if let Some(chunk) = sequence.next_chunk(tokens) {
                // Each layer stores a prompt's keys before any are read, so even this step's later chunks can share.
                if chunk.count() > 1 {
                    sequence.publish(&mut self.pages);
                }
                tokens -= chunk.count();
                plan.chunks.push(chunk);
            }
            index += 1;
        }
        if self.running == 0 && !preempted {
            plan.starved = self.sequences.front().map(|sequence| sequence.id);
        }

        if plan.only_decodes() {
            // Attention deals sequences out to the GPU's blocks in turn, which is even only if they come in order.
            plan.chunks.sort_by_key(|chunk| (chunk.mask.is_some(), Reverse(chunk.start)));
            let (further, unmasked) = (self.budget.burst - 1, plan.unmasked());
            let all_can = !unmasked.is_empty() && unmasked.iter().all(|chunk| self.member(chunk).can_decode(further));
            plan.steps += if all_can { further } else { 0 };
        }
        for (index, chunk) in plan.chunks.iter().enumerate() {
            self.member(chunk).launched(index, plan.steps_of(chunk) - 1);
        }
        plan
    }

    /// A long step stalls every sequence that decodes, so prompts get one only when many of their tokens wait. Short
    /// steps would then hold up the last prompt for longer. Prompts have at least half of a short one.
    fn step_tokens(&self) -> usize {
        let Budget { tokens, short_tokens, .. } = self.budget;
        let decoding = self.sequences.iter().take(self.running).filter(|it| it.unrun_tokens() <= 1).count();
        let waiting = self.sequences.iter().map(Sequence::unrun_tokens).sum::<usize>();
        if decoding == 0 || waiting > tokens + tokens / 2 { tokens } else { short_tokens.max(2 * decoding).min(tokens) }
    }

    /// Starts the oldest waiting sequence, if there is room for its whole prompt, and still a page for each of the
    /// rest.
    fn admit(&mut self, grow: Grow) -> bool {
        let has_place = self.running < self.budget.sequences;
        let Some(sequence) = self.sequences.get_mut(self.running).filter(|_| has_place) else { return false };
        sequence.share_prefix(&mut self.pages);
        let fits = self.pages.has_room(sequence.missing_pages(self.budget.burst) + self.running, grow);
        if fits {
            self.running += 1;
        } else {
            sequence.release(&mut self.pages);
        }
        fits
    }

    fn member(&mut self, chunk: &Chunk) -> &mut Sequence {
        let index = self.find(chunk.id).expect("a plan holds only running sequences");
        &mut self.sequences[index]
    }

    fn find(&self, id: Id) -> Option<usize> {
        self.sequences.binary_search_by_key(&id, |sequence| sequence.id).ok()
    }
}
