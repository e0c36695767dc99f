//! Requests about one repository: logging in, following redirects, and telling failures apart.
//!
//! Invariant: a token serves one session, and is sent to the registry alone. So no tenant gains from another's login.

use std::collections::HashMap;
use std::time::Duration;

use base64::Engine;
use bytes::Bytes;
use docker_credential::DockerCredential;
use http::header::{
    ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, LINK, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE,
};
use http::{Method, Request};
use serde_json::Value;
use trimtab_core::text::{clip, one_line};
use trimtab_core::{Error, Result};

use trimtab_net::client::HttpClient;
use url::Url;

use super::transport::Reply;
use super::{Caller, Credentials, Image, Registries};
use crate::reason::{MODULE_NOT_FOUND, REGISTRY_RATE_LIMITED, REGISTRY_UNAUTHORIZED, REGISTRY_UNAVAILABLE};

const MAX_REDIRECTS: usize = 5;
const MAX_TOKEN_BYTES: usize = 64 << 10;
const MAX_ERROR_BYTES: usize = 16 << 10;

pub struct Session<'a> {
    pub(super) registries: &'a Registries,
    pub(super) image: Image,
    client: HttpClient,
    credentials: Credentials,
    /// What a token must allow.
    pub(super) actions: &'static str,
    authorization: Option<String>,
    /// How long the registry asked to be left alone, when it last refused.
    pub retry_after: Option<Duration>,
}

/// `media_type` is that of the body or, for a GET, those that are accepted.
pub(super) struct Call<'a> {
    pub method: Method,
    pub url: String,
    pub media_type: &'a str,
    pub body: Bytes,
}

impl<'a> Call<'a> {
    pub fn get(url: String, media_type: &'a str) -> Self {
        Self { method: Method::GET, url, media_type, body: Bytes::new() }
    }
}

pub(super) fn garbled(what: &str) -> Error {
    Error::new(REGISTRY_UNAVAILABLE, format!("the registry sent {what}. Check that it is an OCI registry"))
}

impl<'a> Session<'a> {
    pub(super) fn new(registries: &'a Registries, image: Image, credentials: Credentials) -> Self {
        Self {
            registries,
            client: registries.client(),
            image,
            credentials,
            actions: "pull",
            authorization: None,
            retry_after: None,
        }
    }

    pub(super) fn url(&self, path: &str) -> String {
        let authority = self.image.authority();
        let scheme = if self.registries.is_plain(authority) { "http" } else { "https" };
        format!("{scheme}://{authority}/v2/{}/{path}", self.image.repository())
    }

    fn is_registry(&self, url: &str) -> bool {
        have_one_origin(url, &self.url(""))
    }

    /// Gives the last reply, whatever its status.
    pub(super) async fn send(&mut self, mut call: Call<'_>) -> Result<Reply> {
        let (mut redirects, mut logged_in) = (0, false);
        loop {
            let is_registry = self.is_registry(&call.url);
            let reply = self.once(&call, self.authorization.as_deref().filter(|_| is_registry)).await?;
            match reply.status() {
                401 if is_registry && !logged_in => {
                    logged_in = true;
                    self.authorization = self.log_in(&reply.list(WWW_AUTHENTICATE)).await?;
                    if self.authorization.is_none() {
                        return Ok(reply);
                    }
                }
                301..=303 | 307 | 308 if redirects == MAX_REDIRECTS => return Err(garbled("too many redirects")),
                301..=303 | 307 | 308 => (call.url, redirects) = (location(&call.url, &reply)?, redirects + 1),
                _ => return Ok(reply),
            }
        }
    }

    /// Gives a reply that is a success.
    pub(super) async fn demand(&mut self, call: Call<'_>) -> Result<Reply> {
        let reply = self.send(call).await?;
        self.success(reply).await
    }

    async fn once(&self, call: &Call<'_>, authorization: Option<&str>) -> Result<Reply> {
        let mut request = Request::builder().method(&call.method).uri(&call.url);
        request = match call.method {
            Method::GET | Method::HEAD => request.header(ACCEPT, call.media_type),
            _ => request.header(CONTENT_TYPE, call.media_type).header(CONTENT_LENGTH, call.body.len()),
        };
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let request = request.body(call.body.clone()).map_err(|_| garbled("a URL or a token that is not valid"))?;
        self.registries.exchange(&self.client, request).await
    }

    /// The `Authorization` that answers a challenge, if we have one.
    async fn log_in(&mut self, challenge: &str) -> Result<Option<String>> {
        let credential = self.credentials.find(&self.image).await?;
        let basic = match &credential {
            Some(DockerCredential::UsernamePassword(user, password)) => Some(format!(
                "Basic {}",
                base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"))
            )),
            _ => None,
        };
        let Some(mut parameters) = bearer_parameters(challenge)? else { return Ok(basic) };
        let realm = parameters.remove("realm").ok_or_else(|| garbled("a challenge with no realm"))?;
        let scope = format!("repository:{}:{}", self.image.repository(), self.actions);
        let mut pairs = vec![("scope", scope.as_str())];
        pairs.extend(parameters.get("service").map(|service| ("service", service.as_str())));
        let call = match &credential {
            Some(DockerCredential::IdentityToken(token)) => {
                pairs.extend([("grant_type", "refresh_token"), ("client_id", "trimtab"), ("refresh_token", token)]);
                let media_type = "application/x-www-form-urlencoded";
                let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish().into();
                Call { method: Method::POST, url: realm, media_type, body }
            }
            _ => Call::get(with_query(&realm, &pairs)?, "application/json"),
        };
        let reply = self.ask_for_token(call, basic.as_deref()).await?;
        let grant = self.success(reply).await?.read("a token", MAX_TOKEN_BYTES).await?;
        let grant: Value = serde_json::from_slice(&grant).unwrap_or_default();
        let token =
            ["token", "access_token"].iter().find_map(|key| grant[key].as_str().filter(|text| !text.is_empty()));
        Ok(Some(format!("Bearer {}", token.ok_or_else(|| garbled("no token"))?)))
    }

    /// Follows redirects. The login goes only to the service that the registry named.
    async fn ask_for_token(&self, mut call: Call<'_>, basic: Option<&str>) -> Result<Reply> {
        let realm = call.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let is_realm = have_one_origin(&call.url, &realm);
            if !is_realm && !call.body.is_empty() {
                return Err(garbled("a redirect that would pass the identity token to another host"));
            }
            let reply = self.once(&call, basic.filter(|_| is_realm)).await?;
            if !matches!(reply.status(), 301..=303 | 307 | 308) {
                return Ok(reply);
            }
            call.url = location(&call.url, &reply)?;
        }
        Err(garbled("too many redirects"))
    }

    pub(super) async fn success(&mut self, reply: Reply) -> Result<Reply> {
        let status = reply.response.status();
        if status.is_success() {
            return Ok(reply);
        }
        self.retry_after = reply.header(RETRY_AFTER).and_then(|value| retry_after(value, jiff::Timestamp::now()));
        let (reason, remedy) = match (status.as_u16(), &self.registries.caller) {
            (401 | 403, _) => (REGISTRY_UNAUTHORIZED, self.credentials.remedy(&self.image)),
            (404, _) => (MODULE_NOT_FOUND, "Check the repository, and the tag or digest".into()),
            (429, Caller::User) => (REGISTRY_RATE_LIMITED, "Try again later".into()),
            (429, Caller::Host { .. }) => (REGISTRY_RATE_LIMITED, "The host waits as long as it asks".into()),
            _ => (REGISTRY_UNAVAILABLE, "Check the registry".into()),
        };
        let endpoint = reply.endpoint.clone();
        // Only what is in the registry protocol's form is repeated, so that no other service can be read this way.
        let body = reply.read("an error", MAX_ERROR_BYTES).await.unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let words = body["errors"][0]["message"].as_str().map(|words| format!(" ({})", one_line(&clip(words, 200))));
        Err(Error::new(reason, format!("{endpoint} answered {status}{}. {remedy}", words.unwrap_or_default())))
    }
}

fn have_one_origin(a: &str, b: &str) -> bool {
    let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
    origin(a) == origin(b)
}

/// The next page of the reply to `url`.
pub(super) fn next_page(url: &str, reply: &Reply) -> Option<String> {
    let links = reply.list(LINK);
    let (target, _) =
        links.split('<').filter_map(|link| link.split_once('>')).find(|(_, rest)| rest.contains("next"))?;
    Some(Url::parse(url).ok()?.join(target).ok()?.into())
}

pub(super) fn with_query(url: &str, pairs: &[(&str, &str)]) -> Result<String> {
    let mut url = Url::parse(url).map_err(|_| garbled("a URL that is not valid"))?;
    url.query_pairs_mut().extend_pairs(pairs);
    Ok(url.into())
}

/// Where the reply to `url` points.
pub(super) fn location(url: &str, reply: &Reply) -> Result<String> {
    let target = reply.header(LOCATION).ok_or_else(|| garbled("no Location"))?;
    Url::parse(url)
        .and_then(|url| url.join(target))
        .map(Into::into)
        .map_err(|_| garbled("a Location that is not valid"))
}

/// The parameters of a `Bearer` challenge, by their names in lower case.
fn bearer_parameters(header: &str) -> Result<Option<HashMap<String, String>>> {
    let challenges = if header.is_empty() { Ok(Vec::new()) } else { http_auth::parse_challenges(header) };
    let challenges = challenges.map_err(|_| garbled("a WWW-Authenticate header that is not valid"))?;
    let bearer = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    Ok(bearer
        .map(|it| it.params.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.to_unescaped())).collect()))
}

/// Seconds, or a date.
fn retry_after(value: &str, now: jiff::Timestamp) -> Option<Duration> {
    let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok();
    value.parse().ok().map(Duration::from_secs).or_else(|| until()?.duration_since(now).try_into().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_quote_its_values_or_not() {
        let found = bearer_parameters(r#"bearer scope="repository:a:pull,push", Realm="https://a/t?x=1",service=a"#)
            .unwrap()
            .unwrap();
        assert_eq!((&*found["realm"], &*found["service"]), ("https://a/t?x=1", "a"));
        assert!(bearer_parameters(r#"Basic realm="a""#).unwrap().is_none());
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait = |value| retry_after(value, "2026-01-01T00:00:00Z".parse().unwrap()).map(|wait| wait.as_secs());
        assert_eq!([wait("120"), wait("Thu, 01 Jan 2026 00:10:00 GMT")], [Some(120), Some(600)]);
        assert_eq!([wait("-1"), wait("soon"), wait("Wed, 31 Dec 2025 00:00:00 GMT")], [None; 3]);
    }
}
