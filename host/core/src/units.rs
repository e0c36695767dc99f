//! Durations and sizes as Kubernetes users write them.

use std::time::Duration;

/// No timer is set further off than this, so no arithmetic on an `Instant` can overflow.
pub const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// Parses a positive duration such as `200ms` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text.parse::<jiff::SignedDuration>().ok().filter(|parsed| parsed.is_positive());
    parsed
        .map(|parsed| parsed.unsigned_abs().min(LONGEST))
        .ok_or_else(|| format!("{text:?} is not a positive duration: write it like 200ms, 30s or 1h30m"))
}

pub fn show_duration(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration.min(LONGEST)).unwrap_or_default()).replace(' ', "")
}

const SUFFIXES: [(&str, usize); 7] =
    [("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10), ("G", 1_000_000_000), ("M", 1_000_000), ("k", 1_000), ("", 1)];

/// Parses a positive quantity of bytes such as `128Mi`.
pub fn bytes(text: &str) -> Result<usize, String> {
    SUFFIXES
        .iter()
        .find_map(|(suffix, unit)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * *unit as f64))
        .filter(|size| (1.0..1e15).contains(size))
        .map(|size| size as usize)
        .ok_or_else(|| format!("{text:?} is not a positive size: write it like 512Ki, 128Mi or 1Gi"))
}

pub fn show_bytes(size: usize) -> String {
    let exact = SUFFIXES.iter().find(|(_, unit)| size >= *unit && size.is_multiple_of(*unit));
    exact.map_or_else(|| "0".into(), |(suffix, unit)| format!("{}{suffix}", size / unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_parses_back() {
        for text in ["200ms", "1h30m", "10h", "2s"] {
            assert_eq!(show_duration(duration(text).unwrap()), text);
        }
        for text in ["128Mi", "1Gi", "5M", "17"] {
            assert_eq!(show_bytes(bytes(text).unwrap()), text);
        }
        assert_eq!(bytes("1.5Gi"), Ok(3 << 29));
    }

    #[test]
    fn nonsense_is_refused_and_the_far_future_is_clamped() {
        assert!(["", "0s", "-1s", "5", "soon"].iter().all(|text| duration(text).is_err()));
        assert!(["", "0", "-1Mi", "1MB", "NaN", "inf"].iter().all(|text| bytes(text).is_err()));
        assert_eq!(duration("9999999h"), Ok(LONGEST));
    }
}
