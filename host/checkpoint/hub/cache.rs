//! One model's part of the hub's standard cache.
//!
//! `refs/main` names a commit, and `snapshots/COMMIT/FILE` links to `blobs/ETAG`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub(super) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub fn new(root: &Path, id: &str) -> Self {
        let name = format!("models--{}", id.replace('/', "--"));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    pub fn find(&self, file: &str) -> Option<PathBuf> {
        Some(self.folder.join("snapshots").join(self.commit()?).join(file)).filter(|path| path.exists())
    }

    /// Adds a file of the latest commit. `fill` writes its contents, unless another commit or process already has.
    pub fn insert(
        &self,
        file: &str,
        commit: &str,
        etag: &str,
        fill: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let (blobs, refs) = (self.folder.join("blobs"), self.folder.join("refs"));
        let snapshot = self.folder.join("snapshots").join(commit);
        for folder in [&self.locks, &blobs, &refs, &snapshot] {
            fs::create_dir_all(folder)
                .map_err(|error| io::Error::other(format!("cannot create {}: {error}", folder.display())))?;
        }
        let lock = File::create(self.locks.join(format!("{etag}.lock")))?;
        lock.lock()?;

        let (blob, path) = (blobs.join(etag), snapshot.join(file));
        if !blob.exists() {
            write_whole(&blob, fill)?;
        }
        if !path.exists() {
            #[cfg(unix)]
            std::os::unix::fs::symlink(Path::new("../../blobs").join(etag), &path)?;
            #[cfg(not(unix))]
            fs::hard_link(&blob, &path)?;
        }
        if self.commit().as_deref() != Some(commit) {
            fs::write(refs.join("main"), commit)?;
        }
        Ok(path)
    }

    fn commit(&self) -> Option<String> {
        super::trimmed(&fs::read_to_string(self.folder.join("refs/main")).ok()?)
    }
}

/// Makes the file appear complete or not at all.
fn write_whole(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let partial = path.with_added_extension("incomplete");
    let mut file = File::create(&partial)?;
    fill(&mut file).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&partial, path)).inspect_err(|_| {
        let _ = fs::remove_file(&partial);
    })
}
