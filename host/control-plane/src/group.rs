//! Children that cannot outlive this process.

use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// A process group that is killed when this value is dropped or this process ends, by SIGKILL too.
/// The terminal's Ctrl-C does not reach it.
///
/// Its leader is a shell that waits for a pipe to close. Unlike Linux's parent-death signal, that
/// does not depend on the thread that spawned a child, covers grandchildren and works on macOS.
#[derive(Debug)]
pub struct ProcessGroup {
    leader: Child,
    lifeline: Option<PipeWriter>,
}

impl ProcessGroup {
    /// Starts an empty group.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"])
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { leader, lifeline: Some(writer) })
    }

    /// What to pass to [`CommandExt::process_group`] for a child to join.
    pub fn id(&self) -> i32 {
        self.leader.id().cast_signed()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = self.leader.wait();
    }
}
