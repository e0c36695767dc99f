//! The model API server: a few names, so that everything collides, and the log of all that they have held.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use trimtab_core::Target;
use trimtab_core::cache::Query;
use trimtab_core::{Name, Object, Resource, Selector, Shape};

/// A kind, a namespace and a name. Each namespace of each kind is a range of them.
pub type Slot = usize;
/// A place in the log, from 1. As the state of a slot, 0 is absence. An object's UID is its first version.
pub type Version = usize;
pub type Snapshot = [Version; SLOTS];

pub const NAMES: usize = 3;
pub const THINGS: usize = 2 * NAMES;
pub const SLOTS: usize = 2 * THINGS;
pub const FINALIZER: &str = "a.io/f";

static RESOURCES: LazyLock<[Arc<Resource>; 2]> = LazyLock::new(|| {
    [("a.io/v1", "Thing", "things"), ("v1", "Secret", "secrets")].map(|(api_version, kind, plural)| {
        let (api_version, kind, plural) = (api_version.into(), kind.into(), plural.into());
        Arc::new(Resource { api_version, kind, plural, namespaced: true, has_status: true, watchable: true })
    })
});
static SLOT_NAMES: LazyLock<[Name; THINGS]> =
    LazyLock::new(|| std::array::from_fn(|slot| Name::new(["a", "b"][slot / NAMES], &slot.to_string())));

pub fn resource(slot: Slot) -> &'static Arc<Resource> {
    &RESOURCES[slot / THINGS]
}

pub fn name(slot: Slot) -> &'static Name {
    &SLOT_NAMES[slot % THINGS]
}

pub fn is_secret(slot: Slot) -> bool {
    slot >= THINGS
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Filter {
    All,
    Red,
    NotRed,
    Large,
}

/// What a get, a list or a watch covers.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub slots: Range<Slot>,
    pub filter: Filter,
}

impl Scope {
    /// The block of `width` slots that holds this one: itself, its namespace or its kind.
    pub fn around(slot: Slot, width: usize, filter: Filter) -> Self {
        let start = slot - slot % width;
        Self { slots: start..start + width, filter }
    }

    pub fn covers(&self, slot: Slot) -> bool {
        self.slots.start <= slot && slot < self.slots.end
    }

    /// Judged on the model's own fields, so that core's selectors are checked and not trusted.
    pub fn holds(&self, state: Option<&Revision>) -> bool {
        let Some(Revision { slot, fields, .. }) = state else { return false };
        self.covers(*slot)
            && match self.filter {
                Filter::All => true,
                Filter::Red => fields.red,
                Filter::NotRed => !fields.red,
                Filter::Large => fields.large,
            }
    }

    pub fn query(&self) -> Query {
        static SELECTORS: LazyLock<[Selector; 4]> = LazyLock::new(|| {
            [("", ""), ("c=red", ""), ("c!=red", ""), ("", "large=true")].map(|(l, f)| Selector::parse(l, f).unwrap())
        });
        Query { namespace: self.namespace().map(Into::into), selector: SELECTORS[self.filter as usize].clone() }
    }

    pub fn target(&self) -> Target {
        Target {
            labels: if self.filter == Filter::Red { "c=red".into() } else { String::new() },
            metadata_only: is_secret(self.slots.start),
            ..Target::new(resource(self.slots.start).clone(), self.namespace())
        }
    }

    fn namespace(&self) -> Option<&'static str> {
        name(self.slots.start).namespace().filter(|_| self.slots.len() < THINGS)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Fields {
    pub red: bool,
    pub large: bool,
    pub finalizer: bool,
    pub terminating: bool,
    pub status: u32,
}

pub struct Revision {
    pub slot: Slot,
    pub uid: Version,
    pub version: Version,
    pub fields: Fields,
    pub at: Instant,
    /// The slot's revision before this one.
    pub previous: Version,
    deleted: bool,
    /// By the arguments of `Server::parsed`. Parsing is most of a step's cost.
    parsed: [[OnceCell<Arc<Object>>; 2]; 2],
}

impl Revision {
    pub fn content(&self) -> (Version, Fields) {
        (self.uid, Fields { status: 0, ..self.fields })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    Recolor,
    Resize,
    Status,
    Finalizer,
    Nothing,
    Delete,
}

impl Edit {
    pub fn any(rng: &mut fastrand::Rng) -> Self {
        use Edit::*;
        [Recolor, Recolor, Recolor, Resize, Status, Finalizer, Nothing, Delete, Delete, Delete][rng.usize(..10)]
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Reply {
    Object {
        version: Version,
        changed: bool,
    },
    /// As on a real server, it tells no version.
    Removed {
        uid: Version,
    },
    NotFound,
    Conflict,
    Listed(Snapshot),
}

#[derive(Default)]
pub struct Server {
    log: Vec<Revision>,
    pub latest: Snapshot,
}

impl Server {
    pub fn version(&self) -> Version {
        self.log.len()
    }

    pub fn revision(&self, version: Version) -> &Revision {
        &self.log[version - 1]
    }

    pub fn state(&self, version: Version) -> Option<&Revision> {
        if version == 0 || self.revision(version).deleted { None } else { Some(self.revision(version)) }
    }

    /// The part of a snapshot that lies in a scope.
    pub fn narrow(&self, snapshot: &Snapshot, scope: &Scope) -> Snapshot {
        let mut narrowed = [0; SLOTS];
        for slot in scope.slots.clone() {
            narrowed[slot] = if scope.holds(self.state(snapshot[slot])) { snapshot[slot] } else { 0 };
        }
        narrowed
    }

    /// Any edit but a deletion creates what is missing. `uid` is a precondition, unless it is 0.
    pub fn write(&mut self, slot: Slot, edit: Edit, uid: Version, at: Instant) -> Reply {
        let (previous, version) = (self.latest[slot], self.version() + 1);
        let held = self.state(previous).map(|held| (held.uid, held.fields));
        match held {
            None if edit == Edit::Delete => return Reply::NotFound,
            _ if uid != 0 && held.is_none_or(|held| held.0 != uid) => return Reply::Conflict,
            _ => {}
        }
        let (uid, mut fields) = held.unwrap_or((version, Fields::default()));
        match edit {
            Edit::Recolor => fields.red ^= true,
            Edit::Resize => fields.large ^= true,
            Edit::Status => fields.status += 1,
            Edit::Finalizer => fields.finalizer ^= true,
            Edit::Delete => fields.terminating = true,
            Edit::Nothing => {}
        }
        if held == Some((uid, fields)) {
            return Reply::Object { version: previous, changed: false };
        }
        let deleted = fields.terminating && !fields.finalizer;
        self.log.push(Revision { slot, uid, version, fields, at, previous, deleted, parsed: Default::default() });
        self.latest[slot] = version;
        if deleted { Reply::Removed { uid } } else { Reply::Object { version, changed: true } }
    }

    pub fn whole(&self, version: Version) -> &Arc<Object> {
        self.parsed(version, false, false)
    }

    /// As a watch has it. A `DELETED` event holds the state before, under the new version.
    pub fn watched(&self, version: Version, deleted: bool) -> &Arc<Object> {
        self.parsed(version, is_secret(self.revision(version).slot), deleted)
    }

    fn parsed(&self, version: Version, metadata_only: bool, as_before: bool) -> &Arc<Object> {
        let revision = self.revision(version);
        revision.parsed[usize::from(metadata_only)][usize::from(as_before)].get_or_init(|| {
            let Revision { slot, uid, fields, .. } = if as_before { self.revision(revision.previous) } else { revision };
            let text = format!(
                r#"{{"metadata":{{"namespace":"{}","name":"{}","uid":"{uid}","resourceVersion":"{version}"{}{}{}}},"large":{},"status":{}}}"#,
                name(*slot).namespace().unwrap(),
                name(*slot).name(),
                if fields.red { r#","labels":{"c":"red"}"# } else { "" },
                if fields.finalizer { format!(r#","finalizers":["{FINALIZER}"]"#) } else { String::new() },
                if fields.terminating { r#","deletionTimestamp":"t""# } else { "" },
                fields.large,
                fields.status,
            );
            Arc::new(Object::parse(&text, resource(*slot), Shape { metadata_only, ..Shape::default() }).unwrap())
        })
    }
}
