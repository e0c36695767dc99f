//! Parsers of flags' values that several commands share.

use clap::builder::RangedU64ValueParser;
use trimtab_core::Selector;
use trimtab_core::access::Network;
use trimtab_core::text::{is_dns_label, is_dns_name};
use trimtab_core::units::{bytes, show_bytes};

pub fn count(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

/// A size, of which less than `least` could not work.
pub fn at_least(least: usize) -> impl Fn(&str) -> Result<usize, String> + Clone {
    move |text| match bytes(text)? {
        size if size < least => Err(format!("nothing could work in that. Give at least {}", show_bytes(least))),
        size => Ok(size),
    }
}

pub fn label(text: &str) -> Result<String, &'static str> {
    if is_dns_label(text) { Ok(text.into()) } else { Err("use at most 63 lower-case letters, digits and '-'") }
}

pub fn name(text: &str) -> Result<String, &'static str> {
    if is_dns_name(text) { Ok(text.into()) } else { Err("use lower-case letters, digits, '-' and '.'") }
}

pub fn network(text: &str) -> Result<Network, String> {
    let address = || text.parse::<std::net::IpAddr>().map(Network::from);
    text.parse().or_else(|_| address()).map_err(|_| "write it like 10.0.0.0/8".into())
}

pub fn selector(text: &str) -> trimtab_core::Result<String> {
    Selector::parse(text, "").map(|_| text.trim().into())
}
