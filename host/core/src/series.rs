//! One handler's own metrics.
//!
//! Invariant: whatever a guest passes, what is exported is well formed, bounded, and under its handler's labels.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::text::clip;
use crate::{ControllerId, Error, Key, Result};

const PREFIX: &str = "trimtab_guest_";
const MAX_GAUGES_OF_A_KEY: usize = 256;
const MAX_LABELS: usize = 10;
const MAX_NAME: usize = 100;
const MAX_VALUE: usize = 256;
/// The host's own, and those that Prometheus uses to tell targets and buckets apart.
const RESERVED_LABELS: [&str; 6] = ["handler", "controller", "job", "instance", "le", "quantile"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SeriesId {
    /// A counter's ends in `_total` and a gauge's never does, so two tenants cannot disagree on a name's type.
    pub name: String,
    pub controller: ControllerId,
    pub labels: BTreeMap<String, String>,
}

impl SeriesId {
    pub fn is_counter(&self) -> bool {
        self.name.ends_with("_total")
    }

    fn new(name: &str, counter: bool, controller: ControllerId, labels: Vec<(String, String)>) -> Result<Self> {
        let refuse = |why: &str| {
            Error::refusal(crate::reason::INVALID, format!("metric {:?} was dropped: {why}", clip(name, MAX_NAME)))
        };
        let is_name = |name: &str| {
            name.len() <= MAX_NAME
                && name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if !is_name(name) || !counter && format!("_{name}").ends_with("_total") {
            return Err(refuse("a name is up to 100 letters, digits and '_', and only a counter's may end in _total"));
        }
        let bad_label = |(key, value): &(String, String)| {
            !is_name(key) || key.starts_with("__") || RESERVED_LABELS.contains(&key.as_str()) || value.len() > MAX_VALUE
        };
        if labels.len() > MAX_LABELS || labels.iter().any(bad_label) {
            let reserved = RESERVED_LABELS.join(", ");
            return Err(refuse(&format!(
                "it may have {MAX_LABELS} labels of up to {MAX_VALUE} bytes, named like metrics and none of {reserved}"
            )));
        }
        let suffix = if counter && !name.ends_with("_total") { "_total" } else { "" };
        // To Prometheus an empty label is no label, and would make a duplicate series.
        let labels = labels.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        Ok(Self { name: format!("{PREFIX}{name}{suffix}"), controller, labels })
    }
}

#[derive(Default)]
struct Sample {
    value: f64,
    /// How many primaries keep a gauge alive.
    holders: usize,
}

#[derive(Default)]
pub struct Series {
    samples: BTreeMap<Arc<SeriesId>, Sample>,
    gauges: HashMap<Key, HashSet<Arc<SeriesId>>>,
}

impl Series {
    pub fn len(&self) -> usize {
        self.samples.len()
    }

    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// `admit` is given the number of series so far when one more is needed.
    pub fn count(
        &mut self,
        key: &Key,
        name: &str,
        labels: Vec<(String, String)>,
        by: f64,
        admit: impl FnOnce(usize) -> Result<()>,
    ) -> Result<()> {
        let id = SeriesId::new(name, true, key.controller, labels)?;
        if !(by.is_finite() && by >= 0.0) {
            return Err(Error::refusal(
                crate::reason::INVALID,
                format!("metric {name:?} was dropped: a counter only goes up"),
            ));
        }
        let (_, sample) = self.sample(id, admit)?;
        sample.value = (sample.value + by).min(f64::MAX);
        Ok(())
    }

    pub fn gauge(
        &mut self,
        key: &Key,
        name: &str,
        labels: Vec<(String, String)>,
        value: f64,
        admit: impl FnOnce(usize) -> Result<()>,
    ) -> Result<()> {
        let id = SeriesId::new(name, false, key.controller, labels)?;
        let held = self.gauges.get(key).map_or(0, HashSet::len);
        let is_new = !self.gauges.get(key).is_some_and(|gauges| gauges.contains(&id));
        if is_new && held >= MAX_GAUGES_OF_A_KEY {
            return Err(Error::limit(format!(
                "metric {name:?} was dropped: one primary may set {MAX_GAUGES_OF_A_KEY} gauges. Use fewer label values"
            )));
        }
        let (id, sample) = self.sample(id, admit)?;
        sample.value = value;
        sample.holders += usize::from(is_new);
        self.gauges.entry(key.clone()).or_default().insert(id);
        Ok(())
    }

    /// Drops the gauges that only this key had set.
    pub fn forget(&mut self, key: &Key) {
        for id in self.gauges.remove(key).unwrap_or_default() {
            let Some(sample) = self.samples.get_mut(&id) else { continue };
            sample.holders -= 1;
            if sample.holders == 0 {
                self.samples.remove(&id);
            }
        }
    }

    pub fn forget_controller(&mut self, controller: ControllerId) {
        self.samples.retain(|id, _| id.controller != controller);
        self.gauges.retain(|key, _| key.controller != controller);
    }

    /// Drops up to `count` series, for another tenant.
    pub fn shed(&mut self, count: usize) {
        let dropped: HashSet<_> = (0..count).map_while(|_| self.samples.pop_last()).map(|(id, _)| id).collect();
        self.gauges.values_mut().for_each(|ids| ids.retain(|id| !dropped.contains(id)));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SeriesId, f64)> {
        self.samples.iter().map(|(id, sample)| (&**id, sample.value))
    }

    fn sample(
        &mut self,
        id: SeriesId,
        admit: impl FnOnce(usize) -> Result<()>,
    ) -> Result<(Arc<SeriesId>, &mut Sample)> {
        let id = match self.samples.get_key_value(&id) {
            Some((known, _)) => known.clone(),
            None => admit(self.samples.len()).map(|()| Arc::new(id))?,
        };
        Ok((id.clone(), self.samples.entry(id).or_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Name;

    fn key(name: &str) -> Key {
        Key { controller: ControllerId(0), name: Name::new("ns", name) }
    }

    #[test]
    fn a_gauge_lives_as_long_as_a_primary_that_set_it_and_a_counter_longer() {
        let mut series = Series::default();
        for name in ["a", "a", "b"] {
            series.gauge(&key(name), "size", Vec::new(), 1.0, |_| Ok(())).unwrap();
            series.count(&key(name), "seen", Vec::new(), 2.0, |_| Ok(())).unwrap();
        }
        series.forget(&key("a"));
        assert_eq!(series.len(), 2);
        series.forget(&key("b"));
        let left: Vec<_> = series.iter().map(|(id, value)| (id.name.as_str(), value)).collect();
        assert_eq!(left, [("trimtab_guest_seen_total", 6.0)]);
    }

    #[test]
    fn a_guest_cannot_forge_a_name_or_the_hosts_labels() {
        let mut series = Series::default();
        for (name, label) in [
            ("a\nb", "ok"),
            ("", "ok"),
            ("a_total", "ok"),
            ("total", "ok"),
            ("a", "handler"),
            ("a", "__name__"),
            ("a", "x\""),
        ] {
            assert!(
                series.gauge(&key("a"), name, vec![(label.into(), "v".into())], 1.0, |_| Ok(())).is_err(),
                "{name} {label}"
            );
        }
        assert!(series.count(&key("a"), "a", Vec::new(), f64::NAN, |_| Ok(())).is_err());
        assert!(series.count(&key("a"), "a", Vec::new(), 1.0, |_| Err(Error::limit("full"))).is_err());
        assert!(series.is_empty());
    }
}
