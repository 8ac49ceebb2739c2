//! Text from a file or from stdin. It is UTF-8 unless a byte-order mark says otherwise.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, UTF_8};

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
        let source: Box<dyn Read> = match is_stdin {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(path).map_err(|error| Failure::input(&name, error))?),
        };
        let source = BufReader::with_capacity(BUFFER_BYTES, source);
        let transcoder = Transcoder { source, decoder: UTF_8.new_decoder(), ended: false };
        Ok(Self { name, reader: BufReader::with_capacity(BUFFER_BYTES, transcoder), line: 0, gave_up: false })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// All of the text, with line ends as typed.
    pub fn whole(mut self, limit_mib: usize) -> Result<String, Failure> {
        let mut bytes = Vec::new();
        // Unlike `read_to_end`, this never bypasses the buffer. It stops early only at text that is invalid.
        self.read_until(INVALID, limit_mib, &mut bytes)?;
        self.text(bytes, limit_mib).map_err(|problem| Failure::input(&self.name, problem))
    }

    /// The next line that is not blank. A bad one does not disturb those after it.
    pub fn line(&mut self) -> Result<Option<Line>, Failure> {
        let mut bytes = Vec::new();
        while !self.gave_up && self.read_until(b'\n', PROMPT_LIMIT_MIB, &mut bytes)? > 0 {
            self.line += 1;
            if bytes.pop_if(|last| *last == b'\n').is_some() {
                bytes.pop_if(|last| *last == b'\r');
            } else {
                let mut rest = (&mut self.reader).take(SKIP_LIMIT_MIB << 20);
                rest.skip_until(b'\n').map_err(|error| Failure::input(&self.name, error))?;
                self.gave_up = rest.limit() == 0;
            }
            let text = match self.text(std::mem::take(&mut bytes), PROMPT_LIMIT_MIB) {
                Ok(text) if text.trim().is_empty() => continue,
                Err(problem) if self.gave_up => Err(format!("{problem} (nothing after it was read)")),
                text => text,
            };
            return Ok(Some(Line { number: self.line, text }));
        }
        Ok(None)
    }

    /// Stops just past the most bytes that a text within the limit can have.
    fn read_until(&mut self, end: u8, limit_mib: usize, bytes: &mut Vec<u8>) -> Result<usize, Failure> {
        let mut limited = (&mut self.reader).take((limit_mib << 21) as u64 + 1);
        limited.read_until(end, bytes).map_err(|error| Failure::input(&self.name, error))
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
    source: BufReader<Box<dyn Read>>,
    /// This is what reads the byte-order mark.
    decoder: Decoder,
    ended: bool,
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (room, mut length) = (buffer.len() - 1, 0);
        while length == 0 && !self.ended {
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
