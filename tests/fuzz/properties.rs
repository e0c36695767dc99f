//! What must hold of each parser for any input. The fuzz targets and host/core/tests/parsers.rs both run these.

use std::fmt::Debug;
use std::sync::LazyLock;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};
use trimtab_core::access::Endpoint;
use trimtab_core::descriptor::Descriptor;
use trimtab_core::frames::{Items, Lines};
use trimtab_core::options::{Apply, Create, Delete, GetOne, List, Patch};
use trimtab_core::{Error, Object, Path, Resource, Selector, Shape, View, applied, reason, units};

/// A refusal goes into a log line, an Event and a status, however long the input was.
const LONGEST_MESSAGE: usize = 2000;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn parse_thing(text: &str, shape: Shape) -> Result<Object, Error> {
    static THINGS: LazyLock<Resource> = LazyLock::new(|| Resource {
        api_version: "a.io/v1".into(),
        kind: "Thing".into(),
        plural: "things".into(),
        namespaced: true,
        has_status: true,
        watchable: true,
    });
    Object::parse(text, &THINGS, shape)
}

fn accepted<T>(parsed: Result<T, Error>) -> Option<T> {
    let check =
        |error: &Error| assert!(error.is(reason::INVALID) && error.message.len() < LONGEST_MESSAGE, "{error:?}");
    parsed.inspect_err(check).ok()
}

/// The input's lines are two label selectors, a field selector and an object.
pub fn selector(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let mut lines = text.splitn(4, '\n');
    let [first, second, fields, given] = [(); 4].map(|()| lines.next().unwrap_or_default());
    let parts =
        [(first, ""), (second, ""), ("", fields)].map(|(labels, fields)| accepted(Selector::parse(labels, fields)));
    let [Some(a), Some(b), Some(c)] = &parts else { return };
    let all = accepted(Selector::parse(&format!("{first},{second}"), fields));
    assert_eq!(a.excludes(b), b.excludes(a));

    // An object made to meet the equalities is far likelier to match than the input's own.
    let labels = a.equalities().chain(b.equalities()).map(|(Path::Label(key) | Path::Field(key), value)| (key, value));
    let fitted = json!({"metadata": {"labels": Value::from_iter(labels)}}).to_string();
    for object in [given, &fitted].into_iter().filter_map(|text| parse_thing(text, Shape::default()).ok()) {
        let view = View::new(&object);
        let [in_a, in_b, in_c] = [a, b, c].map(|selector| {
            let values: Vec<_> = selector.paths().map(|path| (path, view.value(path))).collect();
            let matches = selector.matches(&view);
            let value = |path: &Path| values.iter().find(|(known, _)| *known == path)?.1.as_deref();
            assert_eq!(matches, selector.matches_values(value), "a list and its subscription disagree");
            assert!(
                !matches || selector.equalities().all(|(path, wanted)| value(path) == Some(wanted)),
                "an index misses it"
            );
            matches
        });
        assert!(!(in_a && in_b && a.excludes(b)), "selectors that exclude each other both match");
        assert!(
            all.as_ref().is_none_or(|all| all.matches(&view) == (in_a && in_b && in_c)),
            "a comma does not mean `and`"
        );
        if a.paths().count() == 1 && first.contains("!=") {
            let opposite = Selector::parse(&first.replace("!=", "="), "").unwrap();
            assert_ne!(in_a, opposite.matches(&view), "= and != agree");
        }
    }
}

/// What is accepted is a JSON object or null, means what serde_json says, and has no key that went unnoticed.
fn options_of<T: DeserializeOwned + Default + Debug>(text: &str, keys: &str) -> Option<(T, Value)> {
    let parse = |text: &str| accepted(trimtab_core::options::parse::<T>(Some(text)));
    let (options, value) = (parse(text)?, serde_json::from_str::<Value>(text).unwrap());
    assert!(value.is_null() || value.as_object().unwrap().keys().all(|key| keys.split(' ').any(|known| known == key)));
    assert_eq!(format!("{options:?}"), format!("{:?}", parse(&format!("{value:#}")).unwrap()));
    Some((options, value))
}

pub fn options(data: &[u8]) {
    let text = &*String::from_utf8_lossy(data);
    let get = options_of::<GetOne>(text, "live subscribe metadataOnly subresource");
    let list = options_of::<List>(text, "live subscribe metadataOnly namespace labels fields children");
    for (read, value) in
        get.map(|(get, value)| (get.read(), value)).into_iter().chain(list.map(|(list, value)| (list.read(), value)))
    {
        let wanted = (value["live"] == true, value["subscribe"] != false, value["metadataOnly"] == true);
        assert_eq!((read.live, read.subscribe, read.metadata_only), wanted);
    }
    if let Some((apply, value)) = options_of::<Apply>(text, "ownership adopt force mustExist replace subresource") {
        assert_eq!((apply.adopt, apply.force), (value["adopt"] == true, value["force"].as_bool()));
    }
    options_of::<Create>(text, "ownership");
    options_of::<Patch>(text, "type subresource");
    let keys = "apiVersion kind dryRun gracePeriodSeconds orphanDependents propagationPolicy preconditions";
    if let Some((delete, value)) = options_of::<Delete>(text, keys) {
        let body: Value = serde_json::from_str(&delete.body()).unwrap();
        for path in [
            "/dryRun",
            "/gracePeriodSeconds",
            "/propagationPolicy",
            "/preconditions/uid",
            "/preconditions/resourceVersion",
        ] {
            let asked = value.pointer(path).filter(|asked| !asked.is_null());
            assert!(asked.is_none() || asked == body.pointer(path), "a deletion loses its {path}");
        }
    }
}

/// What is accepted is a JSON object, survives being printed, and holds nothing that a later parser refuses.
pub fn descriptor(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let descriptor = match Descriptor::parse(&text) {
        Ok(descriptor) => descriptor,
        Err(problem) => return assert!((1..LONGEST_MESSAGE).contains(&problem.len()), "{problem}"),
    };
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["name"], descriptor.name);
    let printed = serde_json::to_string(&descriptor).unwrap();
    assert_eq!(format!("{:?}", Descriptor::parse(&printed).unwrap()), format!("{descriptor:?}"));
    for controller in &descriptor.controllers {
        let manager = format!("trimtab/{}/{}", descriptor.name, controller.name);
        assert!(manager.len() <= 128 && manager.split('/').count() == 3 && manager.is_ascii());
        Selector::parse(&controller.primary.labels, &controller.primary.fields).unwrap();
        assert!(controller.resync.as_ref().is_none_or(|resync| units::duration(resync).is_ok()));
    }
    for endpoint in &descriptor.egress {
        let granted: Endpoint = endpoint.to_string().parse().unwrap();
        assert!(granted.covers(endpoint), "granting {endpoint} as it is shown does not allow it");
    }
}

/// The same bytes whole, one by one, and cut at places that depend on nothing but the input.
fn cuttings(data: &[u8]) -> [Vec<&[u8]>; 3] {
    let mut rng = fastrand::Rng::with_seed(data.iter().map(|byte| u64::from(*byte)).sum());
    [
        vec![data],
        data.chunks(1).collect(),
        data.chunk_by(|_, _| rng.u8(..12) != 0).flat_map(|chunk| [chunk, &[]]).collect(),
    ]
}

pub fn watch_frames(data: &[u8]) {
    let mut wanted: Vec<_> = data.split(|byte| *byte == b'\n').map(String::from_utf8_lossy).collect();
    let unfinished = wanted.pop().unwrap();
    for chunks in cuttings(data) {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        for chunk in chunks {
            let take = |line: &str| {
                found.push(line.to_owned());
                Ok::<(), Error>(())
            };
            lines.feed(chunk, take).unwrap();
        }
        assert_eq!(found, wanted);
        assert_eq!(lines.is_between_lines(), unfinished.is_empty());
    }
}

fn split_list(chunks: Vec<&[u8]>) -> (Vec<String>, Vec<u8>) {
    let (mut items, mut found) = (Items::default(), Vec::new());
    for chunk in chunks {
        let take = |item: &str| {
            found.push(item.to_owned());
            Ok(())
        };
        items.feed(chunk, take).unwrap();
    }
    (found, items.envelope().to_vec())
}

pub fn list_frames(data: &[u8]) {
    let [whole, bytewise, cut] = cuttings(data).map(split_list);
    assert!(whole == bytewise && whole == cut, "the cuts matter: {whole:?} {bytewise:?} {cut:?}");

    let Ok(Value::Object(mut list)) = serde_json::from_slice(data) else { return };
    let members = trimtab_core::json::members(str::from_utf8(data).unwrap()).unwrap();
    let Some(Value::Array(items)) = list.insert("items".into(), json!([])) else { return };
    let arrays = list.values().filter(|value| value.is_array()).count();
    if members.len() == list.len() && arrays == 1 && items.iter().all(Value::is_object) {
        assert_eq!(whole.0.iter().map(|item| item.parse().unwrap()).collect::<Vec<Value>>(), items);
        assert_eq!(serde_json::from_slice::<Value>(&whole.1).unwrap(), Value::Object(list));
        for end in [data.len() / 3, data.len() / 2, data.trim_ascii_end().len() - 1] {
            let (_, envelope) = split_list(vec![&data[..end]]);
            assert!(serde_json::from_slice::<Value>(&envelope).is_err(), "a list that is cut short looks whole");
        }
    }
}

pub fn object(data: &[u8]) {
    let (text, with_marks) = (String::from_utf8_lossy(data), Shape { applied: true, ..Shape::default() });
    let Ok(object) = parse_thing(&text, with_marks) else {
        return assert!(
            !serde_json::from_str(&text)
                .is_ok_and(|value: Value| value["metadata"].is_object() && value.to_string() == text)
        );
    };
    serde_json::from_str::<IgnoredAny>(object.json()).unwrap();
    let again = parse_thing(object.json(), Shape::default()).unwrap();
    assert_eq!((again.json(), again.content(), again.stamp()), (object.json(), object.content(), object.stamp()));

    // Printed afresh, as the API server never repeats a key.
    let Ok(mut value) = serde_json::from_str::<Value>(&text) else { return };
    let text = value.to_string();
    let Some(metadata) = value["metadata"].as_object_mut() else { return };
    metadata.remove("managedFields");
    (value["apiVersion"], value["kind"]) = (json!("a.io/v1"), json!("Thing"));
    let object = parse_thing(&text, with_marks).unwrap();
    assert_eq!(object.value(), value);
    assert_eq!(object.terminating(), !value["metadata"]["deletionTimestamp"].is_null());
    for (key, label) in
        value["metadata"]["labels"].as_object().into_iter().flatten().filter(|(_, label)| label.is_string())
    {
        assert_eq!(View::new(&object).value(&Path::Label(key.clone())).as_deref(), label.as_str());
    }
    let trimmed = parse_thing(&text, Shape::METADATA).unwrap();
    assert_eq!(trimmed.stamp(), object.stamp());
    assert!(trimmed.annotation(LAST_APPLIED).is_none() && trimmed.value().as_object().unwrap().len() == 3);
    marks_follow_the_live_object(&value["spec"]);
}

/// The field set of a manager that has applied all of `value`. Lists of distinct strings are sets, and others are atomic.
fn field_set(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (format!("f:{key}"), field_set(value))).collect(),
        Value::Array(items) if items.len() < 100 && items.iter().all(Value::is_string) => {
            let set: Map<String, Value> = items.iter().map(|item| (format!("v:{item}"), json!({}))).collect();
            if set.len() == items.len() { set.into() } else { json!({}) }
        }
        _ => json!({}),
    }
}

fn first_leaf(value: &mut Value) -> &mut Value {
    match value.as_object().and_then(|fields| fields.keys().next()).cloned() {
        Some(key) => first_leaf(&mut value[key]),
        None => value,
    }
}

fn marks_follow_the_live_object(spec: &Value) {
    let (manager, intent) = ("trimtab/m/c", json!({"spec": spec}));
    let entry =
        json!({"manager": manager, "operation": "Apply", "apiVersion": "a.io/v1", "fieldsV1": field_set(&intent)});
    let is_applied = |spec: &Value| {
        let live = json!({"metadata": {"managedFields": [entry]}, "spec": spec}).to_string();
        let live = parse_thing(&live, Shape { applied: true, ..Shape::default() }).unwrap();
        live.has_applied(|| applied::fields_of(manager, None, intent.as_object().unwrap()))
    };
    // serde_json follows no more than 128 levels, and then there is no mark.
    assert!(
        is_applied(spec)
            || entry.to_string().parse::<Value>().is_err()
            || json!([[intent]]).to_string().parse::<Value>().is_err()
    );
    let mut drifted = spec.clone();
    let leaf = first_leaf(&mut drifted);
    *leaf = json!([leaf.take()]);
    assert!(!is_applied(&drifted), "drift does not show");
}
