//! Times a new process from its start until it has printed a cached model's first token and ended.
//!
//! The process is this executable, which runs the library calls that `tilegpt generate` does.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use tile_runtime::Device;
use tilegpt::{Dtype, Model, Options};

use crate::subject::{Side, Subject};
use crate::timing::Replay;
use crate::work::FirstToken;

impl FirstToken {
    /// All that the new process does.
    pub fn print(&self) -> Result<()> {
        let model = Model::load(self.model, &Device::cpu()?, Dtype::F16)?;
        let options = Options::default().temperature(0.0).max_tokens(1);
        print!("{}", model.generate(self.prompt, &options)?.finish()?.text);
        Ok(())
    }
}

impl Subject for FirstToken {
    /// The method's warm-up fills the hub's cache and the page cache.
    fn replay(&mut self, _: Side) -> Result<Replay> {
        let expected = self.expected;
        Ok(Box::new(move || {
            let start = Instant::now();
            let output = Command::new(std::env::current_exe()?).arg("--first-token").output()?;
            let elapsed = start.elapsed();
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
            let text = String::from_utf8_lossy(&output.stdout);
            ensure!(text == expected, "the token is {text:?}, not {expected:?}");
            Ok(elapsed)
        }))
    }
}
