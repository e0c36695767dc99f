//! Where a module's HTTP requests and connections may go: by name first, then by each address that the name resolves to.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::text::{clip, is_dns_name};
use crate::{Error, Result, reason};

/// A name, an address, `*.suffix` or `*`, and a port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub host: String,
    #[serde(default = "https")]
    pub port: u16,
    #[serde(default, skip_serializing_if = "Protocol::is_http")]
    pub protocol: Protocol,
}

/// An entry for one grants nothing of the other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[default]
    Http,
    Tcp,
}

impl Protocol {
    fn is_http(&self) -> bool {
        *self == Self::Http
    }
}

fn https() -> u16 {
    443
}

/// In a host flag only: any port.
const ANY_PORT: u16 = 0;

impl Endpoint {
    /// As a descriptor or a Handler lists it.
    pub fn entry(&self) -> String {
        let protocol = if self.protocol.is_http() { "" } else { ", protocol: tcp" };
        format!("{{host: {:?}, port: {}{protocol}}}", self.host, self.port)
    }

    pub fn validate(&self) -> Result<(), String> {
        let name = self.host.strip_prefix("*.").unwrap_or(&self.host);
        if self.host != "*" && !is_dns_name(name) && self.host.parse::<IpAddr>().is_err() {
            let shown = clip(&self.host, 80);
            return Err(format!("{shown:?} is not a host: write a lower-case name, an address or *.example.com"));
        }
        if self.port == ANY_PORT { Err("a port is from 1 to 65535".into()) } else { Ok(()) }
    }

    /// Whether all that `other` stands for is within this one.
    pub fn covers(&self, other: &Self) -> bool {
        let host = match self.host.strip_prefix('*') {
            Some(suffix) => {
                other.host.ends_with(suffix) && (suffix.is_empty() || other.host.parse::<IpAddr>().is_err())
            }
            None => self.host == other.host,
        };
        host && self.protocol == other.protocol && (self.port == ANY_PORT || self.port == other.port)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.protocol.is_http() { "" } else { "tcp://" })?;
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

/// `HOST`, `HOST:PORT` or `HOST:*`, and for TCP with `tcp://` before it.
impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (protocol, text) = text.strip_prefix("tcp://").map_or((Protocol::Http, text), |rest| (Protocol::Tcp, rest));
        let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, "443"));
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        let number = if port == "*" { https() } else { port.parse().unwrap_or(ANY_PORT) };
        let endpoint = Self { host, port: number, protocol };
        endpoint.validate()?;
        Ok(if port == "*" { Self { port: ANY_PORT, ..endpoint } } else { endpoint })
    }
}

pub type Network = IpNet;

/// Whether an address is on the public internet, going by IANA's registries of special-purpose addresses.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => is_public_v4(v4),
        IpAddr::V6(v6) => is_public_v6(v6),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let special = matches!(
        address.octets(),
        // "This network", multicast and reserved, carrier NAT, protocol assignments, benchmarks, Azure's host agent.
        [0 | 224..=255, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [168, 63, 129, 16]
    );
    !(special || address.is_private() || address.is_loopback() || address.is_link_local() || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside them.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x3fff, 0..=0xfff, ..] => false,
        [first, ..] => (0x2000..=0x3fff).contains(&first),
    }
}

/// The three parties that must all agree to a request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Egress {
    pub declared: Vec<Endpoint>,
    pub granted: Vec<Endpoint>,
    pub host_allows: Vec<Endpoint>,
    /// Ranges that are not public, and are allowed all the same.
    pub host_networks: Vec<Network>,
}

impl Egress {
    pub fn check_name(&self, wanted: &Endpoint) -> Result<()> {
        wanted.validate().map_err(Error::invalid)?;
        if wanted.host.contains('*') {
            return Err(Error::invalid("a host to connect to cannot hold a wildcard"));
        }
        let entry = wanted.entry();
        let lacks = |list: &[Endpoint]| !list.iter().any(|endpoint| endpoint.covers(wanted));
        let (reason, why) = if lacks(&self.declared) {
            (
                reason::NOT_DECLARED,
                format!("the module does not declare that. Add {entry} to its egress and rebuild it"),
            )
        } else if lacks(&self.granted) {
            (reason::FORBIDDEN, format!("the Handler does not grant that. Add {entry} to its spec.egress"))
        } else if lacks(&self.host_allows) {
            (reason::FORBIDDEN, format!("the host does not allow that. Start it with --allow-egress {wanted}"))
        } else {
            return Ok(());
        };
        Err(Error::refusal(reason, format!("the handler may not connect to {wanted}: {why}")))
    }

    pub fn check_address(&self, wanted: &Endpoint, address: IpAddr) -> Result<()> {
        let address = address.to_canonical();
        if is_public(address) || self.host_networks.iter().any(|network| network.contains(&address)) {
            return Ok(());
        }
        Err(Error::refusal(
            reason::FORBIDDEN,
            format!(
                "the handler may not connect to {wanted}: its address is not public. If that is meant, start the \
                 host with --allow-egress-network {}",
                IpNet::from(address)
            ),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoints(text: &str) -> Vec<Endpoint> {
        text.split_whitespace().map(|endpoint| endpoint.parse().unwrap()).collect()
    }

    #[test]
    fn only_the_public_internet_is_public() {
        let private = "0.0.0.0 127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 172.31.255.255 192.168.0.1 169.254.169.254 \
            100.100.100.200 192.0.0.192 198.18.0.1 168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00:ec2::254 \
            ff02::1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::10.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1:: 2001::1 2001:db8::1";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808".split(' ') {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    #[test]
    fn a_private_address_needs_the_hosts_word() {
        let egress = Egress { host_networks: vec!["10.1.0.0/16".parse().unwrap()], ..Egress::default() };
        let passes = |address: &str| egress.check_address(&endpoints("vault")[0], address.parse().unwrap()).is_ok();
        assert!(passes("10.1.2.3") && passes("::ffff:10.1.2.3") && passes("8.8.8.8"));
        assert!(!passes("10.2.0.1") && !passes("127.0.0.1"));
    }

    #[test]
    fn module_handler_and_host_must_all_agree() {
        let egress = Egress {
            declared: endpoints("*.example.com *.example.com:80"),
            granted: endpoints("a.example.com b.example.com evilexample.com"),
            host_allows: endpoints("a.example.com:* [::1]"),
            host_networks: Vec::new(),
        };
        let why =
            |wanted| egress.check_name(&endpoints(wanted)[0]).err().map(|error| error.message).unwrap_or_default();
        assert_eq!(why("A.example.com"), "");
        assert!(why("evilexample.com").contains("does not declare") && why("example.com").contains("does not declare"));
        assert!(why("a.example.com:80").contains("spec.egress"));
        assert!(why("b.example.com").contains("--allow-egress b.example.com:443"));
        assert!(why("tcp://a.example.com:443").contains("protocol: tcp"));
        assert!(why("*.example.com").contains("wildcard"));
    }
}
