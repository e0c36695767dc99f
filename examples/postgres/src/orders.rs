//! Tells each server what the topology asks of it. An order is kept on the volume, so it outlasts restarts.

use std::time::Duration;

use trimtab_sdk::pods::Exec;
use trimtab_sdk::prelude::*;

use crate::cluster::Cluster;
use crate::server::TIMEOUT;
use crate::topology::Topology;

/// A standby that there never is. A server that waits for it acknowledges nothing.
const NOBODY: &str = "nobody";

pub struct Order {
    /// What the server shows as `operator.order`, once it is in force.
    pub title: String,
    pub file: String,
}

impl Order {
    /// `source` is the primary's address. A replica has no order until there is one.
    pub fn new(topology: &Topology, name: &str, source: Option<&str>) -> Option<Self> {
        let quoted: Vec<_> = topology.synchronous.iter().map(|name| format!("\"{name}\"")).collect();
        let any = if quoted.is_empty() { String::new() } else { format!("ANY 1 ({})", quoted.join(", ")) };
        let (duty, waits_for, source) = match (name == topology.primary, topology.electing) {
            (true, true) => ("stop", NOBODY, ""),
            (true, false) => (if topology.initialized { "lead" } else { "create" }, &*any, ""),
            (false, true) => ("fence", NOBODY, ""),
            (false, false) => ("follow", NOBODY, source?),
        };
        let conninfo = if source.is_empty() { String::new() } else { format!("host={source} application_name={name}") };
        let (term, common) = (topology.term, include_str!("postgresql.conf"));
        let title = format!("{} {term} {duty} {source}", topology.epoch).trim_end().to_owned();
        let file = format!(
            "# {title}\noperator.order = '{title}'\noperator.term = {term}\n\
             synchronous_standby_names = '{waits_for}'\nprimary_conninfo = '{conninfo}'\n{common}"
        );
        Some(Self { title, file })
    }
}

/// Gives a server its order, unless that is in force, and returns its title.
pub fn give(cluster: &Cluster, name: &str, timeout: Duration) -> Result<String> {
    let source = cluster.servers.get(&cluster.topology.primary).and_then(|primary| primary.address());
    let order = Order::new(&cluster.topology, name, source);
    let order = order.ok_or_else(|| Error::new("Waiting", "the primary has no address yet"))?;
    if cluster.state(name).is_none_or(|state| state.order != order.title) {
        // An argument arrives whole or not at all, which standard input does not.
        let command =
            ["bash", "-c", include_str!("order.sh"), "order", &cluster.topology.epoch.to_string(), &order.file];
        Exec::new(name, command).container("postgres").timeout(timeout).run(cluster.cx)?.error_for_status()?;
    }
    Ok(order.title)
}

/// Gives every order, and promotes the primary if need be. A server that fails does not hold up the others.
pub fn bring_up_to_date(cluster: &mut Cluster) {
    let primary = cluster.topology.primary.clone();
    let running = cluster.servers.iter().filter(|(_, server)| server.is_running());
    let mut names: Vec<_> = running.map(|(name, _)| name.clone()).collect();
    names.sort_by_key(|name| (cluster.state(name).is_none(), *name != primary));
    for name in names {
        let must_promote = name == primary && cluster.state(&name).is_some_and(|state| state.is_standby);
        let outcome = give(cluster, &name, TIMEOUT).and_then(|title| match must_promote {
            true => promote(cluster, &name, &title),
            false => Ok(()),
        });
        // That a silent server is silent here too is no news.
        if let (Err(error), Ok(server)) = (outcome, cluster.server(&name))
            && (server.state.is_ok() || error.reason() != "Timeout")
        {
            server.state = Err(error.message().into());
        }
    }
}

fn promote(cluster: &mut Cluster, name: &str, title: &str) -> Result<()> {
    let server = cluster.server(name)?;
    server.wait_until("take its order", |state| state.order == title)?;
    server.query("select pg_promote(wait => false)")?;
    server.wait_until("finish its promotion", |state| !state.is_standby)
}
