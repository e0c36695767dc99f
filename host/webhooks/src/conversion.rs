//! A ConversionReview. Each object has a new instance, so that none can see another.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use trimtab_core::resource::{check_kind, group_of};
use trimtab_core::text::{clip, one_line};
use trimtab_core::{Error, Name, Result, json};

use super::{BAD_REQUEST, bad_request, partial};
use trimtab_engine::{Failure, Invocation};

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
struct Request<'a> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    api_version: String,
    #[serde(borrow)]
    objects: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    api_version: String,
    kind: String,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
}

/// One object's JSON, at `api_version`.
pub async fn convert(invocation: &mut Invocation, object: &str, api_version: &str) -> Result<String> {
    let head: Head<'_> = serde_json::from_str(object).map_err(|why| bad_request(format!("not an object: {why}")))?;
    check_kind(api_version, &head.kind).map_err(|error| bad_request(error.message))?;
    let (group, converters) = (group_of(api_version), &invocation.served().descriptor().converters);
    if group != group_of(&head.api_version) || !converters.iter().any(|it| it.group == group && it.kind == head.kind) {
        return Err(bad_request(format!("the module declares no converter to {api_version} {}", head.kind)));
    }
    if head.api_version == api_version {
        return Ok(object.into());
    }
    let metadata = head.metadata.map_or("{}", RawValue::get);
    let [namespace, name] =
        ["namespace", "name"].map(|key| json::member(metadata, key).and_then(json::text).unwrap_or_default());
    let name = Name::new(&clip(&namespace, 253), &clip(&name, 253));
    let (served, subject) = (invocation.served().clone(), (api_version, &head.kind, &name));
    let about = |error: Error| {
        let what = format!("cannot convert {} {name} to {api_version}", head.kind);
        let remedy = "No list or watch at that version works until the object is corrected or deleted. The host's log \
                      has the module's message";
        let shown = Error::new("ConversionFailed", format!("{} ({}). {remedy}", one_line(&what), error.reason));
        served.failures.set(subject, Some(shown));
        error.within(what)
    };
    let converted = attempt(invocation, object, api_version, &name).await.map_err(about)?;
    invocation.reserve(2 * converted.len() + metadata.len()).await?;

    // As text, so that a long list needs no tree and no number is rounded.
    let not_an_object = |_| about(Error::invalid("convert must give a JSON object"));
    let is_json = serde_json::from_str::<&RawValue>(&converted).map_err(not_an_object)?;
    let mut members = json::members(is_json.get()).map_err(not_an_object)?;
    let is_free = |key: &str| matches!(key, "labels" | "annotations");
    let mut kept = json::members(metadata).unwrap_or_default();
    if let Some(theirs) =
        members.iter().find(|(key, _)| key == "metadata").and_then(|(_, text)| json::members(text).ok())
    {
        kept.retain(|(key, _)| !is_free(key));
        kept.extend(theirs.into_iter().filter(|(key, value)| is_free(key) && *value != "null"));
    }
    let (kept, version, kind) = (join(&kept), json!(api_version).to_string(), json!(head.kind).to_string());
    members.retain(|(key, _)| !matches!(&**key, "apiVersion" | "kind" | "metadata"));
    members.splice(..0, [("apiVersion".into(), &*version), ("kind".into(), &*kind), ("metadata".into(), &*kept)]);
    served.failures.set(subject, None);
    Ok(join(&members))
}

/// A converter that takes a partial object gets it as it is. One that cannot gets it with stand-ins.
async fn attempt(invocation: &Invocation, object: &str, api_version: &str, name: &Name) -> Result<String> {
    let failure = match invocation.convert(object, api_version, name.clone()).await {
        Ok(converted) => return Ok(converted),
        Err(failure) => failure,
    };
    let (served, object, size) = (invocation.served().clone(), object.to_owned(), json::tree_size(object.as_bytes()));
    let complete = move || partial::complete(&object, served.converted_crds());
    let Some([first, second]) = invocation.compute(2 * size + partial::MAX_WORK, complete).await? else {
        return Err(failure.report());
    };
    let first = invocation.convert(&first, api_version, name.clone()).await.map_err(Failure::report)?;
    let second = invocation.convert(&second, api_version, name.clone()).await.map_err(Failure::report)?;
    let size = json::tree_size(first.as_bytes()) + json::tree_size(second.as_bytes());
    invocation.compute(size, move || partial::common(&first, &second)).await?.ok_or_else(|| failure.report())
}

fn join(members: &json::Members<'_>) -> String {
    format!(
        "{{{}}}",
        members.iter().map(|(key, value)| format!("{}:{value}", json!(key))).collect::<Vec<_>>().join(",")
    )
}

pub(super) async fn answer(invocation: &mut Invocation, body: &str) -> Result<String> {
    let Review { request } =
        serde_json::from_str(body).map_err(|why| bad_request(format!("not a ConversionReview: {why}")))?;
    let (mut converted, mut result) = (Vec::new(), json!({"status": "Success"}));
    for object in request.objects {
        match convert(invocation, object.get(), &request.api_version).await {
            Ok(object) => converted.push(object),
            Err(error) if error.is(BAD_REQUEST) => return Err(error),
            Err(error) => {
                (converted, result) = (Vec::new(), json!({"status": "Failure", "message": one_line(&error.message)}));
                break;
            }
        }
        // A short instance never yields by itself.
        tokio::task::yield_now().await;
    }
    let (uid, objects) = (Value::from(request.uid), converted.join(","));
    Ok(format!(
        r#"{{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview","response":{{"uid":{uid},"result":{result},"convertedObjects":[{objects}]}}}}"#
    ))
}
