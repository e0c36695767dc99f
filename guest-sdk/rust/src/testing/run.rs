//! Questions about a finished run.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Call, object};
use crate::raw::Kind;
use crate::{Condition, StaticKind};

/// What a function returned, and the calls that it made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run<T> {
    /// What the function returned.
    pub result: T,
    /// Every call, in order, failed ones too.
    pub calls: Vec<Call>,
}

impl<T> Run<T> {
    /// The calls that [write an object](Call::is_write).
    pub fn writes(&self) -> Vec<&Call> {
        self.calls.iter().filter(|call| call.is_write()).collect()
    }

    /// The objects of this kind that were applied.
    pub fn applied<K: StaticKind + DeserializeOwned>(&self) -> Vec<K> {
        self.each(|call| match call {
            Call::Apply { object, .. } => typed(object),
            _ => None,
        })
    }

    /// The objects of this kind that were created.
    pub fn created<K: StaticKind + DeserializeOwned>(&self) -> Vec<K> {
        self.each(|call| match call {
            Call::Create { object, .. } => typed(object),
            _ => None,
        })
    }

    /// The names of the objects of this kind that were deleted.
    pub fn deleted<K: StaticKind>(&self) -> Vec<&str> {
        self.each(|call| match call {
            Call::Delete { target, .. } if target.kind == kind::<K>() => Some(&*target.name),
            _ => None,
        })
    }

    /// Whether this kind was pruned.
    pub fn pruned<K: StaticKind>(&self) -> bool {
        self.calls.contains(&Call::Prune { kind: kind::<K>() })
    }

    /// The last status that was set.
    pub fn status<S: DeserializeOwned>(&self) -> Option<S> {
        self.calls.iter().rev().find_map(|call| match call {
            Call::SetStatus { status } => Some(object(status.clone())),
            _ => None,
        })
    }

    /// The condition of this type as the run left it, whether set alone or in a status.
    pub fn condition(&self, wanted: &str) -> Option<Condition> {
        let is_wanted = |condition: &&Value| condition["type"] == wanted;
        let last = self.calls.iter().rev().find_map(|call| match call {
            Call::SetCondition { condition } => Some(condition).filter(is_wanted).map(Some),
            Call::SetStatus { status } => status["conditions"].as_array()?.iter().find(is_wanted).map(Some),
            Call::RemoveCondition { type_ } if type_ == wanted => Some(None),
            _ => None,
        });
        last.flatten().cloned().map(object)
    }

    /// The earliest time at which the run asked to be repeated.
    pub fn requeue_after(&self) -> Option<Duration> {
        let delays = self.each(|call| match call {
            Call::RequeueAfter { delay } => Some(*delay),
            _ => None,
        });
        delays.into_iter().min()
    }

    /// The reasons of the Events that were recorded.
    pub fn events(&self) -> Vec<&str> {
        self.each(|call| match call {
            Call::Event { reason, .. } => Some(&**reason),
            _ => None,
        })
    }

    fn each<'a, R>(&'a self, pick: impl Fn(&'a Call) -> Option<R>) -> Vec<R> {
        self.calls.iter().filter_map(pick).collect()
    }
}

fn kind<K: StaticKind>() -> Kind {
    Kind { api_version: K::api_version(&()).into(), kind: K::kind(&()).into() }
}

fn typed<K: StaticKind + DeserializeOwned>(manifest: &Value) -> Option<K> {
    super::store::is_kind(manifest, &kind::<K>()).then(|| object(manifest.clone()))
}
