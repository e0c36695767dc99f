//! One measured quantity of one side.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::support::side::Side;

/// "About ten times", with room for noise.
const LINEAR: f64 = 12.0;

#[derive(Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub side: String,
    pub unit: String,
    pub value: f64,
    pub least: f64,
    pub most: f64,
    pub samples: usize,
    /// The most that the value should be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<f64>,
    /// The chart that has a bar for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
}

impl Figure {
    /// The median of trimtab's samples.
    pub fn new(name: impl Into<String>, unit: &str, samples: impl IntoIterator<Item = f64>) -> Self {
        Self::quantile(name, unit, samples, 0.5)
    }

    pub fn quantile(
        name: impl Into<String>,
        unit: &str,
        samples: impl IntoIterator<Item = f64>,
        quantile: f64,
    ) -> Self {
        let (name, mut samples) = (name.into(), Vec::from_iter(samples));
        assert!(!samples.is_empty() && samples.iter().all(|sample| sample.is_finite()), "{name}: {samples:?}");
        samples.sort_by(f64::total_cmp);
        let place = (samples.len() - 1) as f64 * quantile;
        let (below, above) = (samples[place.floor() as usize], samples[place.ceil() as usize]);
        Self {
            name,
            side: Side::Trimtab.name().into(),
            unit: unit.into(),
            value: below + (above - below) * place.fract(),
            least: samples[0],
            most: samples[samples.len() - 1],
            samples: samples.len(),
            goal: None,
            chart: None,
        }
    }

    /// How a cost grows with ten times the load. A smaller cost that is lost in the noise cannot meet the goal.
    pub fn growth(cost: &str, load: &str, large: f64, small: f64) -> Self {
        Self::new(format!("{cost} for ten times the {load}"), "×", [large.abs() / small.max(0.01)]).at_most(LINEAR)
    }

    pub fn of(self, side: Side) -> Self {
        Self { side: side.name().into(), ..self }
    }

    pub fn at_most(self, goal: f64) -> Self {
        Self { goal: Some(goal), ..self }
    }

    pub fn charted(self, chart: &str) -> Self {
        Self { chart: Some(chart.into()), ..self }
    }

    pub fn measured(&self) -> String {
        format!("{} {}", number(self.value), self.unit).trim_end().into()
    }

    /// Empty if the samples do not differ.
    pub fn spread(&self) -> String {
        let (least, most) = (number(self.least), number(self.most));
        if least == most { String::new() } else { format!("({least} to {most})") }
    }

    /// Empty if there is no goal.
    pub fn verdict(&self) -> String {
        let verdict =
            |goal| format!("at most {}: {}", number(goal), if self.value <= goal { "met" } else { "**missed**" });
        self.goal.map(verdict).unwrap_or_default()
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, side) = (&self.name, &self.side);
        let line = format!("{name:<58} {side:<18} {:>12} {:<18} {}", self.measured(), self.spread(), self.verdict());
        formatter.write_str(line.trim_end())
    }
}

/// Three significant digits, and no zeros after the last.
fn number(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}
