//! The read-only console and its API: history, `why` and recordings.
//!
//! Invariant: nothing about a handler leaves before `access` has admitted the caller to that handler.

mod access;
mod api;
pub mod client;
mod code;
pub mod desk;
mod peers;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use http::{HeaderValue, Method, StatusCode, header};
use tokio::sync::Semaphore;

pub use access::Guard;
pub use api::rank;
pub use code::CodeExchange;
pub use peers::{Identity, Peers};

use trimtab_cluster::KindNames;
use trimtab_engine::Engine;
use trimtab_net::server::{self, Request, Response};

const ASSETS: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/console.css", "text/css; charset=utf-8", include_str!("assets/console.css")),
    ("/graph.css", "text/css; charset=utf-8", include_str!("assets/graph.css")),
    ("/parts.css", "text/css; charset=utf-8", include_str!("assets/parts.css")),
    ("/runs.css", "text/css; charset=utf-8", include_str!("assets/runs.css")),
    ("/theme.css", "text/css; charset=utf-8", include_str!("assets/theme.css")),
    ("/address.js", "text/javascript; charset=utf-8", include_str!("assets/address.js")),
    ("/api.js", "text/javascript; charset=utf-8", include_str!("assets/api.js")),
    ("/console.js", "text/javascript; charset=utf-8", include_str!("assets/console.js")),
    ("/dom.js", "text/javascript; charset=utf-8", include_str!("assets/dom.js")),
    ("/feed.js", "text/javascript; charset=utf-8", include_str!("assets/feed.js")),
    ("/format.js", "text/javascript; charset=utf-8", include_str!("assets/format.js")),
    ("/forms.js", "text/javascript; charset=utf-8", include_str!("assets/forms.js")),
    ("/frame.js", "text/javascript; charset=utf-8", include_str!("assets/frame.js")),
    ("/graph.js", "text/javascript; charset=utf-8", include_str!("assets/graph.js")),
    ("/handler.js", "text/javascript; charset=utf-8", include_str!("assets/handler.js")),
    ("/handlers.js", "text/javascript; charset=utf-8", include_str!("assets/handlers.js")),
    ("/keys.js", "text/javascript; charset=utf-8", include_str!("assets/keys.js")),
    ("/object.js", "text/javascript; charset=utf-8", include_str!("assets/object.js")),
    ("/parts.js", "text/javascript; charset=utf-8", include_str!("assets/parts.js")),
    ("/primaries.js", "text/javascript; charset=utf-8", include_str!("assets/primaries.js")),
    ("/recordings.js", "text/javascript; charset=utf-8", include_str!("assets/recordings.js")),
    ("/runs.js", "text/javascript; charset=utf-8", include_str!("assets/runs.js")),
    ("/ties.js", "text/javascript; charset=utf-8", include_str!("assets/ties.js")),
    ("/usage.js", "text/javascript; charset=utf-8", include_str!("assets/usage.js")),
];
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// An answer about many handlers takes memory and time, so there are few at once.
const ANSWERS_AT_ONCE: usize = 8;

pub struct Console {
    engine: Arc<Engine>,
    guard: Guard,
    /// Absent if there are no other replicas to ask.
    peers: Option<Peers>,
    /// Absent too if they share no key.
    code: Option<Arc<CodeExchange>>,
    /// Whether the host has listed its Handlers. Absent if it is given them.
    ready: Option<Arc<AtomicBool>>,
    kinds: KindNames,
    turns: Semaphore,
}

impl Console {
    pub fn service(
        engine: Arc<Engine>,
        guard: Guard,
        peers: Option<Peers>,
        code: Option<Arc<CodeExchange>>,
        ready: Option<Arc<AtomicBool>>,
    ) -> server::Service {
        let console = Arc::new(Self {
            engine,
            guard,
            peers,
            code,
            ready,
            kinds: KindNames::default(),
            turns: Semaphore::new(ANSWERS_AT_ONCE),
        });
        server::service(move |request| console.clone().answer(request))
    }

    async fn answer(self: Arc<Self>, request: Request) -> Response {
        let (head, _) = request.into_parts();
        let routed = async {
            self.guard.check_origin(&head)?;
            if head.method != Method::GET && head.method != Method::HEAD {
                return Err((StatusCode::METHOD_NOT_ALLOWED, "the console is read-only".into()));
            }
            match ASSETS.iter().find(|(path, ..)| *path == head.uri.path()) {
                Some((_, content_type, text)) => Ok(server::respond(StatusCode::OK, content_type, *text)),
                None => match self.code.as_ref().filter(|_| head.uri.path() == code::PATH) {
                    Some(code) => code.give(&head).await,
                    None => self.api(&head).await,
                },
            }
        };
        let mut response = routed.await.unwrap_or_else(|(status, why)| server::text(status, why));
        for (name, value) in [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-store"),
            (header::REFERRER_POLICY, "no-referrer"),
        ] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}
