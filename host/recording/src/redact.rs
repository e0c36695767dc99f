//! Takes Secret data, tokens, and the content of HTTP and of streams out of a recording, and then the copies that the guest made of them.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use trimtab_core::json;

use super::exchange::{Answer, Payload};
use super::{Ending, Exchange, LEFT_OUT, Omission, Policy, Recording};

pub(super) const NO_MEMORY: &str = "its tenant's share of the host's memory is used up (--max-total-memory)";
/// A shorter value is in too many other words to be looked for.
const SHORTEST_COPY: usize = 4;
/// In what the run was given, a shorter one is more likely a name than a copy.
const SHORTEST_COPY_IN_INPUT: usize = 12;
/// Values times bytes. Nothing interrupts the search.
const MAX_SEARCH: usize = 1 << 29;
const HARMLESS_HEADERS: [&str; 7] =
    ["accept", "content-type", "date", "host", "retry-after", "user-agent", "cache-control"];

#[derive(Default)]
struct Found {
    /// Given to the guest, and sent by it.
    values: [BTreeSet<String>; 2],
    is_sent: bool,
    /// It sent one that it had not been given by then.
    made_one: bool,
    count: usize,
}

/// Rewrites JSON text, but only if `change` says that it changed something.
fn edit(text: &mut String, change: impl FnOnce(&mut Value) -> bool) -> bool {
    let Ok(mut value) = serde_json::from_str(text) else { return false };
    if change(&mut value) {
        *text = value.to_string();
    }
    true
}

fn strings(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| strings(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|field| strings(field, visit)),
        _ => {}
    }
}

fn keys(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| keys(item, visit)),
        Value::Object(fields) => {
            for (mut key, mut field) in std::mem::take(fields) {
                visit(&mut key);
                keys(&mut field, visit);
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}

impl Found {
    fn note(&mut self, value: String) {
        self.count += 1;
        if !value.is_empty() {
            self.made_one |= self.is_sent && !self.values[0].contains(&value);
            self.values[usize::from(self.is_sent)].insert(value);
        }
    }

    /// The stand-in of base64 is base64 too, so that a typed guest can still read the object.
    fn take(&mut self, value: Option<&mut Value>, is_base64: bool) {
        let Some(value) = value else { return };
        strings(value, &mut |text| {
            let old = std::mem::replace(text, if is_base64 { STANDARD.encode(LEFT_OUT) } else { LEFT_OUT.into() });
            let plain = is_base64.then(|| String::from_utf8(STANDARD.decode(&old).ok()?).ok()).flatten();
            self.note(plain.unwrap_or(old));
        });
    }

    /// `is_secret` is for a patch or a body that need not name its kind.
    fn in_object(&mut self, text: &mut String, is_secret: bool) {
        if !is_secret && !["Secret", "Token", "token"].iter().any(|word| text.contains(word)) {
            return;
        }
        let before = self.count;
        let parsed = edit(text, |object| {
            if is_secret || object["kind"] == "Secret" {
                self.take(object.get_mut("data"), true);
                self.take(object.get_mut("stringData"), false);
                self.take(
                    object.pointer_mut("/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration"),
                    false,
                );
                for operation in object.as_array_mut().into_iter().flatten() {
                    let is_base64 = operation["path"].as_str().is_some_and(|path| path.starts_with("/data"));
                    self.take(operation.get_mut("value"), is_base64);
                }
            } else if object["kind"] == "TokenRequest" || object["kind"] == "TokenReview" {
                self.take(object.pointer_mut("/status/token"), false);
                self.take(object.pointer_mut("/spec/token"), false);
            }
            self.count > before
        });
        // What cannot be read cannot be sorted.
        if !parsed && (is_secret || text.contains("\"Secret\"")) {
            self.note(std::mem::replace(text, LEFT_OUT.into()));
        }
    }

    fn in_header(&mut self, value: &mut String) {
        // The token of `Bearer TOKEN` may be copied alone.
        self.note(std::mem::replace(value, LEFT_OUT.into()).rsplit(' ').next().unwrap_or_default().into());
    }

    fn in_payload(&mut self, text: String) {
        match serde_json::from_str::<Value>(&text) {
            Ok(mut value) => strings(&mut value, &mut |leaf| self.note(std::mem::take(leaf))),
            Err(_) => self.note(text.trim().into()),
        }
        self.count += 1;
    }

    fn in_request(&mut self, call: &mut Value) {
        if let Value::String(url) = &mut call["url"]
            && let Some((path, query)) = url.clone().split_once('?')
        {
            form_urlencoded::parse(query.as_bytes()).for_each(|(_, value)| self.note(value.into()));
            *url = format!("{path}?{LEFT_OUT}");
        }
        for (name, values) in call["headers"].as_object_mut().into_iter().flatten() {
            if !HARMLESS_HEADERS.contains(&name.as_str()) {
                strings(values, &mut |value| self.in_header(value));
            }
        }
        if call["payload"]["text"] != "" {
            let payload = std::mem::replace(&mut call["payload"], LEFT_OUT.into());
            self.in_payload(payload["text"].as_str().or(payload["base64"].as_str()).unwrap_or_default().into());
        }
    }

    fn in_response(&mut self, headers: &mut Vec<(String, String)>, payload: &mut Payload) {
        headers
            .retain(|(name, _)| !matches!(name.as_str(), "content-length" | "content-encoding" | "transfer-encoding"));
        for (_, value) in headers.iter_mut().filter(|(name, _)| !HARMLESS_HEADERS.contains(&name.as_str())) {
            self.in_header(value);
        }
        self.empty(payload);
    }

    /// What a stream carries has no structure in which a value could be found again, and the guest may have made it.
    fn in_stream_sent(&mut self, call: &mut Value) {
        for content in ["arguments", "payload"] {
            if let Some(content) =
                call.get_mut(content).filter(|it| **it != Value::Array(Vec::new()) && it["text"] != "")
            {
                (*content, self.made_one, self.count) = (LEFT_OUT.into(), true, self.count + 1);
            }
        }
    }

    fn empty(&mut self, payload: &mut Payload) {
        let (Payload::Text(text) | Payload::Base64(text)) = std::mem::replace(payload, Payload::Text(String::new()));
        if !text.is_empty() {
            self.in_payload(text);
        }
    }
}

fn objects_of(reply: &mut Option<Answer>) -> Vec<&mut String> {
    match reply {
        Some(Answer::Object(object)) => object.iter_mut().collect(),
        Some(Answer::Objects(objects)) => objects.iter_mut().collect(),
        Some(Answer::Error { message, status, .. }) => status.iter_mut().chain([message]).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn redact(recording: &mut Recording, policy: Policy, reserve: &dyn Fn(usize) -> bool) -> Result<(), String> {
    let mut largest = json::tree_size(recording.object.as_bytes());
    let mut total = recording.object.len();
    let mut weigh =
        |text: &mut String| (largest, total) = (largest.max(json::tree_size(text.as_bytes())), total + text.len());
    for Exchange { call, reply } in &mut recording.calls {
        strings(call, &mut weigh);
        objects_of(reply).into_iter().for_each(&mut weigh);
        match reply {
            Some(Answer::Http { payload: Payload::Text(text), .. } | Answer::Bytes(Payload::Text(text))) => weigh(text),
            Some(Answer::Exited { stdout, stderr, .. }) => {
                [stdout, stderr].into_iter().for_each(|(Payload::Text(text) | Payload::Base64(text))| weigh(text));
            }
            _ => {}
        }
    }
    if !reserve(largest) {
        return Err(NO_MEMORY.into());
    }
    let found = take_out(recording, policy);
    let [given, sent] = &found.values;
    if found.made_one && recording.seed.take().is_some() {
        recording.left_out.insert(Omission::Randomness);
    }
    let mut copies: Vec<&String> = given.union(sent).filter(|value| value.len() >= SHORTEST_COPY).collect();
    if copies.len().saturating_mul(total) > MAX_SEARCH {
        return Err(
            "it handled too many secret values to take them all out. Read fewer, or keep them with spec.record".into(),
        );
    }
    copies.sort_by_key(|value| std::cmp::Reverse(value.len()));
    scrub_copies(recording, &copies);
    Ok(())
}

fn take_out(recording: &mut Recording, policy: Policy) -> Found {
    let mut found = Found::default();
    let mut look = |omission: Omission, find: &mut dyn FnMut(&mut Found)| {
        let is_kept = match omission {
            Omission::HttpRequests | Omission::HttpResponses => policy.http,
            Omission::StreamsSent | Omission::StreamsReceived => policy.streams,
            _ => policy.secrets,
        };
        if !is_kept {
            let before = found.count;
            found.is_sent =
                matches!(omission, Omission::HttpRequests | Omission::StreamsSent | Omission::SecretsWritten);
            find(&mut found);
            recording.left_out.extend((found.count > before).then_some(omission));
        }
    };
    look(Omission::SecretsRead, &mut |found| found.in_object(&mut recording.object, false));
    for Exchange { call, reply } in &mut recording.calls {
        let is_secret = call["target"]["kind"] == "Secret";
        for argument in ["object", "body"] {
            if let Some(Value::String(text)) = call.get_mut(argument) {
                look(Omission::SecretsWritten, &mut |found| found.in_object(text, is_secret));
            }
        }
        if call["function"] == "http" {
            look(Omission::HttpRequests, &mut |found| found.in_request(call));
        }
        if call["function"] == "exec" || call["function"] == "send" {
            look(Omission::StreamsSent, &mut |found| found.in_stream_sent(call));
        }
        // The reply to a write repeats what was sent, which the guest made.
        let is_echo = call.get("object").is_some() || is_secret && call.get("body").is_some();
        match reply {
            Some(Answer::Http { headers, payload, .. }) => {
                look(Omission::HttpResponses, &mut |found| found.in_response(headers, payload));
            }
            Some(Answer::Exited { stdout, stderr, .. }) => {
                look(Omission::StreamsReceived, &mut |found| {
                    [&mut *stdout, stderr].into_iter().for_each(|it| found.empty(it))
                });
            }
            // A server's certificate is public.
            Some(Answer::Bytes(payload)) if call["function"] != "start-tls" => {
                look(Omission::StreamsReceived, &mut |found| found.empty(payload));
            }
            Some(Answer::Error { .. }) => {}
            _ => look(if is_echo { Omission::SecretsWritten } else { Omission::SecretsRead }, &mut |found| {
                objects_of(reply).into_iter().for_each(|text| found.in_object(text, false));
            }),
        }
    }
    found
}

fn scrub_copies(recording: &mut Recording, copies: &[&String]) {
    let encoded = STANDARD.encode(LEFT_OUT);
    let forms = copies.iter().flat_map(|value| {
        [(STANDARD.encode(value), &*encoded, value.len()), ((*value).clone(), LEFT_OUT, value.len())]
    });
    // A value that is part of a stand-in would be replaced inside it, again and again.
    let forms: Vec<_> = forms.filter(|(form, ..)| !LEFT_OUT.contains(form) && !encoded.contains(form)).collect();
    let plain = |text: &mut String, shortest: usize| {
        let mut changed = false;
        for (form, stand_in, _) in forms.iter().filter(|(.., length)| *length >= shortest) {
            if text.contains(form) {
                (*text, changed) = (text.replace(form, stand_in), true);
            }
        }
        changed
    };
    let scrub = |text: &mut String, shortest: usize| {
        if forms.is_empty() {
            return;
        }
        let parsed = edit(text, |value| {
            // What says which object it is has to stay, and is no secret.
            let kept = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"]
                .map(|at| (at, value.pointer(at).cloned()));
            let mut changed = false;
            strings(value, &mut |leaf| changed |= plain(leaf, shortest));
            keys(value, &mut |key| changed |= plain(key, SHORTEST_COPY_IN_INPUT));
            for (at, was) in kept {
                value.pointer_mut(at).into_iter().zip(was).for_each(|(field, was)| *field = was);
            }
            changed
        });
        if !parsed {
            plain(text, shortest);
        }
    };
    scrub(&mut recording.object, SHORTEST_COPY_IN_INPUT);
    for Exchange { call, reply } in &mut recording.calls {
        let shortest = if matches!(call["function"].as_str(), Some("get" | "list")) {
            SHORTEST_COPY_IN_INPUT
        } else {
            SHORTEST_COPY
        };
        for (name, argument) in call.as_object_mut().into_iter().flatten() {
            if !matches!(name.as_str(), "function" | "method" | "target" | "program") {
                strings(argument, &mut |text| scrub(text, shortest));
            }
        }
        objects_of(reply).into_iter().for_each(|text| scrub(text, shortest));
    }
    if let Ending::Failed { reason, message, .. } | Ending::Fault { reason, message } = &mut recording.result {
        plain(reason, SHORTEST_COPY_IN_INPUT);
        plain(message, SHORTEST_COPY);
    }
}
