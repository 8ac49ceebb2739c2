//! Who may use the server: with a key, those who have it, and without one, anything but a web page.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;

use super::error::{ApiError, Result};

pub enum Access {
    /// The key's digest. Comparing digests takes the same time whatever a guess has right, even its length.
    Key(Digest),
    /// `host` is the name or address that the server was told to listen on.
    Open { host: String },
}

impl Access {
    pub fn key(key: &str) -> Self {
        Self::Key(digest(&SHA256, key.as_bytes()))
    }

    pub(super) fn check(&self, path: &str, headers: &HeaderMap) -> Result<()> {
        match self {
            // Load balancers and Prometheus hold no key.
            Self::Key(_) if matches!(path, "/health" | "/metrics") => Ok(()),
            Self::Key(key) => check_key(key, headers),
            Self::Open { host } => check_browser(host, headers),
        }
    }
}

fn check_key(key: &Digest, headers: &HeaderMap) -> Result<()> {
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let given = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, given)| given.trim());
    if given.is_some_and(|given| digest(&SHA256, given.as_bytes()).as_ref().ct_eq(key.as_ref()).into()) {
        return Ok(());
    }
    let message = "the API key is missing or wrong; send it in the header `Authorization: Bearer KEY`";
    Err(ApiError::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key"))
}

/// A browser says when a page is behind a request, unless the page's own name now leads here: DNS rebinding.
fn check_browser(listening: &str, headers: &HeaderMap) -> Result<()> {
    let message = if headers.contains_key(ORIGIN) || headers.get("sec-fetch-site").is_some_and(|site| site != "none") {
        "a web page may not use a server that has no API key"
    } else if !headers.get_all(HOST).iter().all(|host| is_local_name(host, listening)) {
        "a server that has no API key does not answer to this Host; use its IP address, or start it with --api-key"
    } else {
        return Ok(());
    };
    Err(ApiError::new(StatusCode::FORBIDDEN, message))
}

/// Whether it is a name that no stranger can point at this machine. Public DNS sells no name without a dot.
fn is_local_name(host: &HeaderValue, listening: &str) -> bool {
    let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.parse::<IpAddr>().is_ok() || !name.contains('.') || name.eq_ignore_ascii_case(listening)
}
