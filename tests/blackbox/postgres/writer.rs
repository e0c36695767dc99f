//! Writes to every server at once, whatever the Services say, and keeps what each acknowledges.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use trimtab_tests::postgres::{Login, address};
use trimtab_tests::prelude::*;

use super::Site;

const INSERTS: &str = "insert into rows default values returning id \\watch 0.03\n";

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    /// The Pod, and the row's ID.
    acknowledged: Mutex<Vec<(String, String)>>,
}

pub struct Writer {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Writer {
    pub fn start(site: &Site) -> Self {
        site.sql(&site.primary(), "create table rows (id uuid default gen_random_uuid())");
        let shared = Arc::new(Shared::default());
        let spawn = |pod: String| {
            let (ns, login, shared) = (site.ns.clone(), site.superuser(), shared.clone());
            thread::spawn(move || keep_writing(&ns, &login, &pod, &shared))
        };
        let writer = Self { threads: site.names("Pod").into_iter().map(spawn).collect(), shared };
        writer.wait_for_more(&site.primary());
        writer
    }

    pub fn count(&self, pod: &str) -> usize {
        self.shared.acknowledged.lock().iter().filter(|(by, _)| by == pod).count()
    }

    #[track_caller]
    pub fn wait_for_more(&self, pod: &str) {
        let before = self.count(pod);
        eventually(&format!("{pod} to acknowledge rows"), || self.count(pod) > before + 3);
    }

    /// A second primary that acknowledged a row would fail this too, as its rows reach no other.
    #[track_caller]
    pub fn assert_nothing_is_lost(&self, site: &Site, primary: &str) {
        self.wait_for_more(primary);
        let acknowledged = self.shared.acknowledged.lock().clone();
        let stored = site.sql(primary, "select id from rows");
        let stored: BTreeSet<_> = stored.lines().collect();
        let lost: Vec<_> = acknowledged.iter().filter(|(_, id)| !stored.contains(&**id)).collect();
        assert!(lost.is_empty(), "{} of {} acknowledged rows are lost: {lost:?}", lost.len(), acknowledged.len());
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn keep_writing(ns: &Namespace, login: &Login, pod: &str, shared: &Shared) {
    let is_over = || shared.is_over.load(Ordering::Relaxed);
    while !is_over() {
        if let Some(address) = address(ns, pod) {
            let mut psql = login
                .psql(&address)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            let _ = psql.stdin.take().unwrap().write_all(INSERTS.as_bytes());
            let output = BufReader::new(psql.stdout.take().unwrap()).lines();
            thread::scope(|scope| {
                let ids = output.map_while(Result::ok).filter(|line| line.len() == 36);
                scope.spawn(|| ids.for_each(|id| shared.acknowledged.lock().push((pod.into(), id))));
                // A fenced primary never answers.
                while !is_over() && psql.try_wait().unwrap().is_none() {
                    thread::sleep(Duration::from_millis(100));
                }
                let _ = psql.kill();
            });
            let _ = psql.wait();
        }
        thread::sleep(Duration::from_millis(500));
    }
}
