//! Requests to the hub: who gets the token, what is tried again, and what a refusal means.

use std::error::Error as _;
use std::io::{self, ErrorKind};
use std::time::Duration;

use ureq::{AgentBuilder, Proxy, Response};
use url::Url;

use super::environment::{self, Token};

const REDIRECTS: usize = 8;
/// A failure that may pass is tried this many times in all, after a wait that doubles.
pub(super) const ATTEMPTS: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// A server that asks for a longer wait is given up on.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// For a request that can be done without.
const SHORT_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Client {
    /// The model's page.
    page: Url,
    token: Option<Token>,
    /// Whether a failure is worth waiting out.
    is_patient: bool,
}

impl Client {
    pub fn new(id: &str, is_patient: bool) -> io::Result<Self> {
        let token = environment::token();
        // The HTTP client would quote a bad header in its error, token and all.
        if let Some(token) = token.as_ref().filter(|token| !token.secret.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(io::Error::other(format!(
                "the access token has characters that no token has; check {}",
                token.source
            )));
        }
        let page = Url::parse(&format!("{}/{id}", environment::endpoint()))
            .ok()
            .filter(|url| url.scheme().starts_with("http"));
        let page =
            page.ok_or_else(|| io::Error::other("HF_ENDPOINT must be an address such as https://example.com"))?;
        Ok(Self { page, token, is_patient })
    }

    pub fn address(&self, revision: &str, file: &str) -> Url {
        let mut url = self.page.clone();
        url.path_segments_mut()
            .expect("an HTTP address has a path")
            .extend(["resolve", revision])
            .extend(file.split('/'));
        url
    }

    /// Where the hub lists the files of this client's model, which is `id`.
    pub fn listing(&self, id: &str, revision: &str) -> Url {
        let mut url = self.page.clone();
        let mut path = url.path_segments_mut().expect("an HTTP address has a path");
        id.split('/').for_each(|_| _ = path.pop());
        path.extend(["api", "models"]).extend(id.split('/')).extend(["revision", revision]);
        drop(path);
        url
    }

    /// Follows redirects until `is_enough` accepts an answer, or one leads no further. Returns every answer, in order.
    /// Only a file that the model lacks is [`ErrorKind::NotFound`].
    pub fn follow(
        &self,
        method: &str,
        mut url: Url,
        range: Option<&str>,
        is_enough: impl Fn(&Response) -> bool,
    ) -> io::Result<Vec<Response>> {
        let mut answers = Vec::new();
        while answers.len() <= REDIRECTS {
            let answer = self.request(method, &url, range)?;
            let location = answer.header("location").filter(|_| answer.status() / 100 == 3 && !is_enough(&answer));
            let next = location.map(|location| url.join(location)).transpose().map_err(io::Error::other)?;
            answers.push(answer);
            let Some(next) = next else { return Ok(answers) };
            url = next;
        }
        Err(io::Error::other("the server redirects too many times"))
    }

    fn request(&self, method: &str, url: &Url, range: Option<&str>) -> io::Result<Response> {
        let timeout = if self.is_patient { environment::timeout() } else { SHORT_TIMEOUT };
        let mut agent = AgentBuilder::new().user_agent(concat!("tilegpt/", env!("CARGO_PKG_VERSION"))).redirects(0);
        if let Some(proxy) = environment::proxy(url) {
            // The address is not quoted, since it may hold a password.
            let proxy = Proxy::new(proxy.replacen("socks5h:", "socks5:", 1));
            agent =
                agent.proxy(proxy.map_err(|_| io::Error::other("the proxy's address is not one of HTTP or SOCKS"))?);
        }
        let agent = agent.timeout_connect(timeout).timeout_read(timeout).build();
        let mut request = agent.request_url(method, url).set("accept-encoding", "identity");
        if let Some(token) = self.token.as_ref().filter(|_| url.origin() == self.page.origin()) {
            request = request.set("authorization", &format!("Bearer {}", token.secret));
        }
        request = range.into_iter().fold(request, |request, range| request.set("range", range));

        let mut failures = 0;
        loop {
            let error = match request.clone().call() {
                // The bytes that were asked for are not there, which the caller can mend.
                Ok(answer) | Err(ureq::Error::Status(416, answer)) => return Ok(answer),
                Err(error) => error,
            };
            failures += 1;
            match wait_after(&error, failures).filter(|_| self.is_patient && failures < ATTEMPTS) {
                Some(wait) => std::thread::sleep(wait),
                None => return Err(self.explain(url, error)),
            }
        }
    }

    fn explain(&self, url: &Url, error: ureq::Error) -> io::Error {
        let (status, answer) = match error {
            ureq::Error::Status(status, answer) => (status, answer),
            // Its own message would quote the address, and a signed one is a secret.
            ureq::Error::Transport(error) => {
                let cause =
                    error.source().map_or_else(|| error.message().unwrap_or_default().to_owned(), ToString::to_string);
                return io::Error::other(format!("{}: {}: {cause}", url.origin().ascii_serialization(), error.kind()));
            }
        };
        let way_out = match (status, answer.header("x-error-code"), &self.token) {
            (404, Some("EntryNotFound") | None, _) => return ErrorKind::NotFound.into(),
            (_, Some("RevisionNotFound"), _) => "check the revision".to_owned(),
            (_, Some("GatedRepo"), _) => {
                format!(
                    "ask for access at {}{}, and set HF_TOKEN to that account's token",
                    self.page.origin().ascii_serialization(),
                    self.page.path()
                )
            }
            (401, _, Some(Token { source, .. })) => {
                format!("check the name, and put a token that is still valid in {source}")
            }
            // The hub does not tell strangers whether a model is private or absent.
            (401 | 403 | 404, ..) => "check the name, or set HF_TOKEN for a private model".to_owned(),
            _ => "try again later".to_owned(),
        };
        let reason = answer.header("x-error-message").unwrap_or(answer.status_text()).trim_end_matches('.');
        io::Error::other(format!("{reason} (HTTP {status}); {way_out}"))
    }
}

/// How long to wait after so many failures, if the last may pass. A server that is absent or silent is not tried again.
fn wait_after(error: &ureq::Error, failures: u32) -> Option<Duration> {
    match error {
        ureq::Error::Status(408 | 429 | 500 | 502..=504, answer) => {
            let asked = answer.header("retry-after").and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
            Some(asked.unwrap_or_else(|| backoff(failures))).filter(|&wait| wait <= LONGEST_WAIT)
        }
        ureq::Error::Transport(error) if error.kind() == ureq::ErrorKind::Io => {
            let kind = error.source().and_then(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind);
            (kind != Some(ErrorKind::TimedOut)).then(|| backoff(failures))
        }
        _ => None,
    }
}

pub(super) fn backoff(failures: u32) -> Duration {
    FIRST_WAIT * 2_u32.pow(failures.saturating_sub(1))
}
