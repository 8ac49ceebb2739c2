//! What one request does to the others: when it is constrained, when it fails, and when it is cancelled.

use tilegpt::internals::{
    Budget, Constraint, Counts, Engine, Event, Fault, Gpt2Config, Grammar, Grammars, RandomWeights, Request, Sampling,
    Ticket, Transformer, f16,
};
use tilegpt::{Device, Dtype};

use crate::fixtures::plain::assert_greedy;
use crate::fixtures::routes::{Answer, answers, budget, one_pass, widened, with_logits};
use crate::fixtures::tiny::{CONFIG, END, tokens};

on_both_devices!(
    constraints_hold_in_bursts_and_through_preemption,
    others_keep_their_bursts,
    a_lone_constrained_request_does_not_spin,
    a_failure_ends_only_its_own_request,
    cancelling_frees_pages_at_once,
);

fn model(device: &Device) -> Transformer<f16> {
    let blueprint = Gpt2Config { context: 256, ..CONFIG }.blueprint().unwrap();
    Transformer::load(device, &blueprint, Dtype::F16, &RandomWeights { seed: 5 }).unwrap()
}

/// An engine that steps as a GPU's does, on any device.
fn bursting(model: &Transformer<f16>, pages: usize) -> Engine {
    Engine::new(model, Budget { first_pages: 1, pages, burst: 4, runs_ahead: true, ..budget(model) }).unwrap()
}

/// No token has a `~`.
fn regex(pattern: &str) -> Option<Grammar> {
    let bytes = (0..=u8::MAX).map(|byte| if byte == b'~' { vec![] } else { vec![byte] }).chain([vec![]]);
    Some(Grammars::new(bytes.collect(), &[END]).unwrap().compile(&Constraint::Regex(pattern.to_owned())).unwrap())
}

fn constrained(pattern: &str) -> Request {
    Request { grammar: regex(pattern), end_tokens: [END].into(), ..Request::greedy(tokens("Go:"), 200) }
}

#[track_caller]
fn assert_undisturbed(device: &Device, model: &Transformer<f16>, prompt: &[u32], answer: &Answer) {
    let logits = one_pass::<f16, f32>(device, model, &[prompt, &answer.tokens[..answer.tokens.len() - 1]].concat());
    assert_greedy::<f16>(answer, &Vec::from_iter(logits[prompt.len() - 1..].iter().map(|row| widened(row))), "free");
}

/// Every request ends on three pages, so the smaller pool preempts the later ones.
fn constraints_hold_in_bursts_and_through_preemption(device: &Device) {
    let (model, sampling) = (model(device), Sampling { temperature: 1.0, ..Sampling::GREEDY });
    for pages in [30, 7] {
        let request = |seed: u64| match seed % 3 {
            0 => with_logits(&tokens("Free"), 150),
            _ => Request { sampling, seed, logprobs: Some(1), ..constrained("([a-f][0-9]-){50}") },
        };
        let engine = bursting(&model, pages);
        for (index, answer) in answers(&engine, (0..6).map(request)).iter().enumerate() {
            if index % 3 == 0 {
                assert_undisturbed(device, &model, &tokens("Free"), answer);
                continue;
            }
            let (triples, rest) = answer.tokens.as_chunks();
            let fits = |&[letter, digit, dash]: &[u32; 3]| {
                (97..=102).contains(&letter) && (48..=57).contains(&digit) && dash == 45
            };
            assert!(triples.len() == 50 && triples.iter().all(fits) && rest == [END], "{:?}", answer.tokens);
            assert_eq!(Vec::from_iter(answer.logprobs.iter().map(|it| it.token)), answer.tokens);
        }
        assert_eq!(engine.counts(), Counts { pages, ..Counts::default() });
    }
}

/// How often the engine must advance for a ticket to end.
fn advances(engine: &Engine, ticket: &Ticket) -> usize {
    let is_open =
        || std::iter::repeat_with(|| ticket.poll()).find_map(Result::err) == Some(std::sync::mpsc::TryRecvError::Empty);
    std::iter::from_fn(|| is_open().then(|| engine.advance())).count()
}

fn others_keep_their_bursts(device: &Device) {
    let (engine, free) = (bursting(&model(device), 30), Request::greedy(tokens("Free"), 101));
    let alone = advances(&engine, &engine.submit(free.clone()));
    let _beside = [engine.submit(constrained("a{199}")), engine.submit(constrained("b{199}"))];
    assert_eq!(advances(&engine, &engine.submit(free)), alone);
}

/// A token takes an advance to launch it, one to read it, and at most a few to wait for its mask.
fn a_lone_constrained_request_does_not_spin(device: &Device) {
    let engine = bursting(&model(device), 30);
    let count = advances(&engine, &engine.submit(constrained("[a-z]{99}")));
    assert!((200..1000).contains(&count), "{count}");
}

fn a_failure_ends_only_its_own_request(device: &Device) {
    let model = model(device);
    let engine = bursting(&model, 30);
    let sound = engine.submit(with_logits(&tokens("Free"), 40));
    let stuck = Vec::from_iter(engine.submit(constrained("abc~")));
    assert!(
        matches!(stuck[..], [_, _, _, Event::Token { token: 99, .. }, Event::Failed(Fault::Grammar(_))]),
        "{stuck:?}"
    );
    let impossible = [
        Request::greedy(vec![], 5),
        Request::greedy(vec![1, 2], 0),
        Request::greedy(vec![1], usize::MAX),
        Request::greedy(vec![1; 257], 1),
        Request::greedy(vec![u32::MAX], 1),
        Request::scored(vec![1]),
        Request { biases: Some([(0, 1.0); 1025].into()), ..Request::greedy(vec![1], 1) },
    ];
    for request in impossible {
        let events = Vec::from_iter(engine.submit(request));
        assert!(matches!(events[..], [Event::Failed(Fault::Refused(_))]), "{events:?}");
    }
    assert_undisturbed(device, &model, &tokens("Free"), &Answer::of(sound));
    assert!(engine.failure().is_none());
}

fn cancelling_frees_pages_at_once(device: &Device) {
    let engine = bursting(&model(device), 5);
    let requests = [constrained("a{199}"), Request::greedy(vec![1; 150], 50), Request::greedy(vec![2; 150], 50)];
    let [first, second, third] = requests.map(|request| engine.submit(request));
    (0..3).for_each(|_| engine.advance());
    assert_eq!(engine.counts(), Counts { running: 2, waiting: 1, used_pages: 4, pages: 5 });
    drop(second);
    assert_eq!(engine.counts(), Counts { running: 1, waiting: 1, used_pages: 1, pages: 5 });
    drop(first);
    assert_eq!(Answer::of(third).tokens.len(), 50);
    assert_eq!(engine.counts(), Counts { pages: 5, ..Counts::default() });
}
