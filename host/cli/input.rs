//! Text from a file or from stdin. It is UTF-8 unless a byte-order mark says otherwise.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::fd::AsFd;
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, UTF_8};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::failure::Failure;

/// Far more text than fits a context, yet little enough to tokenize at once.
pub const PROMPT_LIMIT_MIB: usize = 1;
/// A line this long is taken for a file that has no lines, and may have no end.
const SKIP_LIMIT_MIB: u64 = 128;
const BUFFER_BYTES: usize = 64 << 10;
/// A byte that no UTF-8 has.
const INVALID: u8 = 0xff;

pub struct Input {
    name: String,
    reader: BufReader<Transcoder>,
    /// The number of the latest line, from 1.
    line: usize,
    /// What has come of the next.
    partial: Vec<u8>,
    gave_up: bool,
}

/// A line's text without its end, or what is wrong with it.
pub struct Line {
    pub number: usize,
    pub text: Result<String, String>,
}

impl Input {
    /// Opens a file, or stdin for `-`.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "stdin".to_owned() } else { path.display().to_string() };
        let file = if is_stdin { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { File::open(path) };
        let source = BufReader::with_capacity(BUFFER_BYTES, file.map_err(|error| Failure::input(&name, error))?);
        let transcoder = Transcoder { source, decoder: UTF_8.new_decoder(), ended: false, may_wait: true };
        Ok(Self {
            name,
            reader: BufReader::with_capacity(BUFFER_BYTES, transcoder),
            line: 0,
            partial: Vec::new(),
            gave_up: false,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// All of the text, with line ends as typed.
    pub fn whole(mut self, limit_mib: usize) -> Result<String, Failure> {
        // Unlike `read_to_end`, this never bypasses the buffer. It stops early only at text that is invalid.
        let bytes = self.read_until(INVALID, limit_mib).map_err(|error| Failure::input(&self.name, error))?;
        self.text(bytes, limit_mib).map_err(|problem| Failure::input(&self.name, problem))
    }

    /// The next line that is not blank. A bad one does not disturb those after it.
    pub fn line(&mut self) -> Result<Option<Line>, Failure> {
        self.next_line(true).map_err(|error| Failure::input(&self.name, error))
    }

    /// The same, but only if all of it has come. A file's lines always have.
    pub fn ready_line(&mut self) -> Result<Option<Line>, Failure> {
        match self.next_line(false) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            outcome => outcome.map_err(|error| Failure::input(&self.name, error)),
        }
    }

    fn next_line(&mut self, may_wait: bool) -> io::Result<Option<Line>> {
        while !self.gave_up {
            self.reader.get_mut().may_wait = may_wait;
            let mut bytes = self.read_until(b'\n', PROMPT_LIMIT_MIB)?;
            if bytes.is_empty() {
                break;
            }
            self.line += 1;
            if bytes.pop_if(|last| *last == b'\n').is_some() {
                bytes.pop_if(|last| *last == b'\r');
            } else {
                self.reader.get_mut().may_wait = true;
                let mut rest = (&mut self.reader).take(SKIP_LIMIT_MIB << 20);
                rest.skip_until(b'\n')?;
                self.gave_up = rest.limit() == 0;
            }
            let text = match self.text(bytes, PROMPT_LIMIT_MIB) {
                Ok(text) if text.trim().is_empty() => continue,
                Err(problem) if self.gave_up => Err(format!("{problem} (nothing after it was read)")),
                text => text,
            };
            return Ok(Some(Line { number: self.line, text }));
        }
        Ok(None)
    }

    /// Stops just past the most bytes that a text within the limit can have. An error loses none.
    fn read_until(&mut self, end: u8, limit_mib: usize) -> io::Result<Vec<u8>> {
        let mut limited = (&mut self.reader).take(((limit_mib << 21) + 1 - self.partial.len()) as u64);
        limited.read_until(end, &mut self.partial)?;
        Ok(std::mem::take(&mut self.partial))
    }

    fn text(&self, bytes: Vec<u8>, limit_mib: usize) -> Result<String, String> {
        // A line's end counts as one byte, however it was saved.
        if bytes.len() - bytes.windows(2).filter(|pair| pair == b"\r\n").count() > limit_mib << 20 {
            return Err(format!("larger than the limit of {limit_mib} MiB; shorten it"));
        }
        let encoding = self.reader.get_ref().decoder.encoding().name();
        String::from_utf8(bytes).map_err(|_| format!("not valid {encoding}; save it as UTF-8"))
    }
}

/// Gives UTF-8, with [`INVALID`] in place of each malformed sequence. It needs a buffer of 5 bytes or more.
struct Transcoder {
    source: BufReader<File>,
    /// This is what reads the byte-order mark.
    decoder: Decoder,
    ended: bool,
    /// Otherwise a source that has nothing to give yet is an error of the kind `WouldBlock`.
    may_wait: bool,
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (room, mut length) = (buffer.len() - 1, 0);
        while length == 0 && !self.ended {
            if !self.may_wait && self.source.buffer().is_empty() {
                let mut source = [PollFd::new(self.source.get_ref().as_fd(), PollFlags::POLLIN)];
                if poll(&mut source, PollTimeout::ZERO)? == 0 {
                    return Err(ErrorKind::WouldBlock.into());
                }
            }
            let bytes = self.source.fill_buf()?;
            let is_last = bytes.is_empty();
            let (outcome, read, written) =
                self.decoder.decode_to_utf8_without_replacement(bytes, &mut buffer[..room], is_last);
            self.source.consume(read);
            self.ended = is_last && outcome == DecoderResult::InputEmpty;
            buffer[written] = INVALID;
            length = written + usize::from(matches!(outcome, DecoderResult::Malformed(..)));
        }
        Ok(length)
    }
}
