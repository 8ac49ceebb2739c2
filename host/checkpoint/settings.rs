//! A JSON file such as `config.json`, read a key at a time so that every complaint names its key.

use std::borrow::Cow;
use std::path::PathBuf;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::read_text;
use crate::error::{Error, Result};

const LIMIT_MIB: usize = 4;

#[derive(Default)]
pub(crate) struct Settings {
    path: PathBuf,
    keys: Map<String, Value>,
}

impl Settings {
    pub fn read(path: PathBuf) -> Result<Self> {
        let keys = serde_json::from_str(&without_bare_numbers(&read_text(&path, LIMIT_MIB)?))
            .map_err(|error| Error::checkpoint(&path, format!("not a JSON object: {error}")))?;
        Ok(Self { path, keys })
    }

    /// Those of a file with this name and these contents.
    pub fn new(path: PathBuf, keys: Map<String, Value>) -> Self {
        Self { path, keys }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.keys().map(String::as_str)
    }

    /// Whether a key is there, even as null. To transformers, null often means something other than the default.
    pub fn has(&self, key: &str) -> bool {
        self.keys.contains_key(key)
    }

    /// A key's value, or `None` if it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.keys.get(key) else { return Ok(None) };
        serde::Deserialize::deserialize(value).map_err(|error| self.refuse(format!("{key}: {error}")))
    }

    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| self.refuse(format!("{key} is missing")))
    }

    /// A key's value, `None` if it is null, or `usual` if it is absent.
    pub fn nullable<T: DeserializeOwned>(&self, key: &str, usual: Option<T>) -> Result<Option<T>> {
        if self.has(key) { self.get(key) } else { Ok(usual) }
    }

    /// Whether a key is there and true.
    pub fn flag(&self, key: &str) -> Result<bool> {
        self.get(key).map(Option::unwrap_or_default)
    }

    /// The keys within a key, of which there are none if it is absent.
    pub fn nested(&self, key: &str) -> Result<Self> {
        Ok(self.with_keys(self.get(key)?.unwrap_or_default()))
    }

    /// Other keys, whose faults are blamed on the same file.
    pub fn with_keys(&self, keys: Map<String, Value>) -> Self {
        Self { path: self.path.clone(), keys }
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

    /// Refuses a key that is present without one of these names for the same thing.
    pub fn refuse_unless_among(&self, key: &str, names: &[&str]) -> Result<()> {
        match self.get::<String>(key)?.filter(|name| !names.contains(&name.as_str())) {
            Some(name) => Err(self.refuse(format!("{key} {name:?} is not supported; {:?} is", names[0]))),
            None => Ok(()),
        }
    }

    /// An error that blames this file.
    pub fn refuse(&self, problem: impl ToString) -> Error {
        Error::checkpoint(&self.path, problem)
    }
}

/// Python writes `Infinity` and `NaN`, which JSON lacks. As strings they harm only a key that is read as a number.
fn without_bare_numbers(json: &str) -> Cow<'_, str> {
    if !json.contains("Infinity") && !json.contains("NaN") {
        return json.into();
    }
    let string_or_number = Regex::new(r#""(?:[^"\\]|\\.)*"|(-?Infinity|NaN)"#).expect("the pattern is valid");
    string_or_number.replace_all(json, |found: &Captures| match found.get(1) {
        Some(number) => format!("{:?}", number.as_str()),
        None => found[0].to_owned(),
    })
}
