//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::Value;
use trimtab_core::access::Scope;

use crate::yaml;
use trimtab_cluster::{self as cluster, Connection};
use trimtab_recording::{Policy, Runs};
use trimtab_supervisor::{HandlerSpec, Loader, Local};

#[derive(Args)]
pub struct ClusterFlags {
    /// The kubeconfig of the cluster to use
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl ClusterFlags {
    pub async fn connect(&self) -> Result<Connection> {
        cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }
}

#[derive(Args)]
pub struct ScopeFlags {
    /// A namespace to work in. May be repeated
    #[arg(short = 'n', long = "namespace", value_name = "NAME", value_delimiter = ',')]
    pub namespaces: Vec<String>,
    /// Work in all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
}

impl ScopeFlags {
    /// `default` is a namespace, or `*`.
    pub fn scope(&self, default: &str) -> Result<Scope> {
        let named = Scope::of(
            if self.namespaces.is_empty() { vec![default.into()] } else { self.namespaces.clone() }.as_slice(),
        )?;
        Ok(if self.all_namespaces { Scope::Cluster } else { named })
    }

    /// The namespace in which a handler's own objects live.
    pub fn home<'a>(&'a self, default: &'a str) -> &'a str {
        self.namespaces.iter().find(|namespace| *namespace != "*").map_or(default, String::as_str)
    }
}

#[derive(Args, Default)]
pub struct ModuleFlags {
    /// A YAML or JSON file that holds the module's config
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A file that holds a Handler, from which to take config, limits, egress and overrides
    #[arg(long, value_name = "FILE")]
    pub handler: Option<PathBuf>,
    /// PEM certificates that a module's HTTPS requests and TLS connections trust, beside the system's
    #[arg(long, value_name = "FILE")]
    pub ca_bundle: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordFlags {
    /// Keep recordings of these runs, for `trimtab why --save` and `trimtab replay`
    #[arg(long, value_name = "RUNS")]
    record: Option<Runs>,
    /// Keep the data of Secrets, and tokens, in recordings
    #[arg(long, requires = "record")]
    record_secrets: bool,
    /// Keep the headers, queries and bodies of HTTP in recordings
    #[arg(long, requires = "record")]
    record_http: bool,
    /// Keep the content of exec, logs and TCP connections in recordings
    #[arg(long, requires = "record")]
    record_streams: bool,
}

impl RecordFlags {
    pub fn policy(&self) -> Option<Policy> {
        self.record.map(|runs| Policy {
            runs,
            secrets: self.record_secrets,
            http: self.record_http,
            streams: self.record_streams,
        })
    }
}

fn read_config(path: &Path) -> Result<Value> {
    let mut documents = yaml::read_documents(path)?;
    if documents.len() > 1 {
        bail!("{} holds {} YAML documents, and a config is one", yaml::shown(path), documents.len());
    }
    Ok(documents.pop().unwrap_or_default())
}

/// Other objects are passed over, so that the output of `trimtab manifests` will do.
fn read_handler(path: &Path) -> Result<HandlerSpec> {
    let handlers: Vec<Value> =
        yaml::read_objects(path)?.into_iter().filter(|object| object["kind"] == "Handler").collect();
    let [handler] = &handlers[..] else {
        bail!("{} holds {} objects of kind Handler, and --handler needs one", yaml::shown(path), handlers.len());
    };
    let spec = handler.get("spec").filter(|spec| !spec.is_null()).map_or_else(|| "{}".into(), Value::to_string);
    HandlerSpec::parse(&spec).with_context(|| format!("the Handler in {} is not valid", yaml::shown(path)))
}

impl ModuleFlags {
    pub fn local(&self, loader: Arc<Loader>) -> Result<Local> {
        let read_pem = |path: &Path| {
            std::fs::read(path)
                .map(|pem| trimtab_core::text::decode(&pem).into_owned())
                .with_context(|| format!("cannot read {}", path.display()))
        };
        let handler = self.handler.as_deref().map(read_handler).transpose()?;
        Ok(Local {
            loader,
            registries: None,
            record: None,
            token_hash: handler.as_ref().and_then(|handler| handler.webhooks.token_hash.clone()),
            handler,
            config: self.config.as_deref().map(read_config).transpose()?,
            ca_bundle: self.ca_bundle.as_deref().map(read_pem).transpose()?.unwrap_or_default(),
        })
    }
}
