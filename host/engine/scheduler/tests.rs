//! The scheduler against a cache that only remembers what was written where.
//!
//! A slot holds a hash of its sequence's tokens and frequencies up to it, and a pick follows from that hash. So a page
//! that was shared wrongly, or overwritten while in use, shows as soon as it is read.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use gpu_kernels::PAGE_SIZE;

use super::*;
use crate::engine::plan::Tokens;
use crate::families::Stretch;

const ARRIVALS: u64 = 2000;
const END: u32 = 0;
const SMALL: Budget = Budget {
    context: 256,
    first_pages: 1,
    pages: 64,
    tokens: 64,
    short_tokens: 8,
    sequences: 4,
    burst: 1,
    runs_ahead: false,
    stretch: None,
};

/// `length` is what the token's frequencies follow.
fn extend(hash: u64, token: u32, stretch: Option<Stretch>, length: usize) -> u64 {
    Rng::with_seed(hash ^ u64::from(token) ^ (stretch.map_or(0, |it| it.class(length)) as u64) << 32).u64(..)
}

fn pick(hash: u64) -> u32 {
    (hash % 150) as u32
}

/// A request's whole text as it would be alone, and how much of it the scheduler has been given.
struct Expected {
    tokens: Vec<u32>,
    /// What each token's slot must hold, by the length that the sequence's frequencies follow.
    hashes: BTreeMap<usize, Vec<u64>>,
    known: usize,
}

impl Expected {
    fn new(Request { prompt, max_tokens, .. }: &Request, stretch: Option<Stretch>) -> Self {
        let (mut tokens, mut hashes, mut basis) = (prompt.clone(), BTreeMap::<_, Vec<_>>::new(), prompt.len());
        while tokens.len() < prompt.len() + max_tokens && (tokens.len() == prompt.len() || tokens.last() != Some(&END))
        {
            if stretch.is_some_and(|it| it.restarts && tokens.len() == it.original + 1) {
                basis = tokens.len();
            }
            let run = hashes.entry(basis).or_default();
            for (position, &token) in tokens.iter().enumerate().skip(run.len()) {
                run.push(extend(run.last().copied().unwrap_or(0), token, stretch, basis.max(position + 1)));
            }
            tokens.push(pick(run[run.len() - 1]));
        }
        Self { tokens, hashes, known: prompt.len() }
    }
}

struct Simulation {
    scheduler: Scheduler,
    slots: Vec<u64>,
    open: BTreeMap<Id, Expected>,
    /// A plan whose picks have not been pushed, and each chunk's.
    in_flight: Option<(Plan, Vec<Vec<u32>>)>,
    /// How far each request has run.
    reached: BTreeMap<Id, usize>,
    shared: usize,
    recomputed: usize,
}

impl Simulation {
    fn step(&mut self) {
        let (budget, slots) = (self.scheduler.budget, &mut self.slots);
        let plan = self.scheduler.plan(&mut |wanted| {
            slots.resize(wanted.min(budget.pages) * PAGE_SIZE, 0);
            slots.len() / PAGE_SIZE
        });
        assert!(plan.starved.is_none() && plan.chunks.len() <= budget.sequences);
        assert!(plan.chunks.iter().map(|chunk| chunk.count()).sum::<usize>() <= budget.tokens);
        let picks = self.run(&plan);
        let launched = Some((plan, picks));
        let oldest = if budget.runs_ahead { std::mem::replace(&mut self.in_flight, launched) } else { launched };
        for (chunk, picks) in oldest.into_iter().flat_map(|(plan, picks)| plan.chunks.into_iter().zip(picks)) {
            picks.into_iter().filter(|_| chunk.picks).for_each(|token| self.push(chunk.id, token));
        }
    }

    /// A step that only decodes reads the cache before it writes any of it.
    fn run(&mut self, plan: &Plan) -> Vec<Vec<u32>> {
        let (mut picks, mut written) = (Vec::new(), BTreeSet::new());
        let before = plan.only_decodes().then(|| self.slots.clone());
        for chunk in &plan.chunks {
            let slot = |position: usize| chunk.pages[position / PAGE_SIZE] as usize * PAGE_SIZE + position % PAGE_SIZE;
            let (cache, expected) =
                (before.as_ref().unwrap_or(&self.slots), &self.open[&chunk.id].hashes[&chunk.rope_length]);
            assert!((0..chunk.start).zip(expected).all(|(position, &hash)| cache[slot(position)] == hash));
            let mut hash = chunk.start.checked_sub(1).map_or(0, |last| cache[slot(last)]);
            let mut tokens: Vec<u32> = match &chunk.tokens {
                Tokens::Known(tokens) => tokens.iter().map(|token| token.cast_unsigned()).collect(),
                Tokens::Picked(index) => vec![*self.in_flight.as_ref().unwrap().1[*index].last().unwrap()],
            };
            for index in 0..chunk.count() + plan.steps - 1 {
                let length = chunk.rope_length.max(chunk.start + index + 1);
                hash = extend(hash, tokens[index], self.scheduler.budget.stretch, length);
                self.slots[slot(chunk.start + index)] = hash;
                assert!(written.insert(slot(chunk.start + index)), "two tokens take one slot");
                tokens.extend((index + 1 == tokens.len()).then(|| pick(hash)));
            }
            match self.reached.insert(chunk.id, chunk.start + tokens.len() - 1) {
                Some(reached) => self.recomputed += reached - chunk.start.min(reached),
                None => self.shared += chunk.start,
            }
            picks.push(tokens.split_off(chunk.count()));
        }
        picks
    }

    fn push(&mut self, id: Id, token: u32) {
        let Some(expected) = self.open.get_mut(&id) else { return };
        assert_eq!(token, expected.tokens[expected.known]);
        expected.known += 1;
        let goes_on = expected.known < expected.tokens.len();
        assert_eq!(self.scheduler.push(id, token), goes_on);
        if !goes_on {
            self.end(id);
        }
    }

    fn end(&mut self, id: Id) {
        self.open.remove(&id);
        self.scheduler.remove(id);
    }
}

/// Prompts start as one of a few texts do, and those part at or within a page.
fn request(random: &mut Rng, context: usize) -> Request {
    let (text, length) = (random.usize(..5), random.usize(1..context));
    let (shared, max_tokens) = (random.usize(..=length + 200), random.usize(1..=(context - length).min(200)));
    let token = |position: usize| match position < shared {
        true => (position % 7 + usize::from(position == 32 * text)) as u32,
        false => random.u32(..3),
    };
    Request { end_tokens: [END].into(), ..Request::greedy((0..length).map(token).collect(), max_tokens) }
}

#[test]
fn a_crowd_passes_through_a_pool_that_is_too_small() {
    // The first pool holds just one sequence of the longest kind.
    let stretch = |original, is_gradual, restarts| Some(Stretch { original, is_gradual, restarts });
    for (seed, pages, tokens, burst, runs_ahead, stretch) in [
        (1, 6, 100, 1, false, None),
        (2, 14, 37, 4, true, None),
        (3, 12, 512, 8, true, None),
        (4, 8, 3, 4, true, None),
        (5, 14, 90, 4, true, stretch(150, true, false)),
        (6, 14, 90, 4, true, stretch(128, false, false)),
        (7, 9, 90, 4, true, stretch(150, false, true)),
        (8, 6, 90, 1, false, stretch(128, false, true)),
    ] {
        let budget = Budget {
            context: 6 * PAGE_SIZE,
            first_pages: 1,
            pages,
            tokens,
            short_tokens: tokens.min(40),
            sequences: tokens.min(9),
            burst,
            runs_ahead,
            stretch,
        };
        let (mut random, mut arrived, mut oldest, mut stalled) = (Rng::with_seed(seed), 0, None, 0);
        let (scheduler, open, reached) = (Scheduler::new(budget), BTreeMap::new(), BTreeMap::new());
        let mut it =
            Simulation { scheduler, slots: Vec::new(), open, in_flight: None, reached, shared: 0, recomputed: 0 };
        while arrived < ARRIVALS || !it.open.is_empty() {
            while arrived < ARRIVALS && it.open.len() < 30 && random.u8(..4) == 0 {
                let request = request(&mut random, budget.context);
                it.open.insert(arrived, Expected::new(&request, stretch));
                it.scheduler.add(arrived, request);
                arrived += 1;
            }
            if random.u8(..40) == 0
                && let Some(id) = random.choice(it.open.keys().copied())
            {
                it.end(id);
            }
            it.step();
            let before = std::mem::replace(&mut oldest, it.open.first_key_value().map(|(&id, its)| (id, its.known)));
            stalled = if oldest.is_some() && oldest == before { stalled + 1 } else { 0 };
            assert!(stalled <= budget.context.div_ceil(tokens) + 2, "the oldest request starves");
        }
        assert_eq!((it.scheduler.pages.held(), it.scheduler.sequences.len(), it.scheduler.running), (0, 0, 0));
        assert!(it.shared > 0 && it.recomputed > 0, "seed {seed}: {} shared, {} run again", it.shared, it.recomputed);
    }
}

#[test]
fn a_request_that_can_get_no_page_is_named() {
    let mut scheduler = Scheduler::new(Budget { pages: 4, ..SMALL });
    scheduler.add(7, Request::greedy(vec![1; 200], 1));
    assert_eq!(scheduler.plan(&mut |_| 3).starved, Some(7));
    assert_eq!(scheduler.plan(&mut |wanted| wanted).starved, None);
}

#[test]
fn beside_a_stream_a_prompt_takes_short_steps_unless_many_tokens_wait() {
    let mut scheduler = Scheduler::new(SMALL);
    let step = |scheduler: &mut Scheduler| {
        let plan = scheduler.plan(&mut |wanted| wanted);
        plan.chunks.iter().filter(|chunk| chunk.picks).for_each(|chunk| assert!(scheduler.push(chunk.id, 1)));
        Vec::from_iter(plan.chunks.iter().map(Chunk::count))
    };
    scheduler.add(0, Request::greedy(vec![1; 50], 100));
    assert_eq!(step(&mut scheduler), [50]);
    scheduler.add(1, Request::greedy(vec![2; 100], 100));
    assert_eq!([(); 3].map(|()| step(&mut scheduler)), [[1, 63], [1, 7], [1, 7]]);
}
