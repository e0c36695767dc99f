//! Where the console is served, and to whom.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::Value;
use tokio::net::TcpListener;

use super::endpoints::listen;
use crate::console::{CodeExchange, Console, Guard, Identity, Peers, desk};
use trimtab_engine::Engine;
use trimtab_net::server::{self, Certificate};
use trimtab_supervisor::{Directory, Loader};

const FLAG: &str = "--console-bind-address";

// For `run` and `dev`.
#[derive(Args)]
#[command(next_help_heading = "Console")]
pub struct DeskFlags {
    /// A loopback address for the console and `trimtab why`, or 0 for none [default: a free port, under dev 8082]
    #[arg(long, value_name = "ADDRESS")]
    console_bind_address: Option<String>,
}

pub struct DeskConsole {
    url: String,
    _notice: Option<desk::Notice>,
}

impl DeskConsole {
    /// For standard output and not the log, as it holds the token.
    pub fn invitation(&self) -> String {
        // The address ends its line, so that a terminal's link is the address and no more.
        format!("The console is at {}\n`trimtab why KIND/NAME` explains an object.\n", self.url)
    }
}

impl DeskFlags {
    /// `port` is tried first, unless it is 0.
    pub async fn serve(&self, engine: &Arc<Engine>, port: u16, cache_dir: &Path) -> Result<Option<DeskConsole>> {
        let given = self
            .console_bind_address
            .as_ref()
            .map(|it| if it.starts_with(':') { format!("127.0.0.1{it}") } else { it.clone() });
        let Some(listener) = listen("the console", FLAG, given.as_deref(), port, true).await? else { return Ok(None) };
        let address = listener.local_addr()?;
        if !address.ip().is_loopback() {
            bail!(
                "under run and dev the console has no TLS, so {FLAG} must be a loopback address, such as 127.0.0.1:8082"
            );
        }
        let token = trimtab_net::tls::random_secret()?;
        let url = desk::address(&format!("http://{address}"), &token);
        server::serve(
            "the console",
            listener,
            None,
            Console::service(engine.clone(), Guard::Desk(token), None, None, None),
        )?;
        let notice = desk::announce(cache_dir, &url).inspect_err(|error| {
            tracing::info!(
                "`trimtab why` needs --server with the console's address, as {} cannot be written: {error}",
                cache_dir.display()
            );
        });
        Ok(Some(DeskConsole { _notice: notice.ok(), url }))
    }
}

// For `serve`.
#[derive(Args)]
#[command(next_help_heading = "Console")]
pub struct ConsoleFlags {
    /// Where to serve the console and `trimtab why`, over TLS and only to Kubernetes tokens, or 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    console_bind_address: String,
    /// The folder of its tls.crt and tls.key [default: a self-signed certificate]
    #[arg(long, value_name = "DIR")]
    console_cert_path: Option<PathBuf>,
    /// The address or name by which other replicas reach this one [default: the one bound, or the host name]
    #[arg(long, value_name = "HOST")]
    console_advertise_host: Option<String>,
}

/// It listens, and is yet to learn of the other replicas.
pub struct BoundConsole {
    listener: TcpListener,
    identity: Arc<Identity>,
    /// For this replica's Lease.
    pub annotations: Value,
}

impl ConsoleFlags {
    pub async fn bind(&self) -> Result<Option<BoundConsole>> {
        let Some(listener) = server::listen("the console", FLAG, &self.console_bind_address).await? else {
            return Ok(None);
        };
        let identity = Identity::new(match &self.console_cert_path {
            Some(dir) => Certificate::mounted(dir, "--console-cert-path")?,
            None => Certificate::self_signed()?,
        })?;
        let bound = listener.local_addr()?;
        let own = || if bound.ip().is_unspecified() { trimtab_cluster::hostname() } else { bound.ip().to_string() };
        let host = self.console_advertise_host.clone().unwrap_or_else(own);
        let address = match host.parse::<IpAddr>() {
            Ok(ip) => SocketAddr::new(ip, bound.port()).to_string(),
            Err(_) => format!("{host}:{}", bound.port()),
        };
        Ok(Some(BoundConsole { annotations: identity.annotations(&address), listener, identity }))
    }
}

impl BoundConsole {
    /// `shared` is a certificate whose key every replica has.
    pub fn serve(
        self,
        loader: &Arc<Loader>,
        directory: Option<Directory>,
        shared: Option<Arc<Certificate>>,
        ready: Arc<AtomicBool>,
    ) -> Result<()> {
        let guard = Guard::of_cluster(loader.engine.api());
        let code = directory.clone().zip(shared);
        let code = code
            .map(|(directory, shared)| CodeExchange::start(loader, Peers(directory), self.identity.clone(), shared));
        let service = Console::service(loader.engine.clone(), guard, directory.map(Peers), code, Some(ready));
        server::serve("the console", self.listener, Some(server::acceptor(self.identity, None)?), service)
    }
}
