//! Looks at a Handler's account, and reads its CA bundle as that account.

use std::time::Duration;

use trimtab_core::access::{Request, Verb};
use trimtab_core::{Error, Name, Result, reason};

use super::Reconciler;
use crate::HandlerSpec;
use trimtab_cluster::builtin;
use trimtab_engine::Access;
use trimtab_fetch::read_config_map;

const CHECK_TIMEOUT: Duration = Duration::from_secs(10);
const SECOND_LOOK: Duration = Duration::from_secs(1);

impl Reconciler {
    pub(super) async fn verify(&mut self, spec: &HandlerSpec, mut access: Access) -> Result<Access> {
        let (host, tenant) = (self.context.serve.loader.engine.api(), self.name.namespace().unwrap_or_default());
        let (name, running) = (&spec.service_account_name, self.controllers.plan().map(|plan| &plan.access));
        // Impersonating an account works whether or not it exists, so that must be asked apart.
        let request = Request::object(Verb::Get, builtin::known("v1", "ServiceAccount"), &Name::new(tenant, name));
        let request = Request { metadata_only: true, ..request };
        let ask = async {
            match host.send(&request).await {
                // An API server that is starting refuses everyone for a moment.
                Err(failure) if failure.is_forbidden() && running.is_some() => tokio::time::sleep(SECOND_LOOK).await,
                found => return found,
            }
            host.send(&request).await
        };
        let found = tokio::time::timeout(CHECK_TIMEOUT, ask).await;
        match found.unwrap_or_else(|_| Err(Error::unavailable("the API server did not answer").into())) {
            Ok(_) => {}
            Err(failure) if failure.is_absent() => {
                let message =
                    format!("ServiceAccount {name} does not exist in namespace {tenant}. Apply `trimtab manifests`");
                return Err(Error::new("ServiceAccountNotFound", message));
            }
            Err(failure) if failure.is_forbidden() => {
                let rule = trimtab_core::access::Rule::new("", "serviceaccounts", &["get", "impersonate"]).named(name);
                let message = format!(
                    "the host may not get and impersonate ServiceAccount {name}. Apply `trimtab manifests`, or bind this rule \
                     to the host in namespace {tenant}: {rule}"
                );
                return Err(Error::new(reason::FORBIDDEN, message));
            }
            // An outage revokes nothing by itself; if it lasts, the access reviews run out.
            Err(_) if running.or(self.access.as_ref().ok()).is_some_and(|known| known.account == access.account) => {}
            Err(failure) => return Err(failure.into()),
        }
        self.ca_problem = None;
        if let Some(bundle) = &spec.ca_bundle {
            let api = host.acting_as(access.account.clone(), Vec::new());
            match tokio::time::timeout(CHECK_TIMEOUT, read_config_map(&api, tenant, &bundle.config_map)).await {
                Ok(Ok(pem)) => access.ca_bundle = trimtab_core::text::decode(&pem).into_owned(),
                Ok(Err(error)) if !error.is(reason::UNAVAILABLE) => {
                    self.ca_problem = Some(Error::new("CABundleUnreadable", format!("spec.caBundle: {error}")));
                }
                _ => access.ca_bundle = running.map(|running| running.ca_bundle.clone()).unwrap_or_default(),
            }
        }
        Ok(access)
    }
}
