//! What the hub's own client reads from the environment.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use url::Url;

/// How long a server may stay silent, unless `HF_HUB_DOWNLOAD_TIMEOUT` says otherwise.
const TIMEOUT_SECONDS: u32 = 60;

/// An access token, and where the user can change it.
pub(super) struct Token {
    pub secret: String,
    pub source: String,
}

pub(super) fn endpoint() -> String {
    variable(&["HF_ENDPOINT"])
        .map_or_else(|| "https://huggingface.co".to_owned(), |url| url.trim_end_matches('/').to_owned())
}

pub(super) fn is_offline() -> bool {
    is_on("HF_HUB_OFFLINE")
}

pub(super) fn timeout() -> Duration {
    let seconds = variable(&["HF_HUB_DOWNLOAD_TIMEOUT"]).and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.unwrap_or(TIMEOUT_SECONDS).max(1).into())
}

pub(super) fn token() -> Option<Token> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let named = |name: &str| Some(Token { secret: variable(&[name])?, source: name.to_owned() });
    named("HF_TOKEN").or_else(|| named("HUGGING_FACE_HUB_TOKEN")).or_else(|| {
        let path = expanded(&["HF_TOKEN_PATH"]).or_else(|| Some(home(expanded)?.join("token")))?;
        Some(Token { secret: trimmed(&fs::read_to_string(&path).ok()?)?, source: path.display().to_string() })
    })
}

/// The cache's folder, and then the one that its variables name if `~` and `$` are taken as they are.
pub(super) fn caches() -> [Option<PathBuf>; 2] {
    let as_typed: fn(&[&str]) -> Option<PathBuf> = |names| variable(names).map(PathBuf::from);
    [expanded, as_typed]
        .map(|path| path(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]).or_else(|| Some(home(path)?.join("hub"))))
}

/// The proxy for `url`. That of its own scheme comes before `ALL_PROXY`.
pub(super) fn proxy(url: &Url) -> Option<String> {
    let either_case = |name: &str| variable(&[name, &name.to_uppercase()]);
    let (host, port) = (url.host_str()?.trim_matches(['[', ']']), url.port_or_known_default()?);
    let exempts = |entry: &str| match entry.parse::<ipnet::IpNet>() {
        Ok(network) => host.parse::<std::net::IpAddr>().is_ok_and(|address| network.contains(&address)),
        Err(_) => {
            let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_start_matches(['*', '.']);
            entry == "*" || host == name || !name.is_empty() && host.ends_with(&format!(".{name}"))
        }
    };
    let is_exempt =
        either_case("no_proxy").is_some_and(|list| list.to_lowercase().split(',').map(str::trim).any(exempts));
    either_case(&format!("{}_proxy", url.scheme())).or_else(|| either_case("all_proxy")).filter(|_| !is_exempt)
}

fn home(path: fn(&[&str]) -> Option<PathBuf>) -> Option<PathBuf> {
    path(&["HF_HOME"]).or_else(|| {
        let caches = path(&["XDG_CACHE_HOME"]).or_else(|| Some(env::home_dir()?.join(".cache")));
        Some(caches?.join("huggingface"))
    })
}

/// A path, with `~` and variables expanded.
fn expanded(names: &[&str]) -> Option<PathBuf> {
    let home = || env::home_dir()?.into_os_string().into_string().ok();
    Some(shellexpand::full_with_context_no_errors(&variable(names)?, home, |name| env::var(name).ok()).as_ref().into())
}

fn is_on(name: &str) -> bool {
    variable(&[name]).is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "on" | "yes" | "true"))
}

/// The first of these that is set to something.
fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| trimmed(&env::var(name).ok()?))
}

fn trimmed(value: &str) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
