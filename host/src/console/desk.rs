//! How `trimtab why` finds the hosts that this user runs on this machine.
//!
//! Invariant: a host keeps its file locked while it lives, so a file that was left behind is never believed. It holds
//! the console's token, so only its owner may read it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Removes the file when it is dropped.
pub struct Notice {
    _file: tempfile::NamedTempFile,
}

/// The token is in the fragment, which a browser sends to no server.
pub fn address(origin: &str, token: &str) -> String {
    format!("{origin}/#token={token}")
}

/// An address without its token, and the token.
pub fn split(address: &str) -> (&str, Option<&str>) {
    let (url, token) = address.split_once("#token=").map_or((address, None), |(url, token)| (url, Some(token)));
    (url.trim_end_matches('/'), token)
}

fn folder(cache_dir: &Path) -> PathBuf {
    cache_dir.join("hosts")
}

pub fn announce(cache_dir: &Path, url: &str) -> io::Result<Notice> {
    fs::create_dir_all(folder(cache_dir))?;
    // Clears away those of hosts that were killed.
    running(cache_dir);
    let mut file = tempfile::Builder::new().prefix("console-").tempfile_in(folder(cache_dir))?;
    file.as_file().lock()?;
    file.write_all(url.as_bytes())?;
    Ok(Notice { _file: file })
}

/// The URL of each one's console.
pub fn running(cache_dir: &Path) -> Vec<String> {
    let url_in = |path: PathBuf| {
        let file = File::open(&path).ok()?;
        // An empty one is about to be locked.
        let url = io::read_to_string(&file).ok().filter(|url| !url.is_empty())?;
        if file.try_lock_shared().is_ok() {
            let _ = fs::remove_file(&path);
            return None;
        }
        Some(url)
    };
    fs::read_dir(folder(cache_dir)).into_iter().flatten().flatten().filter_map(|entry| url_in(entry.path())).collect()
}
