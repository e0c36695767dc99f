//! A scene's objects, without what differs between two runs that both went well.

use std::collections::BTreeMap;

use trimtab_tests::prelude::*;

use super::examples::HOME;

/// By `KIND NAMESPACE/NAME`.
#[derive(Clone, PartialEq)]
pub struct Snapshot(pub BTreeMap<String, Value>);

impl Snapshot {
    /// `objects` come with their kinds. Only the UID of `primary` is masked, so a stale owner shows.
    pub fn of(objects: Vec<(&str, Value)>, home: &str, primary: Option<&Value>) -> Self {
        let mut masks = vec![(home.to_owned(), HOME)];
        masks.extend(primary.map(|primary| (text(&primary["metadata"]["uid"]).into(), "$PRIMARY")));
        let addresses = objects.iter().filter_map(|(_, object)| object["spec"]["clusterIP"].as_str());
        masks.extend(addresses.filter(|address| *address != "None").map(|address| (address.into(), "$ADDRESS")));
        let mask = |text: String| masks.iter().fold(text, |text, (value, mask)| text.replace(value, mask));

        // A StatefulSet's own claims are Kubernetes' business.
        let ours = objects.into_iter().filter(|(_, object)| !text(&object["metadata"]["name"]).starts_with("data-"));
        let entries = ours.map(|(kind, object)| {
            let (namespace, name) = (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
            let key = mask(format!("{kind} {namespace}/{name}"));
            (key, serde_json::from_str(&mask(normalise(kind, object).to_string())).unwrap())
        });
        Self(entries.collect())
    }

    /// An object that is still being deleted or rolled out.
    pub fn in_motion(&self) -> Option<&str> {
        let moves =
            |object: &Value| object["metadata"]["terminating"] == true || object["status"]["rolledOut"] == false;
        self.0.iter().find(|(_, object)| moves(object)).map(|(key, _)| key.as_str())
    }

    /// The error shows the first object that differs.
    pub fn compare(&self, expected: &Self) -> Result<(), String> {
        let show = |snapshot: &Self, key: &str| snapshot.0.get(key).map_or("absent".into(), Value::to_string);
        match self.0.keys().chain(expected.0.keys()).find(|key| self.0.get(*key) != expected.0.get(*key)) {
            Some(key) => Err(format!("{key} is {}, and should be {}", show(self, key), show(expected, key))),
            None => Ok(()),
        }
    }
}

fn normalise(kind: &str, mut object: Value) -> Value {
    let metadata = object["metadata"].take();
    object["metadata"] = json!({
        "labels": stable_entries(&metadata["labels"]),
        "annotations": stable_entries(&metadata["annotations"]),
        "ownerReferences": metadata["ownerReferences"],
        "finalizers": metadata["finalizers"],
        "terminating": metadata["deletionTimestamp"].is_string(),
    });
    let generation = &metadata["generation"];
    match kind {
        "Deployment" | "StatefulSet" => object["status"] = json!({"rolledOut": is_rolled_out(&object, generation)}),
        "Secret" => object["data"]["password"] = text(&object["data"]["password"]).len().into(),
        _ => {}
    }
    if let Some(status) = object.get_mut("status") {
        drop_history(status, generation);
    }
    object
}

/// The values of the host's own marks are hashes of UIDs.
fn stable_entries(map: &Value) -> Value {
    let entries = map.as_object().into_iter().flatten();
    entries
        .filter(|(key, _)| !["test/touched", "deployment.kubernetes.io/revision"].contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), if key.starts_with("trimtab.dev/") { json!("set") } else { value.clone() }))
        .collect()
}

fn is_rolled_out(workload: &Value, generation: &Value) -> bool {
    let status = &workload["status"];
    let is_wanted = |count: &str| status[count].as_u64().unwrap_or(0) == workload["spec"]["replicas"];
    status["observedGeneration"] == *generation
        && status["currentRevision"] == status["updateRevision"]
        && ["replicas", "updatedReplicas", "readyReplicas"].into_iter().all(is_wanted)
}

fn drop_history(status: &mut Value, generation: &Value) {
    let Some(fields) = status.as_object_mut() else { return };
    fields.remove("lastTransitionTime");
    if let Some(observed) = fields.get_mut("observedGeneration").filter(|observed| *observed == generation) {
        *observed = "current".into();
    }
    for condition in fields.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten() {
        drop_history(condition, generation);
    }
}
