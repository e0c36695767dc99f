//! `trimtab why`.

mod text;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use futures::future::join_all;
use serde_json::{Value, json};
use trimtab_core::text::clip;

use super::inspect::Output;
use super::stdout::print;
use super::values::label;
use crate::console::client::{Client, trusting_anyone};
use crate::console::{desk, rank};
use trimtab_net::client::HttpError;
use trimtab_net::{server, tls};

#[derive(clap::Args)]
pub struct Why {
    /// A primary, a child or anything that a run reads, such as myapp/web or deployments.apps/web
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// The name, if it is not given after a slash
    #[arg(hide = true)]
    name: Option<String>,
    /// The object's namespace [default: any]
    #[arg(short, long, value_name = "NAME", value_parser = label)]
    namespace: Option<String>,
    /// Ask this handler alone: NAMESPACE/NAME, or under run and dev its module's name
    #[arg(long, value_name = "NAME")]
    handler: Option<String>,
    #[arg(short, long, default_value = "text")]
    output: Output,
    /// Write the recording of its last recorded run to this file, for `trimtab replay`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// The number of the run to show or to save [default: the last]
    #[arg(long, value_name = "N")]
    run: Option<u64>,
    /// A host's console [default: each `trimtab run` and `trimtab dev` of yours on this machine]
    #[arg(long, value_name = "URL", env = "TRIMTAB_SERVER", help_heading = "Server")]
    server: Option<String>,
    /// A Kubernetes token that may get the Handler, such as `kubectl create token` prints
    #[arg(long, env = "TRIMTAB_TOKEN", hide_env_values = true, help_heading = "Server")]
    token: Option<String>,
    /// PEM certificates that the server is trusted by [default: the system's]
    #[arg(long, value_name = "FILE", help_heading = "Server")]
    certificate_authority: Option<PathBuf>,
    /// Take any certificate, as is safe through `kubectl port-forward`
    #[arg(long, conflicts_with = "certificate_authority", help_heading = "Server")]
    insecure_skip_tls_verify: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotFound(String);

async fn get(client: &Client, route: &str, query: &[(&str, Option<&str>)]) -> Result<Bytes> {
    let pairs = query.iter().filter_map(|(name, value)| Some((name, (*value)?)));
    let path =
        format!("/api/v1/{route}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish());
    let response = client.get(&path).await.map_err(|error| {
        let is_untrusted =
            matches!(error.downcast_ref(), Some(HttpError::UnknownIssuer(_) | HttpError::BadCertificate(_)));
        let hint = if is_untrusted {
            ". Pass --certificate-authority or, through a port-forward, --insecure-skip-tls-verify"
        } else {
            ""
        };
        anyhow!("cannot ask {}: {error:#}{hint}", client.address())
    })?;
    if !response.status().is_success() {
        let said = String::from_utf8_lossy(response.body());
        let lacks_token = response.status() == http::StatusCode::UNAUTHORIZED && client.is_secure();
        let remedy = if lacks_token { ". Pass a Kubernetes token with --token or TRIMTAB_TOKEN" } else { "" };
        if response.status() == http::StatusCode::NOT_FOUND && said.trim() != "not found" {
            return Err(NotFound(clip(said.trim(), 1000).into()).into());
        }
        bail!("{} answered {}: {}{remedy}", client.address(), response.status(), clip(said.trim(), 1000));
    }
    Ok(response.into_body())
}

impl Why {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let (kind, namespace, name) = self.subject()?;
        let clients = self.clients(cache_dir)?;
        let query = [
            ("kind", Some(kind)),
            ("name", Some(name)),
            ("namespace", namespace),
            ("handler", self.handler.as_deref()),
        ];
        let (mut findings, mut unreachable, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        for (source, answer) in
            join_all(clients.iter().map(|client| get(client, "why", &query))).await.into_iter().enumerate()
        {
            let parse = |body: Bytes| {
                serde_json::from_slice::<Value>(&body).ok().filter(|answer| answer["findings"].is_array())
            };
            match answer.and_then(|body| {
                parse(body).with_context(|| format!("{} is no trimtab console", clients[source].address()))
            }) {
                Ok(answer) => {
                    for mut finding in text::items(&answer["findings"]).iter().filter(|it| it.is_object()).cloned() {
                        finding["server"] = clients[source].address().into();
                        findings.push(finding);
                    }
                    unreachable.extend(text::items(&answer["unreachable"]).iter().cloned());
                }
                Err(error) => failures.push(error),
            }
        }
        if failures.len() == clients.len() {
            return Err(failures.remove(0));
        }
        // Of several hosts, only one need have the handler or the kind.
        failures.retain(|error| !error.is::<NotFound>());
        unreachable.extend(failures.iter().map(|error| format!("{error:#}").into()));
        unreachable
            .iter()
            .filter_map(Value::as_str)
            .for_each(|why| tracing::warn!("the answer may be incomplete: {why}"));
        let left_out = rank(&mut findings);
        if let Some(path) = &self.save {
            return self.save_to(path, &findings, &clients).await;
        }
        let asked = format!("{kind}/{name}");
        if let Some(run) = self.run.filter(|run| !findings.iter().any(|finding| text::run_in(finding, *run).is_some()))
        {
            bail!("the host remembers no run {run} of {asked}. Without --run, `-o json` lists those that it does");
        }
        print(&match self.output {
            Output::Json => {
                format!("{:#}\n", json!({"findings": findings, "leftOut": left_out, "unreachable": unreachable}))
            }
            Output::Text => text::explain(&asked, &findings, self.run, self.server.is_some()),
        })
    }

    /// The kind, the namespace and the name. An object may be written as this command prints it.
    fn subject(&self) -> Result<(&str, Option<&str>, &str)> {
        let parts: Vec<&str> =
            self.object.split(['/', ' ']).chain(self.name.iter().flat_map(|it| it.split('/'))).collect();
        match parts[..] {
            _ if parts.contains(&"") => {}
            [kind, name] => return Ok((kind, self.namespace.as_deref(), name)),
            [kind, namespace, name] if self.namespace.as_ref().is_none_or(|given| given == namespace) => {
                return Ok((kind, Some(namespace), name));
            }
            _ => {}
        }
        bail!(
            "{:?} does not name an object. Write it as KIND/NAME, such as myapp/web, with -n for its namespace",
            parts.join("/")
        )
    }

    fn clients(&self, cache_dir: &Path) -> Result<Vec<Client>> {
        let trust = || match &self.certificate_authority {
            _ if self.insecure_skip_tls_verify => Ok(trusting_anyone()),
            Some(path) => server::read_roots("--certificate-authority", path).map(tls::client),
            None => Ok(tls::client(tls::system_roots())),
        };
        let urls = desk::running(cache_dir);
        if let Some(url) = &self.server {
            let (url, token) = desk::split(url);
            let local = urls
                .iter()
                .map(|address| desk::split(address))
                .find(|(own, _)| *own == url.replace("localhost", "127.0.0.1"));
            let token = token.or(local.and_then(|(_, token)| token)).map(String::from).or(self.token.clone());
            return Ok(vec![Client::new(url, trust, token)?]);
        }
        if urls.is_empty() {
            bail!(
                "found no `trimtab dev` or `trimtab run` on this machine. Start one, or pass --server for a host in a cluster"
            );
        }
        urls.iter()
            .map(|address| desk::split(address))
            .map(|(url, token)| Client::new(url, trust, token.map(Into::into)))
            .collect()
    }

    async fn save_to(&self, path: &Path, findings: &[Value], clients: &[Client]) -> Result<()> {
        let objects: BTreeSet<String> =
            findings.iter().filter(|it| !it["object"].is_null()).map(|it| text::named(&it["object"])).collect();
        if objects.len() > 1 && self.run.is_none() {
            bail!("that names {}. Say which with -n, or the run with --run", Vec::from_iter(objects).join(" and "));
        }
        let recorded =
            findings.iter().flat_map(|finding| text::items(&finding["recordings"]).iter().map(move |it| (finding, it)));
        let Some((finding, recording)) =
            recorded.into_iter().find(|(_, it)| self.run.is_none_or(|run| it["run"] == run))
        else {
            bail!(
                "the host has no recording of {}. Set the Handler's spec.record, or pass --record to run or dev, and let it run again",
                self.run.map_or_else(|| self.object.clone(), |run| format!("run {run}"))
            );
        };
        let client =
            clients.iter().find(|client| finding["server"] == client.address()).context("no host gave that")?;
        let run = recording["run"].to_string();
        let file = get(
            client,
            "recording",
            &[("handler", finding["handler"].as_str()), ("run", Some(&run)), ("began", recording["began"].as_str())],
        )
        .await?;
        write_privately(path, &file).with_context(|| format!("cannot write {}", path.display()))?;
        let ended = if recording["failed"] == true { "failed" } else { "succeeded" };
        print(&format!("Saved run {run}, which {ended}, to {}. `trimtab replay` repeats it.\n", path.display()))
    }
}

/// A recording holds whole objects, so it is never in a file that others may read or have open.
fn write_privately(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return std::fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    Ok(file.persist(path).map(drop)?)
}
