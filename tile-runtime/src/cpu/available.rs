//! How much more memory this process can take, as far as Linux says.

use std::fs;

/// The least that the machine, the container and the process's own limit leave, or `usize::MAX` if none is known.
///
/// A large allocation succeeds whatever these say, and the process is killed once it touches the pages.
pub fn available_bytes() -> usize {
    let kibibytes = |file, label| number(file, label).map(|count| count.saturating_mul(1024));
    let left = |limit: Option<usize>, used| Some(limit?.saturating_sub(kibibytes("/proc/self/status", used)?));
    let bounds = [
        kibibytes("/proc/meminfo", "MemAvailable:"),
        left(number("/sys/fs/cgroup/memory.max", ""), "VmRSS:"),
        left(number("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""), "VmRSS:"),
        left(number("/proc/self/limits", "Max address space"), "VmSize:"),
    ];
    bounds.into_iter().flatten().min().unwrap_or(usize::MAX)
}

/// The number that follows `label` at the start of a line.
fn number(file: &str, label: &str) -> Option<usize> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
