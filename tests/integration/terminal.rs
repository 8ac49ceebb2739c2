//! The chat at a pseudo-terminal.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;
use tilegpt::internals::{Gpt2Config, f16};

use crate::fixtures::parameters::Parameters;
use crate::fixtures::program::{Report, Run, subcommand};
use crate::fixtures::tiny::{CONFIG, Tiny};

/// Only a hang takes so long.
const PATIENCE: Duration = Duration::from_secs(120);
/// The editor turns bracketed pastes on once it has the terminal.
const READY: &str = "\x1b[?2004h";

/// A model that never ends a reply. Its prompt is the system's and the user's messages, each before a semicolon.
fn model(context: usize) -> TempDir {
    let mut tiny =
        Tiny::new(&Parameters::random::<f16>(Gpt2Config { vocabulary: 128, context, layers: 1, ..CONFIG }, 1));
    let template = "{% for m in messages if m.role != 'assistant' %}{{ m.content }};{% endfor %}";
    *tiny.file("tokenizer_config.json") = json!({ "chat_template": template });
    tiny.save()
}

struct Terminal {
    chat: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    /// What has been shown and not yet expected.
    unread: String,
    /// With `--json` it is a pipe.
    stdout: Option<BufReader<ChildStdout>>,
}

impl Terminal {
    fn open(model: &TempDir, flags: &[&str]) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        let slave = || Stdio::from(pty.slave.try_clone().unwrap());
        let mut command = subcommand("chat", model.path());
        command.args(flags).env("TERM", "xterm").stdin(slave()).stderr(slave());
        let mut chat =
            command.stdout(if flags.contains(&"--json") { Stdio::piped() } else { slave() }).spawn().unwrap();
        let (keyboard, (shown, screen)) = (File::from(pty.master), channel());
        let (mut master, mut bytes) = (keyboard.try_clone().unwrap(), [0; 4096]);
        std::thread::spawn(move || {
            while master.read(&mut bytes).is_ok_and(|count| count > 0 && shown.send(bytes[..count].to_vec()).is_ok()) {}
        });
        let stdout = chat.stdout.take().map(BufReader::new);
        Self { chat, keyboard, screen, unread: String::new(), stdout }
    }

    #[track_caller]
    fn expect(&mut self, text: &str) {
        while !self.unread.contains(text) {
            let Ok(bytes) = self.screen.recv_timeout(PATIENCE) else { panic!("no {text:?} in {:?}", self.unread) };
            self.unread += &String::from_utf8_lossy(&bytes);
        }
        self.unread = self.unread.split_once(text).unwrap().1.to_owned();
    }

    #[track_caller]
    fn press(&mut self, keys: &str) -> &mut Self {
        self.expect(READY);
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// What the model was given for the next reply.
    fn prompt(&mut self) -> String {
        let mut line = String::new();
        self.stdout.as_mut().unwrap().read_line(&mut line).unwrap();
        serde_json::from_str::<Report>(&line).unwrap().prompt_tokens.into_iter().flat_map(char::from_u32).collect()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.chat.kill(), self.chat.wait());
    }
}

#[test]
fn messages_are_edited_recalled_and_forgotten() {
    let model = model(256);
    let mut terminal = Terminal::open(&model, &["--json", "--max-tokens", "1", "--system", "S"]);
    assert_eq!(terminal.press("ac\x1b[Db\r").prompt(), "S;abc;");
    terminal.press("never sent\x03").expect("/bye");
    assert_eq!(terminal.press("\x1b[Ad\r").prompt(), "S;abc;abcd;");
    terminal.press("/help\r").expect("/clear");
    terminal.press("/claer\r").expect("There is no /claer");
    terminal.press("/clear\r").expect("forgotten");
    // The second line is typed ahead.
    assert_eq!(terminal.press("/usr/bin\rnext\r").prompt(), "S;/usr/bin;");
    assert_eq!(terminal.prompt(), "S;/usr/bin;next;");
    terminal.expect(READY);
    assert!(terminal.press("/bye\r").chat.wait().unwrap().success());
}

#[test]
fn a_paste_is_one_message() {
    let model = model(8192);
    let mut terminal = Terminal::open(&model, &["--json", "--max-tokens", "0"]);
    let text = format!("/clear\n\n\t{}\nend", "a".repeat(6000));
    assert_eq!(terminal.press(&format!("\x1b[200~{}\x1b[201~\r", text.replace('\n', "\r"))).prompt(), text + ";");
    terminal.press(&format!("\x1b[200~{}\x1b[201~\r", "line\r".repeat(20_000))).expect("100001 tokens");
    assert!(terminal.press("\x04").chat.wait().unwrap().success());
}

#[test]
fn an_interrupt_ends_the_reply_and_not_the_chat() {
    let model = model(1 << 15);
    let mut terminal = Terminal::open(&model, &["--max-tokens", "999999", "--logit-bias", "122=100"]);
    for _ in 0..2 {
        terminal.press("go\r").expect("zzz");
        // It is not the program's controlling terminal, so Ctrl-C would signal nobody.
        Command::new("sh").args(["-c", &format!("kill -INT {}", terminal.chat.id())]).succeeds();
        terminal.expect("(Stopped.)");
    }
    assert!(terminal.press("/bye\r").chat.wait().unwrap().success());
}

#[test]
fn a_full_context_drops_the_oldest_turns() {
    let (model, turn) = (model(64), |letter: &str| letter.repeat(11));
    let mut terminal = Terminal::open(&model, &["--json", "--max-tokens", "8", "--system", "S"]);
    for letter in ["a", "b", "c", "d"] {
        assert!(terminal.press(&(turn(letter) + "\r")).prompt().starts_with("S;a"));
    }
    assert_eq!(terminal.press(&(turn("e") + "\r")).prompt(), format!("S;{};{};", turn("d"), turn("e")));
    terminal.expect("the 3 oldest turns were dropped");
    // A message that cannot fit costs none.
    terminal.press(&("x".repeat(70) + "\r")).expect("context holds 64");
    assert_eq!(terminal.press("f\r").prompt(), format!("S;{};{};f;", turn("d"), turn("e")));
}

#[test]
fn a_pipe_has_no_commands_and_keeps_every_turn() {
    let model = model(16);
    let mut chat = subcommand("chat", model.path());
    let output = chat.args(["--json", "--max-tokens", "0"]).input("/bye\n/clear\n/help\n").output().unwrap();
    assert_eq!((output.status.code(), output.stdout.lines().count()), (Some(1), 2));
    assert!(String::from_utf8(output.stderr).unwrap().starts_with("error: stdin, line 3: the prompt has 18 tokens"));
}
