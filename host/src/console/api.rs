//! The routes under `/api/v1`.

use std::sync::atomic::Ordering;

use http::request::Parts;
use http::{HeaderValue, StatusCode, header};
use serde_json::{Value, json};
use trimtab_core::access::Rule;
use trimtab_core::text::{clip, is_dns_label};

use super::Console;
use super::access::Viewer;
use trimtab_cluster::callers::Rejection;
use trimtab_engine::report::Question;
use trimtab_net::server::{self, Response, parameter};

const MAX_FINDINGS: usize = 50;
const HANDLERS_IN_A_TURN: usize = 32;
const STARTING: &str = "this host is starting, and may not know of every Handler yet";

fn required(head: &Parts, name: &str) -> Result<String, Rejection> {
    let value = parameter(&head.uri, name).filter(|value| value.len() <= 512 && !value.contains(char::is_control));
    value.ok_or_else(|| {
        (StatusCode::BAD_REQUEST, format!("the query needs a `{name}`, of at most 512 printable characters"))
    })
}

fn namespace(head: &Parts) -> Result<Option<String>, Rejection> {
    match parameter(&head.uri, "namespace") {
        Some(bad) if !is_dns_label(&bad) => {
            Err((StatusCode::BAD_REQUEST, format!("{:?} is not a namespace", clip(&bad, 80))))
        }
        namespace => Ok(namespace),
    }
}

fn json_response(body: &Value) -> Response {
    server::respond(StatusCode::OK, "application/json", body.to_string())
}

/// Puts what matters most first. Handlers that only might have run the object are left out if another does.
/// Returns how many more there are than it has kept, which the last one also says.
pub fn rank(findings: &mut Vec<Value>) -> u64 {
    let counts = findings.iter_mut().filter_map(|finding| finding.as_object_mut()?.remove("leftOut")?.as_u64());
    let left_out: u64 = counts.fold(0, u64::saturating_add);
    let weight = |finding: &Value| match (finding["role"].as_str(), finding["idle"]["reason"].as_str()) {
        (Some("primary"), Some("OutOfScope")) => 5,
        (Some("primary"), Some("NotFound")) if finding["runs"][0].is_null() => 4,
        (Some("primary"), _) => 0,
        (Some("child"), _) => 1,
        (Some("written"), _) => 2,
        (Some("read"), _) => 3,
        _ => 5,
    };
    findings.sort_by_key(weight);
    let best = findings.first().map_or(0, weight);
    findings.retain(|finding| best >= 3 || weight(finding) <= 3);
    let left_out = left_out.saturating_add(findings.len().saturating_sub(MAX_FINDINGS) as u64);
    findings.truncate(MAX_FINDINGS);
    findings.last_mut().filter(|_| left_out > 0).into_iter().for_each(|last| last["leftOut"] = left_out.into());
    left_out
}

impl Console {
    pub(super) async fn api(&self, head: &Parts) -> Result<Response, Rejection> {
        let route = head
            .uri
            .path()
            .strip_prefix("/api/v1/")
            .filter(|it| ["handlers", "handler", "why", "recording"].contains(it));
        let route = route.ok_or((StatusCode::NOT_FOUND, "not found".to_owned()))?;
        let viewer = self.guard.viewer(head).await?;
        let was_starting = self.is_starting();
        let answer = match route {
            "handlers" => self.handlers(head, &viewer).await,
            "why" => self.why(head, &viewer).await,
            _ => self.about_one(head, &viewer, route == "recording").await,
        };
        // Its handlers are being removed, so what it has found is not the whole truth.
        if self.engine.is_stopping() {
            return Err((StatusCode::SERVICE_UNAVAILABLE, "this host is stopping. Ask again when another runs".into()));
        }
        answer.map_err(|rejection| match rejection {
            (StatusCode::NOT_FOUND, _) if was_starting => (StatusCode::SERVICE_UNAVAILABLE, STARTING.into()),
            rejection => rejection,
        })
    }

    fn is_starting(&self) -> bool {
        self.ready.as_ref().is_some_and(|ready| !ready.load(Ordering::Relaxed))
    }

    async fn handlers(&self, head: &Parts, viewer: &Viewer<'_>) -> Result<Response, Rejection> {
        let mut namespace = namespace(head)?;
        if namespace.is_none() && !viewer.may_get("", "", "").await? {
            let why = format!("{} may not get Handlers in all namespaces. Name one", viewer.name());
            namespace = Some(viewer.home().ok_or((StatusCode::FORBIDDEN, why))?.into());
        }
        let starting = self.is_starting().then(|| STARTING.into());
        let listed = self.engine.handler_names().into_iter();
        let names = listed
            .filter(|(_, tenant)| namespace.as_deref().is_none_or(|asked| **tenant == *asked))
            .map(|(name, _)| name);
        let (names, cut) = viewer.visible(names.collect(), namespace.as_deref()).await?;
        let (mut handlers, mut unreachable) = self.gather(head, &names, None).await;
        unreachable.extend(cut.into_iter().chain(starting));
        handlers.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
        let sees_all = viewer.may_get(namespace.as_deref().unwrap_or_default(), "", "").await?;
        Ok(json_response(&json!({
            "handlers": handlers, "namespace": namespace, "unreachable": unreachable,
            "viewer": Some(viewer.name()).filter(|name| !name.is_empty()),
            "missingRule": (!sees_all).then(|| Rule::new("trimtab.dev", "handlers", &["get"]).to_string()),
        })))
    }

    async fn why(&self, head: &Parts, viewer: &Viewer<'_>) -> Result<Response, Rejection> {
        let question =
            Question { kind: required(head, "kind")?, name: required(head, "name")?, namespace: namespace(head)? };
        let only = parameter(&head.uri, "handler");
        if let Some(only) = &only {
            self.require_handler(only, viewer).await?;
        }
        let (mut findings, mut unreachable) = self.find(head, viewer, only.as_deref(), &question).await?;
        if findings.is_empty() {
            match self.kinds.find(self.engine.api(), &question.kind).await {
                Ok(Some(resource)) if resource.answers_to(&question.kind) => {}
                // A short name.
                Ok(Some(resource)) => {
                    let question = Question { kind: resource.qualified(), ..question };
                    (findings, unreachable) = self.find(head, viewer, only.as_deref(), &question).await?;
                }
                Ok(None) => {
                    let kind = clip(&question.kind, 80);
                    let why =
                        format!("the cluster has no kind {kind:?}. `kubectl api-resources` lists those that it has");
                    return Err((StatusCode::NOT_FOUND, why));
                }
                Err(error) => unreachable.push(format!("cannot tell whether the cluster has that kind: {error}")),
            }
        }
        let left_out = rank(&mut findings);
        Ok(json_response(&json!({"findings": findings, "leftOut": left_out, "unreachable": unreachable})))
    }

    async fn require_handler(&self, name: &str, viewer: &Viewer<'_>) -> Result<(), Rejection> {
        let is_named_in_full = name.contains('/') || matches!(viewer, Viewer::AtDesk);
        if !is_named_in_full {
            return Err((StatusCode::BAD_REQUEST, "name the handler as NAMESPACE/NAME".into()));
        }
        viewer.require(name, "").await?;
        let is_known = self.engine.handler_names().iter().any(|(known, _)| known == name);
        is_known
            .then_some(())
            .ok_or_else(|| (StatusCode::NOT_FOUND, format!("this host has no handler {}", clip(name, 400))))
    }

    async fn find(
        &self,
        head: &Parts,
        viewer: &Viewer<'_>,
        only: Option<&str>,
        question: &Question,
    ) -> Result<(Vec<Value>, Vec<String>), Rejection> {
        let (mut names, starting) = (Vec::new(), self.is_starting().then(|| STARTING.into()));
        for (at, (name, _)) in self.engine.handler_names().into_iter().enumerate() {
            if only.is_none_or(|only| only == name) && self.engine.is_concerned(&name, question) {
                names.push(name);
            }
            if at % HANDLERS_IN_A_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        let (names, cut) = viewer.visible(names, question.namespace.as_deref()).await?;
        let (findings, mut unreachable) = self.gather(head, &names, Some(question)).await;
        unreachable.extend(cut.into_iter().chain(starting));
        Ok((findings, unreachable))
    }

    /// Asks the other replicas the same, and answers for each of `names` that none of them does: with findings, or
    /// with no question with reports. Also returns a line for each replica that did not answer.
    async fn gather(&self, head: &Parts, names: &[String], question: Option<&Question>) -> (Vec<Value>, Vec<String>) {
        let (list, handler_field) = if question.is_some() { ("findings", "handler") } else { ("handlers", "name") };
        let (mut items, mut unreachable, mut answered) = (Vec::new(), Vec::new(), Vec::new());
        let peers = self.peers.as_ref();
        if let Some(peers) = peers.filter(|_| !super::peers::is_passed_on(head)) {
            for (peer, answer) in peers.ask_all(head).await {
                match answer {
                    Ok(mut answer) => {
                        let theirs =
                            answer.get_mut(list).and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
                        items.extend(theirs.into_iter().filter(|item| {
                            item[handler_field].as_str().is_some_and(|it| peers.holder(it).as_ref() == Some(&peer))
                        }));
                        answered.push(peer);
                    }
                    Err(why) => unreachable.push(why),
                }
            }
        }
        let _turn = self.turns.acquire().await;
        for (at, name) in names.iter().enumerate() {
            let holder = peers.and_then(|peers| peers.holder(name));
            if holder.is_none_or(|holder| !answered.contains(&holder) && !super::peers::is_passed_on(head)) {
                match question {
                    Some(question) => items.extend(self.engine.why(name, question).await),
                    None => items.extend(self.engine.report(name, None)),
                }
            }
            if at % HANDLERS_IN_A_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        (items, unreachable)
    }

    async fn about_one(&self, head: &Parts, viewer: &Viewer<'_>, is_recording: bool) -> Result<Response, Rejection> {
        let name = required(head, if is_recording { "handler" } else { "name" })?;
        viewer.require(&name, if is_recording { "recordings" } else { "" }).await?;
        if let Some(peers) = self.peers.as_ref().filter(|_| !super::peers::is_passed_on(head))
            && let Some(holder) = peers.holder(&name)
        {
            return peers.pass_on(&holder, head).await.map_err(|why| (StatusCode::BAD_GATEWAY, why));
        }
        if !is_recording {
            let _turn = self.turns.acquire().await;
            let report = self
                .engine
                .report(&name, Some(&parameter(&head.uri, "filter").unwrap_or_default()))
                .ok_or((StatusCode::NOT_FOUND, format!("this host has no handler {name}")))?;
            return Ok(json_response(&report));
        }
        let run = required(head, "run")?
            .parse()
            .map_err(|_| (StatusCode::BAD_REQUEST, "`run` must be a number".to_owned()))?;
        let gone = format!(
            "handler {name} has no recording of run {run}: it was not recorded, newer ones have taken its place, or the host has restarted"
        );
        let mut response = server::respond(
            StatusCode::OK,
            "application/gzip",
            self.engine
                .recording(&name, run, parameter(&head.uri, "began").as_deref())
                .ok_or((StatusCode::NOT_FOUND, gone))?,
        );
        response.headers_mut().insert(header::CONTENT_DISPOSITION, HeaderValue::from_static("attachment"));
        Ok(response)
    }
}
