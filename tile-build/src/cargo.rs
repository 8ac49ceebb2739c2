//! What cargo says: in a build script's environment, in answer to a command, and in the messages of a build.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use serde_json::Value;

use crate::error::{At, Error, Result};

/// A variable that cargo sets for every build script.
pub(crate) fn variable(name: &'static str) -> Result<OsString> {
    env::var_os(name).ok_or(Error::NotBuildScript(name))
}

/// What a command prints, if it succeeds.
pub(crate) fn query(command: &mut Command) -> Result<String> {
    let output = command.output().at(command.get_program())?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        return Err(Error::Query { command: format!("{command:?}"), message });
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The messages in the output of `--message-format=json`, and what rustc printed between them.
pub(crate) fn messages(stdout: &[u8]) -> (Vec<Value>, String) {
    let (mut messages, mut text) = (Vec::new(), String::new());
    for line in String::from_utf8_lossy(stdout).split_inclusive('\n') {
        match line.starts_with(r#"{"reason":"#).then(|| serde_json::from_str(line)) {
            Some(Ok(message)) => messages.push(message),
            _ => text += line,
        }
    }
    (messages, text)
}
