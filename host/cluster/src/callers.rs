//! Asks the API server who has sent a bearer token to the host, and what they may do.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use trimtab_core::Rate;
use trimtab_core::access::{Request, Verb};

use super::{Api, builtin};

/// How long a revoked token or right may go on working.
const REMEMBERED: Duration = Duration::from_secs(30);
const MAX_REMEMBERED: usize = 8192;
/// Reviews a second, so that a stranger cannot make the host flood the API server.
const RATE: u32 = 200;

/// A status code, and what to tell the caller.
pub type Rejection = (StatusCode, String);

pub struct Callers {
    api: Api,
    /// The status of each review that said yes, by a hash of its spec.
    verdicts: Mutex<HashMap<[u8; 32], (Instant, Value)>>,
    /// Apart, so that made-up tokens do not starve those who are known.
    rates: [Mutex<Rate>; 2],
}

/// A `UserInfo`.
pub struct Caller(Value);

impl Caller {
    pub fn name(&self) -> &str {
        self.0["username"].as_str().unwrap_or_default()
    }
}

impl Callers {
    pub fn new(api: &Api) -> Self {
        Self {
            api: api.acting_as(None, Vec::new()).fenced(None).urgent(true),
            verdicts: Mutex::default(),
            rates: [(); 2].map(|()| Mutex::new(Rate::new(RATE, RATE))),
        }
    }

    pub async fn authenticate(&self, token: Option<&str>) -> Result<Caller, Rejection> {
        // Each client words the remedy for its own users.
        let unknown = |why: &str| (StatusCode::UNAUTHORIZED, why.to_owned());
        let token = token
            .filter(|token| !token.is_empty())
            .ok_or_else(|| unknown("the request has no Kubernetes token as `Authorization: Bearer`"))?;
        let review = ("authentication.k8s.io/v1", "TokenReview", "authenticated");
        let status = self.review(review, &self.rates[0], json!({"token": token})).await?;
        status
            .map(|status| Caller(status["user"].clone()))
            .ok_or_else(|| unknown("the cluster does not accept that token"))
    }

    /// `access` holds `resourceAttributes` or `nonResourceAttributes`.
    pub async fn may(&self, Caller(user): &Caller, mut access: Value) -> Result<bool, Rejection> {
        let who =
            json!({"user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"]});
        json_patch::merge(&mut access, &who);
        Ok(self
            .review(("authorization.k8s.io/v1", "SubjectAccessReview", "allowed"), &self.rates[1], access)
            .await?
            .is_some())
    }

    async fn review(
        &self,
        (api_version, kind, verdict): (&'static str, &'static str, &str),
        rate: &Mutex<Rate>,
        spec: Value,
    ) -> Result<Option<Value>, Rejection> {
        let (id, now) = (Sha256::digest(spec.to_string()).into(), Instant::now());
        if let Some((_, status)) = self.verdicts.lock().get::<[u8; 32]>(&id).filter(|(until, _)| now < *until) {
            return Ok(Some(status.clone()));
        }
        let wait = rate.lock().reserve(Duration::from_secs(2), now);
        tokio::time::sleep(wait.ok_or((StatusCode::TOO_MANY_REQUESTS, "too many tokens to check; try again".into()))?)
            .await;
        let request = Request::collection(Verb::Create, builtin::known(api_version, kind), None);
        let reply = self.api.send(&request.body(json!({"apiVersion": api_version, "kind": kind, "spec": spec}))).await;
        let reply = reply.map_err(|failure| {
            let why = failure.error.granted_by("trimtab install");
            (StatusCode::SERVICE_UNAVAILABLE, format!("the host cannot check the token: {why}"))
        })?;
        let status = serde_json::from_str::<Value>(&reply.body).unwrap_or_default()["status"].clone();
        if status[verdict] != true {
            return Ok(None);
        }
        let mut verdicts = self.verdicts.lock();
        verdicts.retain(|_, (until, _)| now < *until);
        if verdicts.len() < MAX_REMEMBERED {
            verdicts.insert(id, (now + REMEMBERED, status.clone()));
        }
        Ok(Some(status))
    }
}
