//! Copies labelled Secrets and ConfigMaps to the namespaces that they choose and that accept them.

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use serde::de::DeserializeOwned;
use trimtab_sdk::StaticKind;
use trimtab_sdk::prelude::*;

/// A label that makes an object a source, if it is `true`.
const REPLICATE: &str = "replicator.example.com/replicate";
/// A source's annotation: a label selector for namespaces.
const TO: &str = "replicator.example.com/to";
/// A namespace's annotation: the namespaces that may copy into it, with commas between them.
const ACCEPT_FROM: &str = "replicator.example.com/accept-from";
/// A copy's labels.
const SOURCE_NAMESPACE: &str = "replicator.example.com/source-namespace";
const SOURCE_UID: &str = "replicator.example.com/source-uid";
/// A copy's annotation: its own namespace and name. Someone's clone of a copy is theirs to keep.
const PLACE: &str = "replicator.example.com/place";

trimtab_sdk::export!(
    Module::new("replicator")
        .controller(sources::<Secret>())
        .controller(sources::<ConfigMap>())
        .controller(copies::<Secret>())
        .controller(copies::<ConfigMap>())
);

fn sources<K: Replicable>() -> Controller<K> {
    Controller::for_existing(replicate::<K>)
        .labels(format!("{REPLICATE}=true"))
        .reads::<Namespace>()
        .owns::<K>()
        .finalizer("replicator.example.com/copies", remove_copies)
}

/// A source that loses its label gets no more runs, so each copy keeps an eye on its source too.
fn copies<K: Replicable>() -> Controller<K> {
    Controller::for_existing(remove_if_disowned::<K>)
        .named(format!("{}-copy", K::kind(&()).to_lowercase()))
        .labels(format!("{SOURCE_NAMESPACE},{SOURCE_UID}"))
}

fn replicate<K: Replicable>(cx: &Context, source: &K) -> Result<()> {
    let targets = targets(cx, source)?;
    // `prune` spares what the run has read, and refuses after a failed write. It goes first, so
    // that a namespace that refuses its copy cannot keep a withdrawn copy alive in another.
    for target in &targets {
        cx.api::<K>().within(target).get_metadata(&source.name_any())?;
    }
    cx.prune::<K>()?;

    let tracked = ApplyParams::default().ownership(Ownership::Tracked);
    let mut outcome = Ok(());
    for target in &targets {
        match cx.apply_with(&source.copy(copy_metadata(source, target)), &tracked) {
            Ok(_) => {}
            // No retry is needed: the read above brings us back when the namesake goes.
            Err(error) if error.reason() == "AlreadyOwned" => {
                let message = format!("namespace {target} has another object of this name: delete it to get a copy");
                cx.event(EventType::Warning, "NameTaken", &message);
            }
            Err(error) => outcome = outcome.and(Err(error.context(format!("copying to {target}")))),
        }
    }
    outcome
}

/// Both sides must agree, or whoever can write a Secret anywhere could plant it everywhere.
fn targets(cx: &Context, source: &impl Replicable) -> Result<Vec<String>> {
    let Some(selector) = source.annotations().get(TO).filter(|selector| !selector.trim().is_empty()) else {
        cx.event(EventType::Warning, "NoSelector", &format!("set the annotation {TO} to a selector, such as team=web"));
        return Ok(Vec::new());
    };
    let home = source.namespace().unwrap_or_default();
    let chosen = cx.api::<Namespace>().list_metadata(&ListParams::default().labels(selector));
    let (accepting, refusing): (Vec<_>, Vec<_>) = chosen
        .map_err(|error| error.context(format!("listing the namespaces that {TO} selects")))?
        .into_iter()
        .filter(|namespace| namespace.name_any() != home && namespace.metadata.deletion_timestamp.is_none())
        .partition(|namespace| {
            let accepted = namespace.annotations().get(ACCEPT_FROM);
            accepted.is_some_and(|names| names.split(',').any(|name| name.trim() == home))
        });
    if !refusing.is_empty() {
        let message = format!("{} selected namespaces do not name {home} in {ACCEPT_FROM}", refusing.len());
        cx.event(EventType::Warning, "NotAccepted", &message);
    }
    Ok(accepting.iter().map(ResourceExt::name_any).collect())
}

fn remove_copies<K: Replicable>(cx: &Context, _source: &K) -> Result<Cleanup> {
    cx.prune::<K>()?;
    Ok(Cleanup::Done)
}

fn remove_if_disowned<K: Replicable>(cx: &Context, copy: &K) -> Result<()> {
    let (name, labels) = (copy.name_any(), copy.labels());
    if copy.annotations().get(PLACE) != Some(&format!("{}/{name}", copy.namespace().unwrap_or_default())) {
        return Ok(());
    }
    let source = cx.api::<K>().within(&labels[SOURCE_NAMESPACE]).get_metadata(&name)?;
    if source.is_some_and(|source| {
        source.uid().as_ref() == labels.get(SOURCE_UID) && source.labels().get(REPLICATE).is_some_and(|on| on == "true")
    }) {
        return Ok(());
    }
    let mut this_one = DeleteParams::default();
    this_one.preconditions.get_or_insert_default().uid = copy.uid();
    cx.api::<K>().delete(&name, &this_one)
}

/// The source's own labels and annotations stay behind: they would make the copy a source.
fn copy_metadata(source: &impl Replicable, target: &str) -> ObjectMeta {
    let labels = [(SOURCE_NAMESPACE, source.namespace()), (SOURCE_UID, source.uid())];
    ObjectMeta {
        name: Some(source.name_any()),
        namespace: Some(target.into()),
        labels: Some(labels.map(|(key, value)| (key.into(), value.unwrap_or_default())).into()),
        annotations: Some([(PLACE.into(), format!("{target}/{}", source.name_any()))].into()),
        ..Default::default()
    }
}

trait Replicable: StaticKind + Serialize + DeserializeOwned {
    /// The same content under other metadata. A copy is never immutable.
    fn copy(&self, metadata: ObjectMeta) -> Self;
}

impl Replicable for Secret {
    fn copy(&self, metadata: ObjectMeta) -> Self {
        Self { metadata, type_: self.type_.clone(), data: self.data.clone(), ..Default::default() }
    }
}

impl Replicable for ConfigMap {
    fn copy(&self, metadata: ObjectMeta) -> Self {
        Self { metadata, data: self.data.clone(), binary_data: self.binary_data.clone(), ..Default::default() }
    }
}

#[cfg(test)]
mod tests;
