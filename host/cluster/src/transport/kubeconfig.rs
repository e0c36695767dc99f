//! Finds the cluster, as kubectl does.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use trimtab_net::client::Proxy;

pub(super) struct Settings {
    pub config: Config,
    pub proxy: Proxy,
}

pub(super) async fn load(given: Option<&Path>, context: Option<&str>) -> Result<Settings> {
    let paths = given.map_or_else(usual_paths, |path| vec![path.into()]);
    let mut merged = Kubeconfig::default();
    for path in &paths {
        let failed = || format!("cannot use the kubeconfig {}", path.display());
        merged = merged.merge(Kubeconfig::read_from(path).with_context(failed)?).with_context(failed)?;
    }
    let context = context.map(String::from).or(merged.current_context.clone()).filter(|name| !name.is_empty());
    let (mut config, proxy_url) = if context.is_none() && given.is_none() {
        let none = "found no cluster. Pass --kubeconfig, set KUBECONFIG, or start a local one with `trimtab dev`";
        let why = if paths.is_empty() { "there is no kubeconfig" } else { "the kubeconfig has no current context" };
        (Config::incluster().map_err(|error| anyhow!("{none} ({why}, and this is no Pod: {error})"))?, None)
    } else {
        let proxy_url = proxy_url(&merged, context.as_deref());
        let shown: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
        let failed = || match &shown[..] {
            [] => "cannot use that --context, as there is no kubeconfig".into(),
            _ => format!("cannot use the kubeconfig {}", shown.join(":")),
        };
        let options = KubeConfigOptions { context, ..Default::default() };
        (Config::from_custom_kubeconfig(merged, &options).await.with_context(failed)?, proxy_url)
    };
    config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("trimtab/", env!("CARGO_PKG_VERSION")))));
    Ok(Settings { config, proxy: proxy_url.map_or(Proxy::Environment, Proxy::Url) })
}

/// Those of them that exist.
fn usual_paths() -> Vec<PathBuf> {
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    };
    paths.into_iter().filter(|path| path.exists()).collect()
}

/// kube's `Config` mixes it with the environment's, which `NO_PROXY` and loopback are exempt from.
fn proxy_url(kubeconfig: &Kubeconfig, context: Option<&str>) -> Option<String> {
    let context = kubeconfig.contexts.iter().find(|it| Some(&*it.name) == context)?.context.as_ref()?;
    let cluster = kubeconfig.clusters.iter().find(|it| it.name == context.cluster)?.cluster.as_ref()?;
    cluster.proxy_url.clone().filter(|url| !url.is_empty())
}
