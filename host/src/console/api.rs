//! The routes under `/api/v1`.

use http::request::Parts;
use http::{HeaderValue, StatusCode, header};
use serde_json::{Value, json};
use trimtab_core::text::{clip, is_dns_label};

use super::Console;
use super::access::Viewer;
use trimtab_cluster::callers::Rejection;
use trimtab_engine::report::Question;
use trimtab_net::server::{self, Response, parameter};

const MAX_FINDINGS: usize = 50;
const HANDLERS_IN_A_TURN: usize = 32;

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
pub fn rank(findings: &mut Vec<Value>) {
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
    findings.truncate(MAX_FINDINGS);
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
        match route {
            "handlers" => self.handlers(head, &viewer).await,
            "why" => self.why(head, &viewer).await,
            _ => self.about_one(head, &viewer, route == "recording").await,
        }
    }

    async fn handlers(&self, head: &Parts, viewer: &Viewer<'_>) -> Result<Response, Rejection> {
        let mut namespace = namespace(head)?;
        if namespace.is_none() && !viewer.may_get("", "", "").await? {
            let why = format!("{} may not get Handlers in all namespaces. Name one", viewer.name());
            namespace = Some(viewer.home().ok_or((StatusCode::FORBIDDEN, why))?.into());
        }
        let listed = self.engine.handler_names().into_iter();
        let names = listed
            .filter(|(_, tenant)| namespace.as_deref().is_none_or(|asked| **tenant == *asked))
            .map(|(name, _)| name);
        let (names, cut) = viewer.visible(names.collect(), namespace.as_deref()).await?;
        let (mut handlers, mut unreachable) = self.gather(head, &names, None).await;
        unreachable.extend(cut);
        handlers.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
        Ok(json_response(&json!({"handlers": handlers, "namespace": namespace, "unreachable": unreachable})))
    }

    async fn why(&self, head: &Parts, viewer: &Viewer<'_>) -> Result<Response, Rejection> {
        let question =
            Question { kind: required(head, "kind")?, name: required(head, "name")?, namespace: namespace(head)? };
        let (only, mut names) = (parameter(&head.uri, "handler"), Vec::new());
        for (at, (name, _)) in self.engine.handler_names().into_iter().enumerate() {
            if only.as_ref().is_none_or(|only| *only == name) && self.engine.is_concerned(&name, &question) {
                names.push(name);
            }
            if at % HANDLERS_IN_A_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
        let (names, cut) = viewer.visible(names, question.namespace.as_deref()).await?;
        let (mut findings, mut unreachable) = self.gather(head, &names, Some(&question)).await;
        unreachable.extend(cut);
        rank(&mut findings);
        Ok(json_response(&json!({"findings": findings, "unreachable": unreachable})))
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
                    None => items.extend(self.engine.report(name, false)),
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
                .report(&name, true)
                .ok_or((StatusCode::NOT_FOUND, format!("this host has no handler {name}")))?;
            return Ok(json_response(&report));
        }
        let run = required(head, "run")?
            .parse()
            .map_err(|_| (StatusCode::BAD_REQUEST, "`run` must be a number".to_owned()))?;
        let gone = format!(
            "handler {name} has no recording of run {run}: it was not recorded, or newer ones have taken its place"
        );
        let mut response = server::respond(
            StatusCode::OK,
            "application/gzip",
            self.engine.recording(&name, run).ok_or((StatusCode::NOT_FOUND, gone))?,
        );
        response.headers_mut().insert(header::CONTENT_DISPOSITION, HeaderValue::from_static("attachment"));
        Ok(response)
    }
}
