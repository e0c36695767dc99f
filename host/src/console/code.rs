//! Passes compiled code from one replica to another, on the console's port.
//!
//! Invariant: code is native, so it is given and taken only with proof of the webhooks' private key, which the
//! replicas share. A Lease only says where to ask: many accounts may write Leases.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::hmac;
use futures::future::BoxFuture;
use http::request::Parts;
use http::{HeaderValue, StatusCode};
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::sync::{OnceCell, Semaphore};

use super::{Identity, Peers};
use trimtab_cluster::callers::Rejection;
use trimtab_fetch::{self as fetch, Draft, MAX_ARTIFACT_BYTES};
use trimtab_net::server::{self, Certificate, Response};
use trimtab_supervisor::Loader;

pub(super) const PATH: &str = "/replica/v1/code";
const PROOF: &str = "trimtab-proof";
/// A shorter part is a file's last.
const PART_BYTES: usize = 4 << 20;
const PARTS_AT_ONCE: usize = 4;
/// A replica that has failed is left alone for so long.
const PAUSE: Duration = Duration::from_secs(10);
/// How long a new replica waits for the key before it compiles instead.
const KEY_PATIENCE: Duration = Duration::from_secs(3);

pub struct CodeExchange {
    /// Weak, as its compiler holds this.
    loader: Weak<Loader>,
    peers: Peers,
    identity: Arc<Identity>,
    shared: Arc<Certificate>,
    started: OnceCell<()>,
    failed: Mutex<HashMap<String, Instant>>,
    fetches: Semaphore,
    answers: Semaphore,
}

/// Bound to the certificate of the replica that is asked, so that it cannot pass the question on to another.
fn question(certificate: &str, file: &str, offset: u64) -> Vec<u8> {
    format!("question\0{certificate}\0{file}\0{offset}").into()
}

fn answer(file: &str, offset: u64, part: &[u8]) -> Vec<u8> {
    [format!("answer\0{file}\0{offset}\0").as_bytes(), part].concat()
}

fn is_proved(key: &hmac::Key, message: &[u8], proof: Option<&str>) -> bool {
    proof.and_then(|proof| hex::decode(proof).ok()).is_some_and(|proof| hmac::verify(key, message, &proof).is_ok())
}

impl CodeExchange {
    /// `shared` is the webhooks' certificate. From here on the compiler asks the other replicas first.
    pub fn start(loader: &Arc<Loader>, peers: Peers, identity: Arc<Identity>, shared: Arc<Certificate>) -> Arc<Self> {
        let exchange = Arc::new(Self {
            loader: Arc::downgrade(loader),
            peers,
            identity,
            shared,
            started: OnceCell::new(),
            failed: Mutex::default(),
            fetches: Semaphore::new(PARTS_AT_ONCE),
            answers: Semaphore::new(PARTS_AT_ONCE),
        });
        loader.compiler.ask_first(exchange.clone());
        exchange
    }

    pub(super) async fn give(&self, head: &Parts) -> Result<Response, Rejection> {
        let name = server::parameter(&head.uri, "file").unwrap_or_default();
        let offset = server::parameter(&head.uri, "offset").and_then(|text| text.parse().ok()).unwrap_or(0);
        let asked = question(self.identity.certificate(), &name, offset);
        let key = self.shared.shared_key().filter(|key| is_proved(key, &asked, server::bearer_token(&head.headers)));
        let key = key.ok_or((StatusCode::UNAUTHORIZED, "this is for the host's own replicas".to_owned()))?;
        let file = self.loader.upgrade().and_then(|loader| loader.compiler.open_entry(&name));
        let file = file.ok_or((StatusCode::NOT_FOUND, "this replica has no such code".to_owned()))?;
        let _turn = self.answers.acquire().await;
        let read = tokio::task::spawn_blocking(move || {
            let left = file.metadata()?.len().saturating_sub(offset);
            let mut part = vec![0; PART_BYTES.min(left as usize)];
            file.read_exact_at(&mut part, offset)?;
            let proof = HeaderValue::try_from(hex::encode(hmac::sign(&key, &answer(&name, offset, &part))))?;
            anyhow::Ok((part, proof))
        });
        let read = read.await.map_err(Into::into).flatten();
        let (part, proof) = read.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        let mut response = server::respond(StatusCode::OK, "application/octet-stream", part);
        response.headers_mut().insert(PROOF, proof);
        Ok(response)
    }

    async fn take(&self, peer: &str, key: &hmac::Key, name: &str, draft: &Draft<'_>) -> Result<Option<NamedTempFile>> {
        let (mut client, certificate) = self.peers.client(peer).map_err(|why| anyhow!(why))?;
        let mut copy = draft()?;
        for offset in (0..=MAX_ARTIFACT_BYTES).step_by(PART_BYTES) {
            client.token = Some(hex::encode(hmac::sign(key, &question(&certificate, name, offset))));
            let response = client.get(&format!("{PATH}?file={name}&offset={offset}")).await?;
            if response.status() == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            ensure!(response.status().is_success(), "it answered {}", response.status());
            let (key, name, is_last) = (key.clone(), name.to_owned(), response.body().len() < PART_BYTES);
            let write = tokio::task::spawn_blocking(move || {
                let (part, proof) = (response.body(), response.headers().get(PROOF).and_then(|it| it.to_str().ok()));
                ensure!(is_proved(&key, &answer(&name, offset, part), proof), "it does not have this host's key");
                copy.write_all(part).map(|()| copy).context("cannot write the code")
            });
            copy = write.await??;
            if is_last {
                return Ok(Some(copy));
            }
        }
        Err(anyhow!("its file is too large"))
    }

    /// A new replica loads modules before it has seen the Leases, or read the key.
    async fn wait_for_start(&self) {
        let began = Instant::now();
        self.peers.0.refresh().await;
        while !self.shared.is_set() && !self.peers.0.other_replicas().is_empty() && began.elapsed() < KEY_PATIENCE {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

impl fetch::Peers for CodeExchange {
    fn fetch<'a>(&'a self, file_name: &'a str, draft: &'a Draft<'_>) -> BoxFuture<'a, Option<NamedTempFile>> {
        Box::pin(async move {
            self.started.get_or_init(|| self.wait_for_start()).await;
            let (key, _turn) = (self.shared.shared_key()?, self.fetches.acquire().await);
            self.failed.lock().retain(|_, when| when.elapsed() < PAUSE);
            for peer in self.peers.0.other_replicas() {
                if self.failed.lock().contains_key(&peer) {
                    continue;
                }
                match self.take(&peer, &key, file_name, draft).await {
                    Ok(None) => {}
                    Ok(copy) => {
                        tracing::debug!("took {file_name} from replica {peer}");
                        return copy;
                    }
                    Err(why) => {
                        if self.failed.lock().insert(peer.clone(), Instant::now()).is_none() {
                            tracing::info!("cannot take compiled code from replica {peer}: {why:#}");
                        }
                    }
                }
            }
            None
        })
    }
}
