//! One scrape of `/metrics`.

/// Prometheus' text format, as the host served it.
pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// The values of the series of this name that have at least these labels.
    pub fn values(&self, name: &str, labels: &[(&str, &str)]) -> Vec<f64> {
        let value = |line: &str| {
            let (series, value) = line.strip_prefix(name)?.rsplit_once(' ')?;
            let has = |(label, expected): &(&str, &str)| {
                ['{', ','].iter().any(|before| series.contains(&format!("{before}{label}={expected:?}")))
            };
            let is_named = series.is_empty() || series.starts_with('{');
            (is_named && labels.iter().all(has)).then(|| value.parse().unwrap())
        };
        self.text.lines().filter_map(value).collect()
    }

    /// The sum of [`values`](Self::values): 0 if there are none.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.values(name, labels).iter().sum()
    }
}
