//! One file on the hub's server: a HEAD request for its version, then a GET for its contents.

use std::io::{self, Read, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use ureq::{AgentBuilder, RedirectAuthHeaders, Response};

use super::{is_plain_name, variable};
use crate::checkpoint::{HOW_TO_CONVERT, WEIGHTS};

const REDIRECTS: u32 = 8;
/// How long the server may stay silent, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const TIMEOUT_SECONDS: u32 = 60;
const PROGRESS: &str = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} ({eta})";

pub(super) struct Remote<'a> {
    pub commit: String,
    pub etag: String,
    size: Option<u64>,
    address: Address<'a>,
}

struct Address<'a> {
    url: String,
    token: Option<String>,
    file: &'a str,
}

impl<'a> Remote<'a> {
    pub fn look_up(endpoint: &str, token: Option<String>, id: &str, file: &'a str) -> io::Result<Self> {
        // The HTTP client would quote a bad header in its error, token and all.
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(io::Error::other("the access token has characters that no token has; check HF_TOKEN"));
        }
        let mut address = Address { url: format!("{endpoint}/{id}/resolve/main/{file}"), token, file };
        for _ in 0..REDIRECTS {
            // A renamed model redirects within the hub. A redirect elsewhere leads to storage that knows no version.
            let response = address.request("HEAD", 0)?;
            match response.header("location") {
                Some(path) if path.starts_with('/') => address.url = format!("{endpoint}{path}"),
                _ => return Self::described_by(&response, address),
            }
        }
        Err(io::Error::other("the server redirects too many times"))
    }

    fn described_by(response: &Response, address: Address<'a>) -> io::Result<Self> {
        // Both become file names.
        let name = |header: Option<&str>, what| {
            let name = header.map(|value| value.trim_start_matches("W/").trim_matches('"').to_owned());
            name.filter(|name| is_plain_name(name))
                .ok_or_else(|| io::Error::other(format!("the server gave no valid {what}; is it a hub?")))
        };
        let length = response.header("content-length").filter(|_| response.status() == 200);
        Ok(Self {
            commit: name(response.header("x-repo-commit"), "commit")?,
            etag: name(response.header("x-linked-etag").or(response.header("etag")), "etag")?,
            size: response.header("x-linked-size").or(length).and_then(|size| size.parse().ok()),
            address,
        })
    }

    /// Copies the contents, with a progress bar if stderr is a terminal.
    pub fn download(&self, destination: &mut impl Write) -> io::Result<()> {
        let body = self.address.request("GET", REDIRECTS)?.into_reader();
        let style = ProgressStyle::with_template(PROGRESS).map_err(io::Error::other)?;
        let bar = self.size.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let bar = bar.with_style(style).with_message(self.address.file.to_owned());
        let limit = self.size.map_or(u64::MAX, |size| size.saturating_add(1));
        let received = io::copy(&mut bar.wrap_read(body.take(limit)), destination)?;
        match self.size {
            Some(size) if size != received => Err(io::Error::other(format!("got {received} of {size} bytes; retry"))),
            _ => Ok(()),
        }
    }
}

impl Address<'_> {
    fn request(&self, method: &str, redirects: u32) -> io::Result<Response> {
        let timeout = variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.parse().ok());
        let agent = AgentBuilder::new()
            .user_agent(concat!("tilegpt/", env!("CARGO_PKG_VERSION")))
            .try_proxy_from_env(true)
            .timeout_read(Duration::from_secs(timeout.unwrap_or(TIMEOUT_SECONDS).max(1).into()))
            .redirects(redirects)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .build();
        let mut request = agent.request(method, &self.url).set("accept-encoding", "identity");
        if let Some(token) = &self.token {
            request = request.set("authorization", &format!("Bearer {token}"));
        }
        request.call().map_err(|error| match error {
            ureq::Error::Status(404, _) => io::Error::new(io::ErrorKind::NotFound, self.explain(&error)),
            _ => io::Error::other(self.explain(&error)),
        })
    }

    fn explain(&self, error: &ureq::Error) -> String {
        match error {
            ureq::Error::Status(404, _) if self.file == WEIGHTS => {
                format!("it has no such file (HTTP 404); if it has pytorch_model.bin, {HOW_TO_CONVERT}")
            }
            // The hub does not tell strangers whether a model is private or absent.
            ureq::Error::Status(status @ (401 | 403 | 404), _) => {
                format!("not found or not allowed (HTTP {status}); check the name, or set HF_TOKEN for a private model")
            }
            _ => error.to_string(),
        }
    }
}
