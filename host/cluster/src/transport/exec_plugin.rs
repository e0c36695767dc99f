//! Runs a kubeconfig's credential plugin. kube's runner does not tell when a certificate expires.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

/// Long enough for a login in a browser.
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<String>,
}

pub(super) async fn run(plugin: &ExecConfig) -> Result<Status> {
    let program = plugin.command.as_deref().context("the exec plugin has no command")?;
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let spec = json!({"interactive": interactive, "cluster": plugin.cluster});
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value")));
    let mut command = tokio::process::Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped());
    let hint = plugin.install_hint.as_deref().unwrap_or("Install it").trim();
    let child =
        command.kill_on_drop(true).spawn().with_context(|| format!("cannot run the exec plugin {program}. {hint}"))?;
    let output = tokio::time::timeout(TIMEOUT, child.wait_with_output()).await;
    let output = output.with_context(|| format!("the exec plugin {program} did not end"))??;
    if !output.status.success() {
        bail!("the exec plugin {program} failed ({})", output.status);
    }
    // The parser's own message may quote a secret.
    let credential: Option<ExecCredential> = serde_saphyr::from_slice(&output.stdout).ok();
    Ok(credential.with_context(|| format!("the exec plugin {program} printed no ExecCredential with a status"))?.status)
}
