//! Looks up many paths in one object, and splits each of its maps once.
//!
//! Tenants choose both the objects and the selectors, and these lookups happen under the host's lock, so
//! their cost must not be the product of the two.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use crate::json::{self, Members};
use crate::{Object, Path};

const MAX_DEPTH: usize = 24;
/// No selector holds a value that needs this much text, so a longer one need not be read.
const LONGEST_VALUE: usize = 64 << 10;
const TOO_LONG: &str = "\0";

/// The kind, the selector, the fields that it reads in turn, and its value if they are missing.
type Derived<'a> = ((&'a str, &'a str), &'a str, &'a [&'a str], &'a str);

/// The API server's field selectors that are not simply the field of that name.
const DERIVED: [Derived; 7] = [
    (("v1", "Pod"), "spec.hostNetwork", &["spec.hostNetwork"], "false"),
    (("v1", "Pod"), "spec.host", &["spec.nodeName"], ""),
    (("v1", "Node"), "spec.unschedulable", &["spec.unschedulable"], "false"),
    (("v1", "Event"), "source", &["source.component", "reportingComponent"], ""),
    (("v1", "ReplicationController"), "status.replicas", &["status.replicas"], "0"),
    (("apps/v1", "ReplicaSet"), "status.replicas", &["status.replicas"], "0"),
    (("batch/v1", "Job"), "status.successful", &["status.succeeded"], "0"),
];

pub struct View<'a> {
    object: &'a Object,
    /// By the address of the map's text, each sorted by key.
    maps: RefCell<BTreeMap<usize, Members<'a>>>,
    finalizers: OnceCell<Vec<String>>,
}

impl<'a> View<'a> {
    pub fn new(object: &'a Object) -> Self {
        Self { object, maps: RefCell::default(), finalizers: OnceCell::new() }
    }

    pub fn object(&self) -> &'a Object {
        self.object
    }

    pub fn has_finalizer(&self, finalizer: &String) -> bool {
        self.finalizers.get_or_init(|| self.object.finalizers()).contains(finalizer)
    }

    /// As in Kubernetes, a missing field reads as empty, while a missing label is absent.
    pub fn value(&self, path: &Path) -> Option<Cow<'a, str>> {
        let text = |json: &'a str| if json.len() > LONGEST_VALUE { Some(TOO_LONG.into()) } else { json::text(json) };
        match path {
            Path::Label(key) => self.member(self.object.labels(), key).and_then(text),
            Path::Field(path) => {
                let field = |path| self.at(self.object.json(), path, MAX_DEPTH).and_then(text);
                let derived = || {
                    let (.., source, default) = DERIVED.iter().find(|(kind, own, ..)| own == path && self.is(kind))?;
                    source.iter().find_map(|path| field(path).filter(|it| !it.is_empty())).or(Some((*default).into()))
                };
                Some(derived().or_else(|| field(path)).unwrap_or_default())
            }
        }
    }

    fn is(&self, (api_version, kind): &(&str, &str)) -> bool {
        let has = |key, wanted| self.member(self.object.json(), key).is_some_and(|it| it.trim_matches('"') == wanted);
        has("kind", *kind) && has("apiVersion", *api_version)
    }

    /// Keys may hold dots themselves, as annotations' keys do.
    fn at(&self, json: &'a str, path: &str, depth: usize) -> Option<&'a str> {
        let below = |(dot, _)| self.at(self.member(json, &path[..dot])?, &path[dot + 1..], depth.checked_sub(1)?);
        self.member(json, path).or_else(|| path.match_indices('.').find_map(below))
    }

    fn member(&self, json: &'a str, key: &str) -> Option<&'a str> {
        if !json.starts_with('{') {
            return None;
        }
        let mut maps = self.maps.borrow_mut();
        let members = maps.entry(json.as_ptr().addr()).or_insert_with(|| {
            let mut members = json::members(json).unwrap_or_default();
            members.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
            members
        });
        members.binary_search_by(|(held, _)| (**held).cmp(key)).ok().map(|at| members[at].1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;
    use serde_json::json;

    #[test]
    fn a_path_reaches_through_keys_that_hold_dots_and_each_map_is_split_once() {
        let spec = json!({"b": 1, "b.c/d": "é", "long": "x".repeat(LONGEST_VALUE)});
        let object = object(json!({"metadata": {"name": "a"}, "spec": spec}));
        let view = View::new(&object);
        let values =
            ["spec.b", "spec.b.c/d", "spec.b.x", "spec.long"].map(|path| view.value(&Path::Field(path.into())));
        assert_eq!(values.map(Option::unwrap), ["1", "é", "", TOO_LONG]);
        assert_eq!((view.value(&Path::Label("b".into())), view.maps.borrow().len()), (None, 2));
    }
}
