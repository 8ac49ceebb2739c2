//! One file on the hub's server: a HEAD request for its version, then GET requests until its contents are whole.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use indicatif::{ProgressBar, ProgressStyle};
use ring::digest::{Context, SHA256};
use ureq::Response;

use super::client::{ATTEMPTS, Client, backoff};
use super::is_plain_name;

const PROGRESS: &str = "{msg} {wide_bar} {bytes}/{total_bytes} {bytes_per_sec} ({eta})";
const BUFFER_BYTES: usize = 1 << 20;

pub(super) struct Remote<'a> {
    pub commit: String,
    pub etag: String,
    size: Option<u64>,
    client: &'a Client,
    file: &'a str,
}

impl<'a> Remote<'a> {
    pub fn look_up(client: &'a Client, revision: &str, file: &'a str) -> io::Result<Self> {
        // A large file's redirect describes it, and leads to storage that knows no version. Any other is followed.
        let describes = |answer: &Response| answer.has("x-linked-etag") && answer.has("x-linked-size");
        let answers = client.follow("HEAD", client.address(revision, file), None, describes)?;
        let header = |name| answers.iter().find_map(|answer| answer.header(name));
        let of_the_file = |name| answers.last().filter(|answer| answer.status() == 200)?.header(name);
        // Both become file names.
        let name = |header: Option<&str>, what| {
            let name = header.map(|value| value.trim_start_matches("W/").trim_matches('"').to_owned());
            name.filter(|name| is_plain_name(name))
                .ok_or_else(|| io::Error::other(format!("the server gave no valid {what}; is it a hub?")))
        };
        Ok(Self {
            commit: name(header("x-repo-commit"), "commit")?,
            etag: name(header("x-linked-etag").or(of_the_file("etag")), "etag")?,
            size: header("x-linked-size").or(of_the_file("content-length")).and_then(|size| size.parse().ok()),
            client,
            file,
        })
    }

    /// Completes a `partial` copy, with a progress bar if stderr is a terminal. One that proves wrong is emptied.
    pub fn download(&self, partial: &mut File) -> io::Result<()> {
        let style = ProgressStyle::with_template(PROGRESS).map_err(io::Error::other)?;
        let bar = self.size.map_or_else(ProgressBar::no_length, ProgressBar::new);
        let bar = bar.with_style(style).with_message(self.file.to_owned());
        let (mut failures, mut longest, mut was_wrong) = (0, 0, false);
        loop {
            let problem = match self.receive(partial, &bar)? {
                Err(problem) => problem,
                Ok(()) if self.is_right(partial)? => return Ok(()),
                Ok(()) => {
                    partial.set_len(0)?;
                    let problem = io::Error::other("its bytes do not match the size and the sha256 that the hub gives");
                    if std::mem::replace(&mut was_wrong, true) {
                        return Err(problem);
                    }
                    problem
                }
            };
            // A transfer that gets further than any before it has not failed.
            let length = partial.metadata()?.len();
            (failures, longest) = if length > longest { (1, length) } else { (failures + 1, longest) };
            if failures == ATTEMPTS {
                return Err(io::Error::other(format!("{problem}; run again to go on from {length} bytes")));
            }
            std::thread::sleep(backoff(failures));
        }
    }

    /// Asks for what `partial` lacks. The inner error is the transfer's, and may pass.
    fn receive(&self, partial: &mut File, bar: &ProgressBar) -> io::Result<io::Result<()>> {
        let mut length = partial.seek(SeekFrom::End(0))?;
        if self.size.is_some_and(|size| length >= size) {
            return Ok(Ok(()));
        }
        let (address, range) = (self.client.address(&self.commit, self.file), format!("bytes={length}-"));
        let answers = self.client.follow("GET", address, (length > 0).then_some(&range), |_| false);
        let answer = answers.map_err(io::Error::other)?.pop().expect("a request has an answer");
        let goes_on =
            answer.header("content-range").is_some_and(|range| range.starts_with(&format!("bytes {length}-")));
        if !(answer.status() == 206 && goes_on) {
            partial.set_len(0)?;
            length = partial.seek(SeekFrom::Start(0))?;
            if answer.status() != 200 {
                return Ok(Err(io::Error::other(format!("the server sent other bytes (HTTP {})", answer.status()))));
            }
        }
        bar.set_position(length);
        let limit = self.size.map_or(u64::MAX, |size| (size - length).saturating_add(1));
        let (mut body, mut buffer) = (answer.into_reader().take(limit), vec![0; BUFFER_BYTES]);
        loop {
            match body.read(&mut buffer) {
                Ok(0) if self.size.is_some_and(|size| length < size) => {
                    return Ok(Err(io::Error::other("it was cut short")));
                }
                Ok(0) => return Ok(Ok(())),
                Ok(count) => {
                    partial.write_all(&buffer[..count])?;
                    length += count as u64;
                    bar.set_position(length);
                }
                Err(error) => return Ok(Err(error)),
            }
        }
    }

    /// A large file's etag is its sha256.
    fn is_right(&self, whole: &mut File) -> io::Result<bool> {
        if self.size.is_some_and(|size| whole.metadata().is_ok_and(|file| file.len() != size)) {
            return Ok(false);
        }
        if self.etag.len() != 64 || !self.etag.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Ok(true);
        }
        whole.rewind()?;
        let (mut hash, mut buffer) = (Context::new(&SHA256), vec![0; BUFFER_BYTES]);
        while let count @ 1.. = whole.read(&mut buffer)? {
            hash.update(&buffer[..count]);
        }
        let digits: String = hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(digits.eq_ignore_ascii_case(&self.etag))
    }
}
