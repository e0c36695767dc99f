//! Who may see which handler.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use http::request::Parts;
use http::{StatusCode, header};
use parking_lot::Mutex;
use serde_json::json;

use trimtab_cluster::Api;
use trimtab_cluster::callers::{Caller, Callers, Rejection};
use trimtab_net::server;

/// Each takes a review, so one question may be put to no more handlers of other namespaces than this.
const MAX_REVIEWS: usize = 128;

/// So that one caller cannot take up the reviews that all share.
const QUESTIONS_OF_A_CALLER: usize = 8;

pub enum Guard {
    /// On loopback, for whoever has this token.
    Desk(String),
    Cluster(Box<Gatekeeper>),
}

pub struct Gatekeeper {
    callers: Callers,
    /// The name of each caller, once for each of its questions under way.
    asking: Mutex<Vec<String>>,
}

/// One request's caller.
pub(super) enum Viewer<'a> {
    AtDesk,
    Known(&'a Gatekeeper, Caller),
}

impl Drop for Viewer<'_> {
    fn drop(&mut self) {
        if let Self::Known(keeper, caller) = self {
            let mut asking = keeper.asking.lock();
            asking.iter().position(|name| name == caller.name()).map(|at| asking.swap_remove(at));
        }
    }
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl Guard {
    pub fn of_cluster(api: &Api) -> Self {
        Self::Cluster(Box::new(Gatekeeper { callers: Callers::new(api), asking: Mutex::default() }))
    }

    /// A page from elsewhere must not get in: neither directly, nor by a name that it has pointed at loopback.
    pub(super) fn check_origin(&self, head: &Parts) -> Result<(), Rejection> {
        let text = |name: &str| head.headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let host = text(header::HOST.as_str()).unwrap_or("localhost");
        let is_local = host.parse::<http::uri::Authority>().is_ok_and(|authority| is_loopback(authority.host()));
        let is_own_page = text("origin").is_none_or(|origin| origin.strip_prefix("http://") == Some(host))
            && (!head.uri.path().starts_with("/api/")
                || matches!(text("sec-fetch-site"), None | Some("same-origin" | "none")));
        if matches!(self, Self::Desk(_)) && !(is_local && is_own_page) {
            return Err((
                StatusCode::FORBIDDEN,
                "the console answers only its own pages, by a loopback address".into(),
            ));
        }
        Ok(())
    }

    pub(super) async fn viewer(&self, head: &Parts) -> Result<Viewer<'_>, Rejection> {
        let token = server::bearer_token(&head.headers);
        let keeper = match self {
            Self::Cluster(keeper) => keeper,
            Self::Desk(own) => {
                let matches = verify_slices_are_equal(own.as_bytes(), token.unwrap_or_default().as_bytes());
                let why = "the request lacks this console's token. Use the whole address that `trimtab dev` or `trimtab run` printed";
                return matches.map(|()| Viewer::AtDesk).map_err(|_| (StatusCode::UNAUTHORIZED, why.into()));
            }
        };
        let caller = keeper.callers.authenticate(token).await?;
        let mut asking = keeper.asking.lock();
        if asking.iter().filter(|name| *name == caller.name()).count() >= QUESTIONS_OF_A_CALLER {
            return Err((
                StatusCode::TOO_MANY_REQUESTS,
                format!("{} has too many questions under way; try again", caller.name()),
            ));
        }
        asking.push(caller.name().into());
        Ok(Viewer::Known(keeper, caller))
    }
}

impl Viewer<'_> {
    /// An empty namespace or name stands for all.
    pub async fn may_get(&self, namespace: &str, name: &str, subresource: &str) -> Result<bool, Rejection> {
        let Self::Known(Gatekeeper { callers, .. }, caller) = self else { return Ok(true) };
        let attributes = json!({
            "group": "trimtab.dev", "resource": "handlers", "subresource": subresource,
            "verb": "get", "namespace": namespace, "name": name,
        });
        callers.may(caller, json!({"resourceAttributes": attributes})).await
    }

    /// Says the same whether or not the Handler exists.
    pub async fn require(&self, handler: &str, subresource: &str) -> Result<(), Rejection> {
        let (namespace, name) = handler.split_once('/').unwrap_or_default();
        if self.may_get(namespace, name, subresource).await? {
            return Ok(());
        }
        let resource = format!("handlers/{subresource}");
        let rule = trimtab_core::access::Rule::new("trimtab.dev", resource.trim_end_matches('/'), &["get"]);
        Err((
            StatusCode::FORBIDDEN,
            format!("{} may not see that. It needs this rule for Handler {handler}: {rule}", self.name()),
        ))
    }

    pub fn name(&self) -> &str {
        if let Self::Known(_, caller) = self { caller.name() } else { "" }
    }

    /// A ServiceAccount's own namespace.
    pub fn home(&self) -> Option<&str> {
        Some(self.name().strip_prefix("system:serviceaccount:")?.split_once(':')?.0)
    }

    /// Those of `handlers` that it may see, and a note if there may be more. Those in `near` or in its own namespace are asked about first.
    pub async fn visible(
        &self,
        mut handlers: Vec<String>,
        near: Option<&str>,
    ) -> Result<(Vec<String>, Option<String>), Rejection> {
        if self.may_get("", "", "").await? {
            return Ok((handlers, None));
        }
        let namespace_of = |handler: &str| handler.split_once('/').unwrap_or_default().0.to_owned();
        handlers.sort_by_cached_key(|handler| ![near, self.home()].contains(&Some(&namespace_of(handler))));
        let (mut visible, mut reviews) = (Vec::new(), 0);
        for siblings in handlers.chunk_by(|a, b| namespace_of(a) == namespace_of(b)) {
            if reviews >= MAX_REVIEWS {
                return Ok((
                    visible,
                    Some(
                        "not every Handler was looked at, as each takes a review. Name a namespace or a handler".into(),
                    ),
                ));
            }
            let namespace = namespace_of(&siblings[0]);
            let sees_all = siblings.len() > 1 && self.may_get(&namespace, "", "").await?;
            reviews += if sees_all { 1 } else { siblings.len() };
            for handler in siblings {
                if sees_all || self.may_get(&namespace, handler.split_once('/').unwrap_or_default().1, "").await? {
                    visible.push(handler.clone());
                }
            }
        }
        Ok((visible, None))
    }
}
