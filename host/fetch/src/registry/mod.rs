//! Modules in OCI registries.

mod credentials;
mod pull;
mod push;
mod reference;
mod session;
mod signature;
mod transport;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use credentials::Credentials;
pub use reference::{Image, Prefix, SCHEME};
use rustls::pki_types::CertificateDer;
pub use session::Session;
pub use signature::{PublicKey, Trust};
use trimtab_core::access::{Endpoint, Network};
use trimtab_core::{Error, Result};

use super::reason::{DIGEST_REQUIRED, REGISTRY_NOT_ALLOWED};

/// Who chose the names that are pulled.
pub enum Caller {
    /// Whoever runs the command. They may go anywhere, through their proxy and with their Docker credentials.
    User,
    /// Tenants, whom the host holds to its flags.
    Host {
        /// Any registry, if it is empty.
        allowed: Vec<Prefix>,
        /// Ranges that are not public, and may be connected to all the same.
        networks: Vec<Network>,
        require_digest: bool,
    },
}

/// How this process reaches registries, and whose signatures it demands.
pub struct Registries {
    pub caller: Caller,
    pub trust: Trust,
    pub plain_http: Vec<Endpoint>,
    /// Trusted beside the system's.
    pub certificates: Vec<CertificateDer<'static>>,
    /// The longest silence.
    pub timeout: Duration,
    /// Made at first use, as most commands need none.
    pub tls: OnceLock<Arc<rustls::ClientConfig>>,
}

impl Registries {
    /// Checks a name as a Handler has it, before it is pinned.
    pub fn admit(&self, image: &Image) -> Result<()> {
        let Caller::Host { allowed, require_digest, .. } = &self.caller else { return Ok(()) };
        if !allowed.is_empty() && !allowed.iter().any(|prefix| prefix.covers(image)) {
            let message = format!(
                "the host does not allow that repository. Use one that it does, or start it with --allow-registry {}/{}",
                image.registry(),
                image.repository()
            );
            return Err(Error::new(REGISTRY_NOT_ALLOWED, message));
        }
        if *require_digest && image.digest().is_none() {
            let message = "the host has --require-digest. Add @sha256:… to the name, as `trimtab manifests` does";
            return Err(Error::new(DIGEST_REQUIRED, message));
        }
        Ok(())
    }

    pub fn session(&self, image: Image, credentials: Credentials) -> Session<'_> {
        Session::new(self, image, credentials)
    }

    /// With the credentials that Docker has for whoever runs the command.
    pub fn user_session(&self, image: Image) -> Session<'_> {
        self.session(image, Credentials::DOCKER)
    }
}
