//! One model's part of the hub's standard cache.
//!
//! `refs/REVISION` names a commit, `snapshots/COMMIT/FILE` links to `blobs/ETAG`, and an empty `.no_exist/COMMIT/FILE`
//! says that the commit has no such file.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::is_plain_name;
use crate::checkpoint::files_in;

pub(super) struct Cache {
    pub folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub fn new(root: &Path, id: &str) -> Self {
        let name = format!("models--{}", id.replace('/', "--"));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    /// The commit that a branch or a tag was last seen at.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let text = fs::read_to_string(self.folder.join("refs").join(revision)).ok()?;
        Some(text.trim().to_owned()).filter(|commit| is_plain_name(commit))
    }

    pub fn set_commit(&self, revision: &str, commit: &str) -> io::Result<()> {
        if revision == commit || self.commit(revision).as_deref() == Some(commit) {
            return Ok(());
        }
        // Another process may be reading it.
        let path = with_folder(self.folder.join("refs").join(revision))?;
        let new = private_name(&path);
        fs::write(&new, commit).and_then(|()| fs::rename(new, path))
    }

    pub fn find(&self, commit: &str, file: &str) -> Option<PathBuf> {
        Some(self.folder.join("snapshots").join(commit).join(file)).filter(|path| path.exists())
    }

    /// The files that it has of a commit, with those one folder down.
    pub fn files(&self, commit: &str) -> Vec<String> {
        let snapshot = self.folder.join("snapshots").join(commit);
        let within =
            |name: String| files_in(&snapshot.join(&name)).into_iter().map(move |file| format!("{name}/{file}"));
        let top = files_in(&snapshot);
        top.iter().cloned().flat_map(within).chain(top.clone()).collect()
    }

    pub fn is_absent(&self, commit: &str, file: &str) -> bool {
        self.absence(commit, file).exists()
    }

    /// A cache that cannot be written only means asking again.
    pub fn note_absent(&self, commit: &str, file: &str) {
        let _ = with_folder(self.absence(commit, file)).and_then(File::create);
    }

    fn absence(&self, commit: &str, file: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(file)
    }

    /// Adds a file, which appears whole or not at all. `complete` finishes a partial copy of its contents, unless
    /// another commit or process already has them.
    pub fn insert(
        &self,
        commit: &str,
        file: &str,
        etag: &str,
        complete: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let blob = with_folder(self.folder.join("blobs").join(etag))?;
        let path = with_folder(self.folder.join("snapshots").join(commit).join(file))?;
        let lock = File::create(with_folder(self.locks.join(format!("{etag}.lock")))?)?;
        // Where the file system has no locks, each process has a partial copy of its own, which no other goes on with.
        let is_shared = lock.lock().is_ok();
        if !blob.exists() && !path.exists() {
            let name = if is_shared { blob.with_added_extension("incomplete") } else { private_name(&blob) };
            let mut partial = File::options().read(true).write(true).create(true).truncate(false).open(&name)?;
            let outcome =
                complete(&mut partial).and_then(|()| partial.sync_all()).and_then(|()| fs::rename(&name, &blob));
            if outcome.is_err() && (!is_shared || partial.metadata()?.len() == 0) {
                fs::remove_file(&name)?;
            }
            outcome?;
        }
        if !path.exists() {
            // Renaming replaces a link whose blob was deleted. A file system with no links gets the blob itself.
            let link = private_name(&path);
            let up = "../".repeat(1 + file.split('/').count());
            let linked = std::os::unix::fs::symlink(format!("{up}blobs/{etag}"), &link);
            fs::rename(if linked.is_ok() { link } else { blob }, &path)?;
        }
        Ok(path)
    }
}

fn private_name(path: &Path) -> PathBuf {
    path.with_added_extension(format!("{:016x}.incomplete", fastrand::u64(..)))
}

/// Makes the folder that `path` lies in.
fn with_folder(path: PathBuf) -> io::Result<PathBuf> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)
        .map_err(|error| io::Error::other(format!("cannot create {}: {error}", folder.display())))?;
    Ok(path)
}
