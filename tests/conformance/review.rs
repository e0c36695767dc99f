//! Sends a case's review to the probe's webhook, as the API server would.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use trimtab_tests::prelude::*;
use trimtab_tests::webhooks::{TOKEN, conversion, creation};

use super::bench::Site;
use super::play::{bare, merge};
use super::table::Review;

/// Returns the response, with a mutation's patch decoded and its result in `object`; or `failure`, with the host's text.
pub fn send(host: &Host, site: &Site, name: &str, call: &str, review: &Review) -> Value {
    let mut object = probe::widget(name);
    object["metadata"]["namespace"] = site.ns.name().into();
    object["metadata"]["annotations"][format!("probe/{call}")] = bare(&review.script).into();
    review.object.iter().for_each(|fields| merge(&mut object, fields.clone()));
    let (path, mut body) = match call {
        "convert" => (String::new(), conversion(std::slice::from_ref(&object), &format!("{}/v2", probe::GROUP))),
        _ => (format!("/main/{TOKEN}"), creation(&object, site.ns.name())),
    };
    review.request.iter().for_each(|fields| merge(&mut body["request"], fields.clone()));
    if body["request"]["operation"] == "DELETE" {
        body["request"]["oldObject"] = body["request"]["object"].take();
    }
    let reply = site.certificates.connect(host).post(&format!("/{call}/{}/probe{path}", site.ns.name()), &body);
    if reply.status == 500 {
        return json!({"failure": reply.body});
    }
    let mut response = reply.json()["response"].take();
    assert_eq!(response["uid"], body["request"]["uid"]);
    if let Some(patch) = response["patch"].as_str().map(|patch| STANDARD.decode(patch).unwrap()) {
        json_patch::patch(&mut object, &serde_json::from_slice::<json_patch::Patch>(&patch).unwrap()).unwrap();
        (response["patch"], response["object"]) = (serde_json::from_slice(&patch).unwrap(), object);
    }
    response
}
