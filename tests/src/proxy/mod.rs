//! A loopback proxy between a host and the API server, which records requests and injects faults.

mod fault;
mod parse;
mod relay;
mod serve;
mod storm;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use fault::Fault;
pub use storm::Storm;

use crate::{Cluster, Match, Request, eventually, runtime};

/// Give it to a host with [`Launch::via`](crate::Launch::via). The host's token passes through. Like an API server, it
/// speaks TLS and offers HTTP/2.
#[derive(Clone)]
pub struct Proxy {
    /// The kubeconfig's entry for it.
    endpoint: Value,
    shared: Arc<Shared>,
    _running: Arc<DropGuard>,
}

struct Shared {
    client: kube::Client,
    exchanges: Mutex<Vec<Arc<Exchange>>>,
    faults: Mutex<Vec<(Arc<Trap>, Fault)>>,
    /// The traps of `hold_watches`.
    holds: Mutex<Vec<Arc<Trap>>>,
    offers_http2: AtomicBool,
    /// Ends every HTTP/2 connection.
    hang_up: Notify,
}

/// A request, and what has been ordered for it if it is a watch.
struct Exchange {
    request: Mutex<Request>,
    flow: watch::Sender<Flow>,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Open,
    Silenced,
    Cut,
}

struct Trap {
    filter: Match,
    limit: usize,
    caught: Mutex<Vec<Request>>,
    released: CancellationToken,
}

impl Trap {
    fn catches(&self, request: &Request) -> bool {
        let mut caught = self.caught.lock();
        let catches = !self.released.is_cancelled() && caught.len() < self.limit && self.filter.matches(request);
        if catches {
            caught.push(request.clone());
        }
        catches
    }

    /// Sleeps, but no longer than the fault is in force.
    async fn delay(&self, time: Duration) {
        self.released.run_until_cancelled(tokio::time::sleep(time)).await;
    }
}

/// A fault in force. Dropping it lifts the fault and lets go of what it holds.
#[must_use]
pub struct Rule(Arc<Trap>);

impl Rule {
    fn new(filter: Match, limit: usize) -> Self {
        Self(Arc::new(Trap { filter, limit, caught: Mutex::default(), released: CancellationToken::new() }))
    }

    /// The requests that it has caught.
    pub fn hits(&self) -> Vec<Request> {
        self.0.caught.lock().clone()
    }

    /// The first request that it caught. The API server may not have acted on it yet.
    #[track_caller]
    pub fn wait_for_hit(&self) -> Request {
        eventually("the proxy to catch a request", || self.hits().into_iter().next())
    }

    pub fn release(self) {}
}

impl Drop for Rule {
    fn drop(&mut self) {
        self.0.released.cancel();
    }
}

impl Proxy {
    pub fn start(cluster: &Cluster) -> Self {
        let shared = Arc::new(Shared {
            client: cluster.api().client.clone(),
            exchanges: Mutex::default(),
            faults: Mutex::default(),
            holds: Mutex::default(),
            offers_http2: AtomicBool::new(true),
            hang_up: Notify::new(),
        });
        let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let (server, ca) =
            (format!("https://{}", listener.local_addr().unwrap()), STANDARD.encode(identity.cert.pem()));
        let endpoint = json!({"server": server, "certificate-authority-data": ca});
        let running = CancellationToken::new();
        runtime().spawn(running.clone().run_until_cancelled_owned(serve::accept(listener, identity, shared.clone())));
        Self { endpoint, shared, _running: Arc::new(running.drop_guard()) }
    }

    pub(crate) fn endpoint(&self) -> &Value {
        &self.endpoint
    }

    /// New connections get HTTP/1.1, as behind some load balancers.
    pub fn refuse_http2(&self) {
        self.shared.offers_http2.store(false, Ordering::Relaxed);
    }

    /// Does this to every later request that matches. Of several rules, the oldest wins.
    pub fn always(&self, filter: Match, fault: Fault) -> Rule {
        self.times(usize::MAX, filter, fault)
    }

    /// Does this to the next request that matches.
    pub fn once(&self, filter: Match, fault: Fault) -> Rule {
        self.times(1, filter, fault)
    }

    /// Does this to one later request that matches, counting from 1.
    pub fn nth(&self, place: usize, filter: Match, fault: Fault) -> Rule {
        let seen = AtomicUsize::new(0);
        self.once(filter.and(move |_| seen.fetch_add(1, Ordering::Relaxed) + 1 == place), fault)
    }

    pub fn times(&self, count: usize, filter: Match, fault: Fault) -> Rule {
        let rule = Rule::new(filter, count);
        self.shared.faults.lock().push((rule.0.clone(), fault));
        rule
    }

    /// Keeps back the events of the watches of this resource, open and later ones, until release.
    /// The rule is hit when a watch has an event to keep back.
    pub fn hold_watches(&self, resource: &str) -> Rule {
        let rule = Rule::new(Match::verb("watch").resource(resource), usize::MAX);
        self.shared.holds.lock().push(rule.0.clone());
        rule
    }

    /// Nothing passes, either way, until release. Then all that was sent meanwhile arrives, however late.
    pub fn partition(&self) -> Rule {
        let rule = Rule::new(Match::any(), usize::MAX);
        self.shared.faults.lock().insert(0, (rule.0.clone(), Fault::HoldRequest));
        self.shared.holds.lock().push(rule.0.clone());
        rule
    }

    /// The open watches of this resource stay open, but never pass another byte. New ones work.
    pub fn silence_watches(&self, resource: &str) {
        self.order(&Match::verb("watch").resource(resource), Flow::Silenced);
    }

    /// Breaks the connections of the open watches of this resource. Held events are lost.
    pub fn cut_watches(&self, resource: &str) {
        self.order(&Match::verb("watch").resource(resource), Flow::Cut);
    }

    /// Over HTTP/2 it breaks their connections too, and not only their streams.
    pub fn cut_all_watches(&self) {
        self.shared.hang_up.notify_waiters();
        self.order(&Match::verb("watch"), Flow::Cut);
    }

    /// The requests so far that match, in order of arrival.
    pub fn requests(&self, filter: &Match) -> Vec<Request> {
        let exchanges = self.shared.exchanges.lock();
        let requests = exchanges.iter().map(|exchange| exchange.request.lock());
        requests.filter(|request| filter.matches(request)).map(|request| request.clone()).collect()
    }

    /// The first request that matches and that the API server has answered, held or not.
    #[track_caller]
    pub fn wait_for_reply(&self, filter: &Match) -> Request {
        eventually("the API server to answer a request through the proxy", || {
            self.requests(filter).into_iter().find(|request| request.code.is_some())
        })
    }

    /// Waits until the host has been sent such an event (`ADDED`, `MODIFIED`, `DELETED`).
    #[track_caller]
    pub fn wait_for_event(&self, resource: &str, kind: &str, name: &str) -> Value {
        eventually(&format!("the watch event {kind} of {resource} {name}"), || {
            let watches = self.requests(&Match::verb("watch").resource(resource));
            let mut events = watches.into_iter().flat_map(|watch| watch.events);
            events.find(|event| event["type"] == kind && event["object"]["metadata"]["name"] == name)
        })
    }

    fn order(&self, watches: &Match, flow: Flow) {
        for exchange in self.shared.exchanges.lock().iter() {
            if watches.matches(&exchange.request.lock()) {
                exchange.flow.send_replace(flow);
            }
        }
    }
}
