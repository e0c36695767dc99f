//! The state folder. It has one user at a time, and nothing in it is replaced unless a control
//! plane wrote it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::credentials::CLUSTER_NAME;

/// etcd's data, within the private folder.
pub const ETCD_DATA: &str = "etcd";
const MARK: &str = ".made-by-trimtab";

pub struct State {
    /// Keys, sockets, data and logs. Only the owner can enter it.
    pub private: PathBuf,
    pub kubeconfig: PathBuf,
    lock: File,
}

impl State {
    /// Locks `dir` and clears what an earlier control plane left there.
    pub fn claim(dir: &Path) -> Result<Self> {
        let unusable = || format!("cannot keep the control plane's state in {}", dir.display());
        let dir = std::path::absolute(dir).with_context(unusable)?;
        fs::create_dir_all(&dir).with_context(unusable)?;
        let lock = File::create(dir.join("control-plane.lock")).with_context(unusable)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!("another control plane is running in {}: stop it, or choose another folder", dir.display())
            }
            Err(TryLockError::Error(error)) => return Err(error).with_context(unusable),
        }

        let (private, kubeconfig) = (dir.join("control-plane"), dir.join("kubeconfig"));
        let ours = [
            (&private, private.join(MARK).exists()),
            (&kubeconfig, fs::read_to_string(&kubeconfig).is_ok_and(|text| text.contains(CLUSTER_NAME))),
        ];
        for (path, is_ours) in ours {
            if path.exists() && !is_ours {
                bail!(
                    "{} was not made by trimtab and would be replaced: move it, or choose another folder",
                    path.display()
                );
            }
        }
        if private.exists() {
            fs::remove_dir_all(&private).with_context(unusable)?;
        }
        DirBuilder::new().mode(0o700).create(&private).with_context(unusable)?;
        write_secret(&private.join(MARK), "")?;
        Ok(Self { private, kubeconfig, lock })
    }

    /// Writes a file in the private folder.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        write_secret(&self.private.join(name), text)
    }
}

impl Drop for State {
    /// The logs stay.
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.kubeconfig);
        let _ = fs::remove_dir_all(self.private.join(ETCD_DATA));
        // Closing is not enough while another thread is between fork and exec.
        let _ = self.lock.unlock();
    }
}

/// Writes a new file that only its owner can read, whatever the mode of the one that it replaces.
pub fn write_secret(path: &Path, text: &str) -> Result<()> {
    let write = || {
        match fs::remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(text.as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(dir: &Path) -> String {
        State::claim(dir).err().expect("the folder was claimed").to_string()
    }

    #[test]
    fn a_folder_has_one_user_at_a_time_and_each_starts_afresh() {
        let dir = tempfile::tempdir().unwrap();
        let first = State::claim(dir.path()).unwrap();
        first.write("old", "").unwrap();
        assert!(refusal(dir.path()).contains("another control plane is running"));
        assert!(first.private.join("old").exists());

        drop(first);
        assert!(!State::claim(dir.path()).unwrap().private.join("old").exists());
    }

    #[test]
    fn the_users_own_files_are_never_replaced() {
        for file in ["kubeconfig", "control-plane/notes"] {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "mine").unwrap();
            assert!(refusal(dir.path()).contains("was not made by trimtab"));
            assert_eq!(fs::read_to_string(path).unwrap(), "mine");
        }
    }
}
