//! Finds the handler that a request's path names.
//!
//! Invariant: a request is let through unjudged only if its Handler, or its webhook, is known not to exist.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use trimtab_core::descriptor::{Descriptor, Webhook};
use trimtab_core::json::fingerprint;
use trimtab_core::text::{is_dns_label, is_dns_name};

use super::Refusal;
use trimtab_engine::{Engine, Lookup, Served};

/// A webhook configuration is applied a moment before its Handler. A path that finds nothing waits so long, once.
const SETTLE: Duration = Duration::from_secs(2);
const MAX_MISSES: usize = 4096;

#[derive(Hash)]
pub struct Route<'a> {
    function: &'a str,
    /// `NAMESPACE/NAME`.
    pub handler: String,
    name: &'a str,
    webhook: &'a str,
    token: Option<&'a str>,
}

impl<'a> Route<'a> {
    pub fn parse(path: &'a str) -> Option<Self> {
        let (function, namespace, name, webhook, token) = match path.split('/').collect::<Vec<_>>()[..] {
            ["", function @ ("validate" | "mutate"), namespace, name, webhook, ref token @ ..] if token.len() <= 1 => {
                (function, namespace, name, webhook, token.first().copied())
            }
            ["", "convert", namespace, name] => ("convert", namespace, name, "", None),
            _ => return None,
        };
        let route = Self { function, handler: format!("{namespace}/{name}"), name, webhook, token };
        (is_dns_label(namespace) && is_dns_name(name)).then_some(route)
    }

    pub fn is_conversion(&self) -> bool {
        self.function == "convert"
    }

    /// Under `run` and `dev` a handler has only its module's name.
    pub fn names(&self) -> [&str; 2] {
        [&self.handler, self.name]
    }

    /// For metrics: the path without its token.
    pub fn label(&self, handler: &str) -> String {
        format!("/{}/{handler}/{}", self.function, self.webhook).trim_end_matches('/').into()
    }

    pub fn webhook_in<'d>(&self, descriptor: &'d Descriptor) -> Option<&'d Webhook> {
        descriptor.webhooks.iter().find(|it| it.name == self.webhook && it.webhook_type.function() == self.function)
    }

    fn is_declared_in(&self, descriptor: &Descriptor) -> bool {
        self.webhook_in(descriptor).is_some() || self.is_conversion() && !descriptor.converters.is_empty()
    }

    /// What to do if nothing changes, and how long to wait for a change.
    fn resolve(&self, lookup: Lookup) -> (Result<Destination, Refusal>, Wait) {
        let handler = &self.handler;
        let gone = |why: String| {
            let fate =
                if self.is_conversion() { Err((StatusCode::NOT_FOUND, why)) } else { Ok(Destination::Gone(why)) };
            (fate, Wait::Briefly)
        };
        let unable =
            |why: &str| Err((StatusCode::SERVICE_UNAVAILABLE, format!("Handler {handler} cannot answer: {why}")));
        match lookup {
            Lookup::Unknown => {
                let why = format!("this host has no Handler {handler}. Apply it, or delete its webhook configurations");
                (Err((StatusCode::NOT_FOUND, why)), Wait::Not)
            }
            Lookup::Gone => {
                let (namespace, name) = handler.split_once('/').unwrap_or_default();
                gone(format!(
                    "Handler {handler} is gone, so its webhook did not run. Apply it again, or remove what it left: \
                     trimtab uninstall {name} -n {namespace}"
                ))
            }
            Lookup::Listed { served: Some(served), accepts_token, .. } if self.is_declared_in(served.descriptor()) => {
                let wait = if self.token.is_some() && !accepts_token { Wait::Briefly } else { Wait::Not };
                (Ok(Destination::Served { served, has_token: accepts_token }), wait)
            }
            Lookup::Listed { state, .. } => match &state.trouble {
                _ if state.is_loading => (unable("its module is still loading"), Wait::UntilDeadline),
                // The reason alone, as anyone who writes an object sees this.
                Some(trouble) => (unable(&format!("it is not ready ({})", trouble.reason)), Wait::Not),
                None => gone(format!(
                    "the module of Handler {handler} has no such webhook. Apply its `trimtab manifests` again, and \
                     delete the webhook configurations that those no longer hold"
                )),
            },
        }
    }
}

pub enum Destination {
    Served {
        served: Arc<Served>,
        has_token: bool,
    },
    /// Its configuration was left behind. This is the warning to allow the request with.
    Gone(String),
}

enum Wait {
    Not,
    Briefly,
    UntilDeadline,
}

#[derive(Default)]
pub struct Router {
    /// When each path first found nothing.
    misses: Mutex<HashMap<u64, Instant>>,
}

impl Router {
    pub async fn find(&self, engine: &Engine, route: &Route<'_>, deadline: Instant) -> Result<Destination, Refusal> {
        // The rest is for the answer.
        let halfway = Instant::now() + deadline.saturating_duration_since(Instant::now()) / 2;
        loop {
            let changed = engine.registry_changed();
            let (fate, wait) = route.resolve(engine.look_up(&route.names(), route.token));
            let until = match wait {
                Wait::Not => {
                    self.misses.lock().remove(&fingerprint(route));
                    return fate;
                }
                Wait::Briefly => (self.first_miss(route) + SETTLE).min(halfway),
                Wait::UntilDeadline => deadline,
            };
            if Instant::now() >= until || tokio::time::timeout_at(until.into(), changed).await.is_err() {
                return fate;
            }
        }
    }

    fn first_miss(&self, route: &Route<'_>) -> Instant {
        let mut misses = self.misses.lock();
        if misses.len() >= MAX_MISSES {
            misses.clear();
        }
        *misses.entry(fingerprint(route)).or_insert_with(Instant::now)
    }
}
