//! How a role or a database reaches its cluster, and what it is called there.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use trimtab_sdk::prelude::*;

use crate::api::{ClusterRef, PostgresCluster};
use crate::objects::password_in;
use crate::sql::Client;

const TIMEOUT: Duration = Duration::from_secs(20);
/// PostgreSQL would cut a longer name short, and two could then be the same.
const LONGEST_NAME: usize = 63;
/// What a statement waits for is in PostgreSQL, where no watch sees it.
pub const RETRY: Duration = Duration::from_secs(3);

/// No Kubernetes name has an underscore, so no namespace can name another's.
pub fn sql_name(object: &impl ResourceExt, name: &str) -> Result<String> {
    let whole = format!("{}_{name}", object.namespace().unwrap_or_default());
    let why = || Error::new("NameTooLong", format!("{whole} is over {LONGEST_NAME} characters. Choose a shorter name"));
    if whole.len() > LONGEST_NAME { Err(why().permanent()) } else { Ok(whole) }
}

/// `None` if there is none that admits the object's namespace.
pub fn find(cx: &Context, object: &impl ResourceExt, target: &ClusterRef) -> Result<Option<PostgresCluster>> {
    let own = object.namespace().unwrap_or_default();
    let home = target.namespace.as_ref().unwrap_or(&own);
    let found = cx.api::<PostgresCluster>().within(home).get(&target.name)?;
    let admits = |cluster: &PostgresCluster| *home == own || cluster.spec.allowed_namespaces.contains(&own);
    Ok(found.filter(|cluster| cluster.metadata.deletion_timestamp.is_none() && admits(cluster)))
}

pub fn require(cx: &Context, object: &impl ResourceExt, target: &ClusterRef) -> Result<PostgresCluster> {
    let why = format!("PostgresCluster {} does not exist, or its allowedNamespaces lack this one", target.name);
    find(cx, object, target)?.ok_or_else(|| Error::new("NoCluster", why).permanent())
}

/// It needs nothing in the object's own namespace, so it works while that is being deleted.
pub fn with_primary(
    cx: &Context,
    cluster: &PostgresCluster,
    work: impl FnOnce(&mut Client) -> Result<()>,
) -> Result<()> {
    let secret = cx.api::<Secret>().within(&cluster.namespace().unwrap_or_default()).get(&cluster.secret_name())?;
    let password = password_in(&secret.ok_or_else(|| Error::new("NoPassword", "the cluster has no password yet"))?)?;
    let client = Client::connect(cx, &cluster.primary_host(), &password, TIMEOUT);
    client.and_then(|mut client| work(&mut client)).map_err(|error| error.retry_after(RETRY))
}
