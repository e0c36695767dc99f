//! Whether a series of samples is flat.

/// The medians of a series' second and last quarters. The first quarter is left for warming up.
#[derive(Clone, Copy, Debug)]
pub struct Trend {
    pub early: f64,
    pub late: f64,
}

impl Trend {
    /// It takes four samples.
    pub fn of(samples: &[f64]) -> Option<Self> {
        let quarter = samples.len() / 4;
        let (early, late) = (&samples[quarter..2 * quarter], &samples[samples.len() - quarter..]);
        Some(Self { early: median(early)?, late: median(late)? })
    }

    pub fn grew_by_more_than(self, slack: f64) -> bool {
        self.late > self.early + slack
    }
}

fn median(samples: &[f64]) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len() / 2).copied()
}
