//! Passes a question to the replica that holds the Handler, with the caller's own token.
//!
//! Invariant: a token goes only to the owner of the certificate that a replica has put in its Lease.

use std::sync::Arc;

use anyhow::Result;
use futures::future::join_all;
use http::request::Parts;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use serde_json::{Value, json};
use trimtab_core::Name;

use super::client::Client;
use trimtab_net::server::{self, Certificate, Response};
use trimtab_supervisor::Directory;

const ADDRESS: &str = "trimtab.dev/console-address";
const CERTIFICATE: &str = "trimtab.dev/console-certificate";
/// A replica asks for this name, and so gets the certificate that is meant for it.
const PEER_NAME: &str = "replica.trimtab.invalid";
const PASSED_ON: &str = "passedOn";

/// The certificate that users see, and one for this process alone that other replicas see.
#[derive(Debug)]
pub struct Identity {
    public: Arc<Certificate>,
    own: Certificate,
    own_pem: String,
}

impl Identity {
    pub fn new(public: Arc<Certificate>) -> Result<Arc<Self>> {
        let (made, own) = (rcgen::generate_simple_self_signed([PEER_NAME.into()])?, Certificate::default());
        own.set(made.cert.pem().as_bytes(), made.signing_key.serialize_pem().as_bytes())?;
        Ok(Arc::new(Self { public, own, own_pem: made.cert.pem() }))
    }

    pub(super) fn certificate(&self) -> &str {
        &self.own_pem
    }

    /// For this replica's Lease.
    pub fn annotations(&self, address: &str) -> Value {
        json!({ADDRESS: address, CERTIFICATE: self.own_pem})
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        if hello.server_name() == Some(PEER_NAME) { self.own.resolve(hello) } else { self.public.resolve(hello) }
    }
}

/// A question is passed on once at most.
pub(super) fn is_passed_on(head: &Parts) -> bool {
    server::parameter(&head.uri, PASSED_ON).is_some()
}

pub struct Peers(pub Directory);

impl Peers {
    /// The other replica that holds it, if one does.
    pub(super) fn holder(&self, handler: &str) -> Option<String> {
        let (namespace, name) = handler.split_once('/')?;
        self.0.other_holder_of(&Name::new(namespace, name))
    }

    pub(super) async fn ask_all(&self, head: &Parts) -> Vec<(String, Result<Value, String>)> {
        let ask = async |peer: String| {
            let answer = self.send(&peer, head).await.and_then(|response| {
                let body = String::from_utf8_lossy(response.body());
                let answer = serde_json::from_str(&body).ok().filter(|_| response.status().is_success());
                answer.ok_or_else(|| format!("replica {peer} answered: {}", body.trim()))
            });
            (peer, answer)
        };
        join_all(self.0.other_holders().into_iter().map(ask)).await
    }

    pub(super) async fn pass_on(&self, peer: &str, head: &Parts) -> Result<Response, String> {
        Ok(self.send(peer, head).await?.map(Into::into))
    }

    /// With the certificate that the replica must show.
    pub(super) fn client(&self, peer: &str) -> Result<(Client, String), String> {
        let [address, certificate] = [ADDRESS, CERTIFICATE].map(|key| self.0.annotation(peer, key));
        let (address, certificate) =
            address.zip(certificate).ok_or_else(|| format!("replica {peer} serves no console"))?;
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(trimtab_net::tls::certificates(certificate.as_bytes()));
        Ok((Client::of_peer(address, &trimtab_net::tls::client(roots), PEER_NAME), certificate))
    }

    async fn send(&self, peer: &str, head: &Parts) -> Result<http::Response<bytes::Bytes>, String> {
        let (mut client, _) = self.client(peer)?;
        client.token = server::bearer_token(&head.headers).map(Into::into);
        let path = format!("{}?{PASSED_ON}=true&{}", head.uri.path(), head.uri.query().unwrap_or_default());
        client.get(&path).await.map_err(|error| format!("cannot ask replica {peer}: {error:#}"))
    }
}
