//! A running `trimtab` process.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};
use trimtab_control_plane::ProcessGroup;

use crate::{Account, Match, Metrics, Request, eventually, text};

const LINES_SHOWN: usize = 80;
const CHARACTERS_SHOWN: usize = 1200;

type Lines = Arc<Mutex<Vec<Value>>>;

/// Dropping it kills the process and its children. If the test is failing, the log is printed.
pub struct Host {
    child: Mutex<Child>,
    group: ProcessGroup,
    account: Option<Account>,
    log: Lines,
    stdout: Lines,
    readers: [JoinHandle<()>; 2],
}

impl Host {
    /// Runs any command. [`Launch`](crate::Launch) is the usual way.
    pub fn spawn(command: &mut Command) -> Self {
        let group = ProcessGroup::new().unwrap();
        command.process_group(group.id()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (log, stdout) = (Lines::default(), Lines::default());
        let readers = [
            collect(child.stderr.take().unwrap(), &log, |line| match serde_json::from_str(line) {
                Ok(Value::Object(fields)) => fields.into(),
                _ => json!({"message": line}),
            }),
            collect(child.stdout.take().unwrap(), &stdout, |line| line.into()),
        ];
        Self { child: Mutex::new(child), group, account: None, log, stdout, readers }
    }

    pub(crate) fn acting_as(mut self, account: Account) -> Self {
        self.account = Some(account);
        self
    }

    pub fn account(&self) -> &Account {
        self.account.as_ref().expect("this host was not made by a Launch")
    }

    /// The audit log's entries for this host's account that match.
    pub fn audit(&self, filter: Match) -> Vec<Request> {
        self.account().cluster().audit(&filter.user(&self.account().user()))
    }

    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// Every log line so far. One that is not JSON has only a `message`.
    pub fn logs(&self) -> Vec<Value> {
        self.logs_where(|_| true)
    }

    pub fn logs_where(&self, test: impl Fn(&Value) -> bool) -> Vec<Value> {
        self.log.lock().iter().filter(|line| test(line)).cloned().collect()
    }

    /// The log lines so far that have this text in their message or in any field.
    pub fn logged(&self, part: &str) -> Vec<Value> {
        self.logs_where(|line| mentions(line, part))
    }

    /// The first log line that has this text in its message or in any field.
    #[track_caller]
    pub fn wait_for_log(&self, part: &str) -> Value {
        self.wait_for_line(&format!("a log line with {part:?}"), |line| mentions(line, part))
    }

    /// The first log line that passes `test`.
    #[track_caller]
    pub fn wait_for_line(&self, what: &str, test: impl Fn(&Value) -> bool) -> Value {
        self.wait(what, || self.log.lock().iter().find(|line| test(line)).cloned())
    }

    /// The first `run failed` line for the object of this name.
    #[track_caller]
    pub fn wait_for_failure(&self, name: &str) -> Value {
        self.wait_for_line(&format!("a run of {name} to fail"), |line| {
            line["message"] == "run failed" && is_about(line, name)
        })
    }

    pub fn stdout(&self) -> String {
        self.stdout.lock().iter().flat_map(|line| [text(line), "\n"]).collect()
    }

    /// The first line on standard output with this text.
    #[track_caller]
    pub fn wait_for_stdout(&self, part: &str) -> String {
        self.wait(&format!("{part:?} on standard output"), || {
            self.stdout().lines().find(|line| line.contains(part)).map(String::from)
        })
    }

    /// [`eventually`], but it fails at once if the process ends first.
    #[track_caller]
    pub fn wait<T>(&self, what: &str, mut check: impl FnMut() -> Option<T>) -> T {
        let found = eventually(what, || {
            let all_is_read = self.readers.iter().all(JoinHandle::is_finished);
            let found = check();
            (found.is_some() || all_is_read).then_some(found)
        });
        match found {
            Some(found) => found,
            None => panic!("the host ended ({}) before: {what}", self.wait_for_exit()),
        }
    }

    #[track_caller]
    pub fn metrics(&self) -> Metrics {
        Metrics { text: self.fetch("metrics", "/metrics").1 }
    }

    /// Waits until [`Metrics::sum`] is at least `least`.
    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, labels: &[(&str, &str)], least: f64) {
        eventually(&format!("{name}{labels:?} to reach {least}"), || {
            let sum = self.metrics().sum(name, labels);
            if sum >= least { Ok(()) } else { Err(sum) }
        });
    }

    /// The status code of `/healthz` or `/readyz`.
    #[track_caller]
    pub fn health(&self, path: &str) -> u16 {
        self.fetch("health probes", path).0
    }

    pub fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        if child.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&child), signal).unwrap();
        }
    }

    /// SIGSTOP, and waits until every thread has stopped: each does so only when it next gets a CPU.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
        eventually("the host to stand still", || {
            let threads = std::fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().flatten();
            let mut states = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("status")));
            states.all(|state| state.contains("State:\tT"))
        });
    }

    /// SIGINT to the whole process group, as a terminal sends it.
    pub fn press_ctrl_c(&self) {
        kill_process_group(Pid::from_raw(self.group.id()).unwrap(), Signal::INT).unwrap();
    }

    /// SIGTERM, then waits for the end and asserts success.
    #[track_caller]
    pub fn stop(&self) {
        self.signal(Signal::TERM);
        let status = self.wait_for_exit();
        assert!(status.success(), "the host ended with {status}");
    }

    /// SIGKILL, then waits for the end.
    #[track_caller]
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.wait_for_exit();
    }

    /// Afterwards the log is complete.
    #[track_caller]
    pub fn wait_for_exit(&self) -> ExitStatus {
        let status = eventually("the host to end", || self.child.lock().try_wait().unwrap());
        eventually("the host's output to end", || self.readers.iter().all(JoinHandle::is_finished));
        status
    }

    #[track_caller]
    pub fn assert_running(&self) {
        let ended = self.child.lock().try_wait().unwrap().is_some();
        assert!(!ended, "the host ended with {}", self.wait_for_exit());
    }

    /// Where it serves `metrics`, `health probes`, `webhooks` or `the console`.
    #[track_caller]
    pub fn address_of(&self, what: &str) -> String {
        let announcement = format!("serving {what}");
        text(&self.wait_for_line(&announcement, |line| line["message"] == announcement)["address"]).into()
    }

    #[track_caller]
    fn fetch(&self, what: &str, path: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.address_of(what)).expect("the host does not listen");
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        let reply = std::io::read_to_string(stream).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").expect("the reply is not HTTP");
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        let _ = child.kill();
        let _ = child.wait();
        if thread::panicking() {
            let log = self.log.lock();
            eprintln!("--- the last of the {} log lines of host {}", log.len(), child.id());
            for line in &log[log.len().saturating_sub(LINES_SHOWN)..] {
                eprintln!("{line:.CHARACTERS_SHOWN$}", line = line.to_string());
            }
        }
    }
}

fn collect(stream: impl Read + Send + 'static, lines: &Lines, parse: fn(&str) -> Value) -> JoinHandle<()> {
    let lines = lines.clone();
    thread::spawn(move || {
        for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
            let line = parse(&String::from_utf8_lossy(&line));
            lines.lock().push(line);
        }
    })
}

fn mentions(line: &Value, part: &str) -> bool {
    line.as_object().is_some_and(|fields| fields.values().any(|value| text(value).contains(part)))
}

/// `name` is an object's name, with or without `NAMESPACE/`.
pub(crate) fn is_about(line: &Value, name: &str) -> bool {
    let object = text(&line["object"]);
    object == name || object.split_once('/').is_some_and(|(_, bare)| bare == name)
}
