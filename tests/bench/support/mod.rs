//! What the benchmarks share: settings, clusters that are costly to fill, and the figures so far.

pub mod apps;
pub mod fleet;
pub mod measure;
pub mod pods;
pub mod server;
pub mod side;

use std::cell::{OnceCell, RefCell};
use std::env;
use std::time::Duration;

use anyhow::{Context, Result};
use trimtab_tests::Host;

use crate::report::Figure;
use apps::Apps;
use pods::Pods;
use side::Side;

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_quick() -> bool {
    variable("QUICK").is_some_and(|value| value != "0")
}

pub struct Settings {
    pub quick: bool,
    pub sides: Vec<Side>,
    scale: f64,
}

impl Settings {
    pub fn from_env() -> Result<Self> {
        let quick = is_quick();
        let scale = match variable("SCALE") {
            None => Some(if quick { 0.05 } else { 1.0 }),
            Some(text) => text.parse().ok().filter(|scale| *scale > 0.0 && *scale <= 1.0),
        };
        let scale = scale.context("SCALE must be a number above 0 and at most 1, such as 0.1")?;
        let sides = match variable("SIDES") {
            None => Side::ALL.into(),
            Some(names) => {
                names.split([',', ' ']).filter(|name| !name.is_empty()).map(Side::named).collect::<Result<_>>()?
            }
        };
        Ok(Self { quick, sides, scale })
    }

    /// Whether the figures may be published.
    pub fn is_full(&self) -> bool {
        let is_release = trimtab_tests::command().get_program().to_string_lossy().contains("release");
        is_release && !self.quick && self.scale == 1.0 && self.sides == Side::ALL
    }
}

pub struct Bench {
    pub settings: Settings,
    pub figures: RefCell<Vec<Figure>>,
    apps: OnceCell<Apps>,
    pods: OnceCell<Pods>,
}

impl Bench {
    pub fn new(settings: Settings) -> Self {
        Self { settings, figures: RefCell::default(), apps: OnceCell::new(), pods: OnceCell::new() }
    }

    /// A count of objects at this run's scale: a multiple of ten.
    pub fn scaled(&self, full: usize) -> usize {
        ((full as f64 * self.settings.scale / 10.0).round() as usize).max(1) * 10
    }

    /// A count of samples.
    pub fn rounds(&self, full: usize) -> usize {
        if self.settings.quick { 1 } else { full }
    }

    /// A time to measure for.
    pub fn seconds(&self, full: u64) -> Duration {
        Duration::from_secs(if self.settings.quick { 1 } else { full })
    }

    pub fn has(&self, side: Side) -> bool {
        self.settings.sides.contains(&side)
    }

    pub fn apps(&self) -> &Apps {
        self.apps.get_or_init(|| Apps::converged(self.scaled(5000)))
    }

    pub fn pods(&self) -> &Pods {
        self.pods.get_or_init(|| Pods::seeded(self.scaled(5000)))
    }

    /// Waits until no process's RSS has fallen for longer than the host takes between two sweeps.
    pub fn settle<'a>(&self, hosts: impl IntoIterator<Item = &'a Host>) {
        measure::settle(&Vec::from_iter(hosts), self.seconds(17), self.seconds(17));
    }

    /// [`settle`](Self::settle), for so long that the code of idle modules is unloaded too.
    pub fn settle_fully<'a>(&self, hosts: impl IntoIterator<Item = &'a Host>) {
        measure::settle(&Vec::from_iter(hosts), self.seconds(48), self.seconds(5));
    }

    /// Says when to attach a profiler, and to what.
    pub fn announce(&self, phase: &str, side: Side, host: &Host) {
        println!("   {:.0} measuring {phase}: {side} is pid {}", jiff::Timestamp::now(), host.pid());
    }

    /// Returns the figure's value.
    pub fn report(&self, figure: Figure) -> f64 {
        println!("{figure}");
        let value = figure.value;
        self.figures.borrow_mut().push(figure);
        value
    }

    /// Reports trimtab's figure of this name over a peer's, if both were measured.
    pub fn compare(&self, name: &str, peer: Side, goal: f64) {
        let value = |side: Side| {
            let figures = self.figures.borrow();
            figures.iter().find(|figure| figure.name == name && figure.side == side.name()).map(|figure| figure.value)
        };
        if let (Some(ours), Some(theirs)) = (value(Side::Trimtab), value(peer)) {
            self.report(Figure::new(format!("{name}, over {peer}'s"), "×", [ours / theirs]).at_most(goal));
        }
    }
}
