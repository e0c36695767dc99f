//! Compiled code on disk.
//!
//! Invariant: an entry is native code, so it lives where only this user can write, is checked before each
//! use, and is replaced by renaming, never written in place.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

const MAX_CACHE_BYTES: u64 = 4 << 30;
pub const MAX_ARTIFACT_BYTES: u64 = 512 << 20;
const CHECKSUM_BYTES: u64 = 32;
/// No compile lasts this long, so a temporary file or a lock of this age was left by a crash.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

pub struct Cache {
    dir: PathBuf,
    format: String,
}

pub enum CacheEntry {
    Missing,
    Damaged,
    Sound(PathBuf),
}

/// Of the code and the module's digest, so that an entry under another's name is caught too.
fn checksum(digest: &str, code: impl Read) -> io::Result<[u8; 32]> {
    let mut hasher = Sha256::new_with_prefix(digest);
    io::copy(&mut io::BufReader::with_capacity(64 << 10, code), &mut hasher)?;
    Ok(hasher.finalize().into())
}

fn is_sound(digest: &str, mut file: &File) -> io::Result<bool> {
    file.rewind()?;
    let code = file.metadata()?.len().saturating_sub(CHECKSUM_BYTES);
    let (computed, mut stored) = (checksum(digest, file.take(code))?, [0; 32]);
    file.read_exact(&mut stored)?;
    Ok(computed == stored)
}

impl Cache {
    /// `format` names the kind of code that this build runs.
    pub fn open(root: &Path, format: String) -> io::Result<Self> {
        let dir = root.join("compiled");
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        let metadata = fs::metadata(&dir)?;
        // A Pod's fsGroup adds group rights, so those are accepted.
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o002 != 0 {
            return Err(io::Error::other("other users can write to it, and it would hold native code"));
        }
        if rustix::fs::statvfs(&dir)?.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC) {
            return Err(io::Error::other("it is mounted noexec, so no code can run from it"));
        }
        NamedTempFile::new_in(&dir)?;
        Ok(Self { dir, format })
    }

    fn path(&self, digest: &str, extension: &str) -> PathBuf {
        self.dir.join(format!("{digest}-{}.{extension}", self.format))
    }

    pub fn find(&self, digest: &str) -> CacheEntry {
        let path = self.path(digest, "cwasm");
        let Ok(file) = File::open(&path) else { return CacheEntry::Missing };
        // Its age is the time of its last use.
        let _ = file.set_modified(SystemTime::now());
        if is_sound(digest, &file).unwrap_or(false) { CacheEntry::Sound(path) } else { CacheEntry::Damaged }
    }

    /// The same on every replica that could run the code.
    pub fn file_name(&self, digest: &str) -> String {
        format!("{digest}-{}.cwasm", self.format)
    }

    pub fn has(&self, digest: &str) -> bool {
        self.path(digest, "cwasm").exists()
    }

    pub fn open_entry(&self, file_name: &str) -> Option<File> {
        let digest = file_name.split_once('-')?.0;
        let is_entry = digest.bytes().all(|byte| byte.is_ascii_hexdigit()) && file_name == self.file_name(digest);
        is_entry.then(|| File::open(self.path(digest, "cwasm")).ok())?
    }

    /// Takes in a copy of another replica's entry, if it is whole.
    pub fn adopt(&self, digest: &str, copy: NamedTempFile) -> Option<PathBuf> {
        is_sound(digest, copy.as_file()).ok()?.then(|| self.insert(digest, copy).ok())?
    }

    /// An entry that says something by being there.
    pub fn publish_empty(&self, name: &str) -> io::Result<()> {
        if !matches!(self.find(name), CacheEntry::Sound(_)) {
            let mut draft = self.draft()?;
            draft.write_all(&checksum(name, io::empty())?)?;
            draft.persist(self.path(name, "cwasm"))?;
        }
        Ok(())
    }

    /// A file to lock, so that processes that share the cache compile a module once.
    pub fn lock_file(&self, digest: &str) -> io::Result<File> {
        File::create(self.path(digest, "lock"))
    }

    pub fn unlink_lock_file(&self, digest: &str) {
        let _ = fs::remove_file(self.path(digest, "lock"));
    }

    pub fn draft(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.dir)
    }

    pub fn publish(&self, digest: &str, mut draft: NamedTempFile) -> io::Result<PathBuf> {
        draft.rewind()?;
        let sum = checksum(digest, &mut draft)?;
        draft.write_all(&sum)?;
        self.insert(digest, draft)
    }

    fn insert(&self, digest: &str, draft: NamedTempFile) -> io::Result<PathBuf> {
        self.evict();
        let path = self.path(digest, "cwasm");
        draft.persist(&path)?;
        Ok(path)
    }

    /// Removes the entries used longest ago. A module that is running keeps its mapping.
    fn evict(&self) {
        let files = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let mut files: Vec<_> = files.filter_map(|file| Some((file.metadata().ok()?, file.path()))).collect();
        files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.mtime()));
        let mut kept = 0;
        for (metadata, path) in files {
            let is_entry = path.extension().is_some_and(|extension| extension == "cwasm");
            let is_old = metadata.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED));
            kept += metadata.len().max(metadata.blksize());
            if is_entry && kept > MAX_CACHE_BYTES || !is_entry && is_old {
                let _ = fs::remove_file(path);
            }
        }
    }
}
