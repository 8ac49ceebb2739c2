//! A model that the release has downloaded still runs with no network.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use super::fixtures::program::{Run, generate};
use super::fixtures::tiny::{Tiny, tokens};

const MODEL: &str = "someone/tiny";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// An `HF_HOME` as the release leaves it, with no record of the files that the model lacks.
fn home_with(tiny: &Tiny) -> TempDir {
    let (home, files) = (TempDir::new().unwrap(), tiny.save());
    let cache = home.path().join("hub/models--someone--tiny");
    let snapshot = cache.join("snapshots").join(COMMIT);
    for folder in [&cache.join("blobs"), &cache.join("refs"), &snapshot] {
        fs::create_dir_all(folder).unwrap();
    }
    fs::write(cache.join("refs/main"), COMMIT).unwrap();
    for (index, file) in files.path().read_dir().unwrap().map(Result::unwrap).enumerate() {
        let blob = format!("blobs/{index:040x}");
        fs::copy(file.path(), cache.join(&blob)).unwrap();
        symlink(Path::new("../..").join(blob), snapshot.join(file.file_name())).unwrap();
    }
    home
}

#[test]
fn a_cached_model_runs_offline_and_another_is_refused() {
    for shards in [1, 2] {
        // Only the generation config says where the text ends.
        let mut tiny = Tiny { shards, ..Tiny::scripted(tokens("hi!")) };
        tiny.file("generation_config.json")["eos_token_id"] = b'!'.into();
        let home = home_with(&tiny);
        assert_eq!(generate(MODEL).env_remove("HF_HUB_CACHE").env("HF_HOME", home.path()).succeeds().0, "hi");
        generate("someone/else").env_remove("HF_HUB_CACHE").env("HF_HOME", home.path()).fails_with(&["someone/else"]);
    }
}
