//! The control plane's own requests to its API server.

use anyhow::Result;
use http::{Method, Request, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

const CANARIES: &str = "/api/v1/namespaces/kube-system/configmaps";
const CANARY: &str = "trimtab-garbage";

#[derive(Clone)]
pub struct Api(pub Client);

impl Api {
    pub async fn connect(kubeconfig: &str) -> Result<Self> {
        let kubeconfig = Kubeconfig::from_yaml(kubeconfig)?;
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        config.default_retry = false;
        Ok(Self(Client::try_from(config)?))
    }

    pub async fn get(&self, path: &str) -> kube::Result<String> {
        self.send(Method::GET, path, &Value::Null).await
    }

    /// A patch is a strategic merge patch.
    pub async fn send(&self, method: Method, path: &str, body: &Value) -> kube::Result<String> {
        let content_type = match method {
            Method::PATCH => "application/strategic-merge-patch+json",
            _ => "application/json",
        };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
        self.0.request_text(request.body(body).map_err(kube::Error::HttpError)?).await
    }

    /// The built-in namespaces come a moment after `/readyz` says yes.
    pub async fn is_serving(&self) -> bool {
        for path in ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"] {
            if self.get(path).await.is_err() {
                return false;
            }
        }
        true
    }

    /// Leaves an object whose owner does not exist. When it goes, the garbage collector works.
    pub async fn leave_garbage(&self) -> kube::Result<()> {
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "nobody", "uid": "0"});
        let garbage = json!({"metadata": {"name": CANARY, "ownerReferences": [owner]}});
        match self.send(Method::POST, CANARIES, &garbage).await {
            Err(error) if !has_code(&error, 409) => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn garbage_is_collected(&self) -> bool {
        let reply = self.get(&format!("{CANARIES}/{CANARY}")).await;
        reply.is_err_and(|error| has_code(&error, 404))
    }
}

pub fn has_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}
