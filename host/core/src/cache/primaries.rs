//! Which objects of a watch are a controller's primaries.

use crate::write::finalizer;
use crate::{Object, Selector, View};

#[derive(Clone, Debug, Default)]
pub struct Primaries {
    pub selector: Selector,
    pub finalizer: Option<String>,
    /// This handler's name in a finalizer's mark.
    pub owner: String,
    pub ignore_status_changes: bool,
}

/// Who should finalize an object that is being deleted.
#[derive(Debug, PartialEq, Eq)]
pub enum Finalizing {
    Ours,
    /// Another Handler reconciled it last.
    Theirs(String),
    /// It has no mark, and this controller does not select it.
    Unknown,
}

impl Primaries {
    pub fn include(&self, object: &Object) -> bool {
        self.admit(&View::new(object))
    }

    pub fn finalizing(&self, object: &View<'_>) -> Finalizing {
        // Modules under `run` and `dev` have no namespace in their names, and no Handler that could be waited for.
        let is_handler = |owner: &str| owner.split('[').next().is_some_and(|name| name.contains('/'));
        match self.finalizer.as_ref().and_then(|name| finalizer::owner(object.object(), name)) {
            Some(owner) if owner == self.owner => Finalizing::Ours,
            Some(owner) if is_handler(&owner) || !self.selector.matches(object) => Finalizing::Theirs(owner.into()),
            None if !self.selector.matches(object) => Finalizing::Unknown,
            _ => Finalizing::Ours,
        }
    }

    /// Whether the object has the finalizer, and is not known to be another Handler's.
    pub fn would_finalize(&self, object: &View<'_>) -> bool {
        self.holds_finalizer(object) && !matches!(self.finalizing(object), Finalizing::Theirs(_))
    }

    fn holds_finalizer(&self, object: &View<'_>) -> bool {
        self.finalizer.as_ref().is_some_and(|finalizer| object.has_finalizer(finalizer))
    }

    /// A terminating object is only ever finalized, whether or not it is still selected. One that is selected and
    /// another's is included too, so that its run can say if that Handler has gone.
    fn admit(&self, view: &View<'_>) -> bool {
        if view.object().terminating() {
            self.would_finalize(view) || self.holds_finalizer(view) && self.selector.matches(view)
        } else {
            self.selector.matches(view)
        }
    }

    pub(super) fn woken_by(&self, sides: &[Option<View<'_>>; 2]) -> bool {
        match sides.each_ref().map(|side| side.as_ref().filter(|view| self.admit(view))) {
            [Some(old), Some(new)] => !self.ignore_status_changes || old.object().content() != new.object().content(),
            [old, new] => old.is_some() || new.is_some(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::object;

    #[test]
    fn only_the_handler_that_last_reconciled_an_object_finalizes_it() {
        let selector = Selector::parse("tier=blue", "").unwrap();
        let blue = Primaries { selector, finalizer: Some("x/y".into()), owner: "a/blue".into(), ..Default::default() };
        let theirs = |owner: &str| Finalizing::Theirs(owner.into());
        for (tier, owner, expected) in [
            ("green", Some("a/blue"), Finalizing::Ours),
            ("blue", Some("a/green"), theirs("a/green")),
            ("blue", None, Finalizing::Ours),
            ("green", None, Finalizing::Unknown),
            ("blue", Some("local[example.com/tier]"), Finalizing::Ours),
            ("green", Some("local"), theirs("local")),
        ] {
            let annotations = owner.map_or(json!({}), |owner| json!({finalizer::mark("x/y"): owner}));
            let object =
                object(json!({"metadata": {"name": "a", "labels": {"tier": tier}, "annotations": annotations}}));
            assert_eq!(blue.finalizing(&View::new(&object)), expected, "{tier} {owner:?}");
        }
    }
}
