//! Cron schedules in a time zone.

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use k8s_openapi::jiff::Timestamp;
use trimtab_sdk::Result;

/// The scheduled times on either side of a moment.
pub struct Ticks {
    /// At the moment, or before it.
    pub latest: Timestamp,
    pub next: Timestamp,
}

pub fn around(now: Timestamp, schedule: &str, time_zone: Option<&str>) -> Result<Ticks> {
    let name = time_zone.unwrap_or("UTC");
    let zone = jiff::tz::TimeZone::get(name)
        .map_err(|_| format!("spec.timeZone: {name:?} is not an IANA time zone, such as Europe/Paris"))?;
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true) // Kubernetes takes `5/10` for `5-59/10`.
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    let cron = parser.parse(schedule).map_err(|error| format!("spec.schedule: {error}"))?;

    // croner and k8s-openapi use different versions of jiff, so times cross as seconds.
    let now = jiff::Timestamp::from_second(now.as_second())?.to_zoned_datetime(zone);
    let never = |_| format!("spec.schedule: {schedule:?} names a date that never comes");
    let next = cron.find_next_occurrence(&now, false).map_err(never)?;
    let latest = cron.find_previous_occurrence(&now, true).map_err(never)?;
    Ok(Ticks {
        latest: Timestamp::from_second(latest.timestamp().as_second())?,
        next: Timestamp::from_second(next.timestamp().as_second())?,
    })
}
