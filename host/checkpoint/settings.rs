//! A JSON file such as `config.json`, read a key at a time so that every complaint names its key.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::read_bounded;
use crate::error::{Error, Result};

const LIMIT_MIB: usize = 4;

pub(crate) struct Settings {
    path: PathBuf,
    keys: Map<String, Value>,
}

impl Settings {
    pub fn read(path: PathBuf) -> Result<Self> {
        let keys = serde_json::from_slice(&read_bounded(&path, LIMIT_MIB)?)
            .map_err(|error| Error::checkpoint(&path, format!("not a JSON object: {error}")))?;
        Ok(Self { path, keys })
    }

    /// A key's value, or `None` if it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.keys.get(key) else { return Ok(None) };
        serde_json::from_value(value.clone()).map_err(|error| self.refuse(format!("{key}: {error}")))
    }

    /// The tokens that a key names, as a number, a list or null, or `None` if it is absent.
    pub fn tokens(&self, key: &str) -> Result<Option<Vec<u32>>> {
        match self.keys.get(key) {
            None => Ok(None),
            Some(Value::Array(_)) => self.get(key),
            Some(_) => Ok(Some(self.get::<u32>(key)?.into_iter().collect())),
        }
    }

    /// Refuses any of these keys that is present without its harmless value.
    pub fn refuse_unless(&self, harmless: &[(&str, Value)]) -> Result<()> {
        for (key, harmless) in harmless {
            if self.get::<Value>(key)?.is_some_and(|value| value != *harmless) {
                return Err(self.refuse(format!("{key} is not supported, unless it is {harmless}")));
            }
        }
        Ok(())
    }

    /// An error that blames this file.
    pub fn refuse(&self, problem: impl ToString) -> Error {
        Error::checkpoint(&self.path, problem)
    }
}
