//! Reads a process's costs from /proc.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use trimtab_tests::Host;

const LONGEST_REST: Duration = Duration::from_secs(60);

/// How long to wait for work before calling it stuck.
pub fn patience() -> Duration {
    Duration::from_secs(if super::is_quick() { 40 } else { 400 })
}

/// The CPU time of all the process's threads so far.
pub fn cpu_ms(host: &Host) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", host.pid())).unwrap().flatten();
    let nanoseconds = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    let living = threads.filter_map(nanoseconds).sum::<f64>() / 1e6;
    // That is exact, but forgets threads that have ended. This remembers them, rounded down to hundredths of a second.
    let stat = fs::read_to_string(format!("/proc/{}/stat", host.pid())).unwrap();
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    living.max(ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() * 10.0)
}

fn status_mib(host: &Host, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", host.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).expect("the process has ended");
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}

/// Resident memory, mapped code included.
pub fn rss_mib(host: &Host) -> f64 {
    status_mib(host, "VmRSS:")
}

/// The most that [`rss_mib`] has been since the start, or since [`reset_peak`].
pub fn peak_mib(host: &Host) -> f64 {
    status_mib(host, "VmHWM:")
}

pub fn reset_peak(host: &Host) {
    fs::write(format!("/proc/{}/clear_refs", host.pid()), "5").unwrap();
}

/// Waits for `least`, and then until no RSS has fallen by a hundredth for `calm`, but for a minute at most.
pub fn settle(hosts: &[&Host], least: Duration, calm: Duration) {
    let (began, mut fell) = (Instant::now(), Instant::now());
    let mut marks = vec![0.0; hosts.len()];
    while began.elapsed() < least || fell.elapsed() < calm && began.elapsed() < LONGEST_REST {
        for (host, mark) in hosts.iter().zip(&mut marks) {
            let rss = rss_mib(host);
            if rss < *mark * 0.99 {
                (fell, *mark) = (Instant::now(), rss);
            }
            *mark = rss.max(*mark);
        }
        sleep(Duration::from_millis(250));
    }
}

/// Waits until the process uses next to no CPU and `is_done`, and returns its CPU time from before that was asked.
pub fn cpu_at_rest(host: &Host, mut is_done: impl FnMut() -> bool) -> f64 {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(150));
    loop {
        let before = cpu_ms(host);
        sleep(pause);
        host.assert_running();
        let cpu = cpu_ms(host);
        if cpu - before < pause.as_secs_f64() * 20.0 {
            if is_done() {
                return cpu;
            }
            // Asking costs the process CPU.
            pause = Duration::from_millis(500);
        }
        assert!(began.elapsed() < patience(), "process {} did not finish its work in time", host.pid());
    }
}

pub fn runs(host: &Host) -> f64 {
    host.metrics().sum("controller_runtime_reconcile_total", &[])
}

pub fn successes(host: &Host) -> f64 {
    host.metrics().sum("controller_runtime_reconcile_total", &[("result", "success")])
}

/// Does `work` for each number below `count`, a few at once.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    const THREADS: usize = 4;
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            let work = &work;
            scope.spawn(move || (first..count).step_by(THREADS).for_each(work));
        }
    });
}
