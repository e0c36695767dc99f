//! The API server as a witness: its own count of requests, and a watch that notes when each event came.

use std::collections::HashSet;
use std::ops::Sub;
use std::sync::mpsc::{Receiver, channel};
use std::time::Instant;

use futures::{AsyncBufReadExt, StreamExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::runtime::{Builder, Runtime};
use trimtab_tests::Metrics;
use trimtab_tests::prelude::*;

use super::measure::patience;

pub fn metrics(cluster: &Cluster) -> Metrics {
    let reply = cluster.api().request("GET", "/metrics", &Value::Null).unwrap();
    Metrics { text: text(&reply["message"]).into() }
}

/// Requests about MyApps and their children, but for watches and the benchmark's own changes to specs.
#[derive(Clone, Copy)]
pub struct Requests {
    pub reads: f64,
    pub writes: f64,
}

impl Requests {
    pub fn so_far(cluster: &Cluster) -> Self {
        let metrics = metrics(cluster);
        let count = |verbs: &[&str]| {
            let of = |resource| {
                let sum =
                    |verb: &&str| metrics.sum("apiserver_request_total", &[("resource", resource), ("verb", verb)]);
                verbs.iter().map(sum).sum::<f64>()
            };
            ["myapps", "databases", "deployments", "services"].map(of).iter().sum::<f64>()
        };
        let ours = [("resource", "myapps"), ("subresource", ""), ("verb", "PATCH")];
        let writes =
            count(&["APPLY", "PATCH", "POST", "PUT", "DELETE"]) - metrics.sum("apiserver_request_total", &ours);
        Self { reads: count(&["GET", "LIST"]), writes }
    }
}

impl Sub for Requests {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self { reads: self.reads - earlier.reads, writes: self.writes - earlier.writes }
    }
}

pub struct Watch {
    events: Receiver<(Instant, String)>,
    _reader: Runtime,
}

impl Watch {
    /// Of the changes from now on.
    pub fn open(cluster: &Cluster, namespace: &str, kind: &str) -> Self {
        let path = cluster.api().within(namespace).path(kind, "");
        let list = cluster.api().request("GET", &format!("{path}?limit=1&resourceVersion=0"), &Value::Null).unwrap();
        let path = format!("{path}?watch=true&resourceVersion={}", text(&list["metadata"]["resourceVersion"]));
        let reader = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let stream = reader.block_on(async {
            let kubeconfig = Kubeconfig::read_from(cluster.kubeconfig()).unwrap();
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
            (config.proxy_url, config.read_timeout) = (None, None);
            let request = http::Request::get(path).body(Vec::new()).unwrap();
            kube::Client::try_from(config).unwrap().request_stream(request).await.unwrap()
        });
        let (sender, events) = channel();
        reader.spawn(async move {
            let mut lines = std::pin::pin!(stream.lines());
            while let Some(Ok(line)) = lines.next().await {
                let _ = sender.send((Instant::now(), line));
            }
        });
        Self { events, _reader: reader }
    }

    /// When the last of `count` distinct objects came with this text in it.
    pub fn wait_for(&self, count: usize, part: &str) -> Instant {
        let mut seen = HashSet::new();
        loop {
            let Ok((time, event)) = self.events.recv_timeout(patience()) else {
                panic!("only {} of {count} objects came with {part:?}", seen.len());
            };
            // Parsing each event would take CPU from what is being measured. The first UID is the object's own.
            if let Some((_, rest)) = event.split_once(r#""uid":""#).filter(|_| event.contains(part)) {
                seen.insert(rest.split('"').next().map(String::from));
            }
            if seen.len() == count {
                return time;
            }
        }
    }
}
