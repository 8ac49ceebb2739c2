//! What `/metrics` reports. The names and meanings are vLLM's, which dashboards and autoscalers know.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tilegpt::internals::Counts;

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// As in vLLM, each choice counts as a request.
pub(super) struct Metrics {
    registry: Registry,
    running: Gauge,
    waiting: Gauge,
    cache_usage: Gauge<f64, AtomicU64>,
    pub prompt_tokens: Counter,
    pub cached_tokens: Counter,
    pub generated_tokens: Counter,
    pub stopped: Counter,
    pub cut_short: Counter,
    pub aborted: Counter,
    pub failed: Counter,
    pub first_token: Histogram,
    pub between_tokens: Histogram,
    pub latency: Histogram,
}

impl Metrics {
    pub fn new(model: &str) -> Self {
        let mut registry = Registry::with_labels([("model_name".into(), model.to_owned().into())].into_iter());
        let all = &mut registry;
        // From 0.1 ms to 20 minutes.
        let seconds = || Histogram::new(exponential_buckets(1e-4, 2_f64.sqrt(), 48));
        let prompt_tokens = add(all, "prompt_tokens", "Tokens in prompts", Counter::default());
        add(all, "prefix_cache_queries", "Prompt tokens looked for in the cache", prompt_tokens.clone());
        let ended = add(all, "request_success", "Requests that have ended", Endings::default());
        let ended = |reason| ended.get_or_create_owned(&[("finished_reason", reason)]);
        Self {
            running: add(all, "num_requests_running", "Requests that hold pages", Gauge::default()),
            waiting: add(all, "num_requests_waiting", "Requests in the queue", Gauge::default()),
            cache_usage: add(all, "kv_cache_usage_perc", "The share of pages in use, from 0 to 1", Gauge::default()),
            prompt_tokens,
            cached_tokens: add(all, "prefix_cache_hits", "Prompt tokens found in the cache", Counter::default()),
            generated_tokens: add(all, "generation_tokens", "Tokens generated", Counter::default()),
            stopped: ended("stop"),
            cut_short: ended("length"),
            aborted: ended("abort"),
            failed: ended("error"),
            first_token: add(all, "time_to_first_token_seconds", "From arrival to the first token", seconds()),
            between_tokens: add(all, "inter_token_latency_seconds", "From one token to the next", seconds()),
            latency: add(all, "e2e_request_latency_seconds", "From arrival to the last token", seconds()),
            registry,
        }
    }

    pub fn record(&self, counts: Counts) {
        self.running.set(counts.running as i64);
        self.waiting.set(counts.waiting as i64);
        self.cache_usage.set(counts.used_pages as f64 / counts.pages as f64);
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}

type Endings = prometheus_client::metrics::family::Family<[(&'static str, &'static str); 1], Counter>;

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(format!("vllm:{name}"), help, metric.clone());
    metric
}
