//! The marks that make an object a child, and who may take over which object.
//!
//! These hashes are stored in clusters. They must never change.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::body::Manifest;
use crate::options::Ownership;
use crate::{Error, Name, Object, Resource, Result, reason};

pub const OWNER_LABEL: &str = "trimtab.dev/owner";
const TRACKED_ANNOTATION: &str = "trimtab.dev/tracked";

/// Why an existing object may be applied as a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Held,
    Adopted,
}

#[derive(Deserialize)]
struct Reference {
    kind: String,
    name: String,
    uid: String,
    controller: Option<bool>,
}

fn controller_of(object: &Object) -> Option<Reference> {
    object.metadata::<Vec<Reference>>("ownerReferences")?.into_iter().find(|owner| owner.controller == Some(true))
}

pub(super) fn digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\0"))[..16])
}

/// Binds an owner's label to one object: by name, or by the prefix from which its name was generated.
fn binding(owner: &str, resource: &Resource, namespace: Option<&str>, field: &str, name: &str) -> String {
    digest(&[owner, resource.group(), &resource.kind, namespace.unwrap_or_default(), field, name])
}

/// Whether the object's own marks were made for it, and not copied from another.
fn is_tracked(resource: &Resource, object: &Object) -> bool {
    let (Some(owner), Some(mark)) = (object.label(OWNER_LABEL), object.annotation(TRACKED_ANNOTATION)) else {
        return false;
    };
    let (namespace, name) = (object.name().namespace(), object.name().name());
    // The server cuts a long prefix to 58 characters.
    let prefix = object
        .metadata::<String>("generateName")
        .filter(|prefix| name.starts_with(&prefix[..prefix.floor_char_boundary(58)]));
    mark == binding(&owner, resource, namespace, "name", name)
        || prefix.is_some_and(|prefix| mark == binding(&owner, resource, namespace, "generateName", &prefix))
}

/// One key, as the owner of children.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub module: &'a str,
    pub controller: &'a str,
    pub resource: &'a Arc<Resource>,
    pub primary: &'a Object,
    /// Needs a right of its own on some clusters.
    pub blocks_deletion: bool,
}

impl Owner<'_> {
    pub fn label(&self) -> String {
        digest(&[self.module, self.controller, self.primary.uid()])
    }

    /// Whether this is the primary's name.
    pub fn is_primary(&self, resource: &Resource, name: &Name) -> bool {
        name == self.primary.name() && resource.same_objects(self.resource)
    }

    /// Whether this is a state of the primary, and not of a namesake.
    pub fn is(&self, object: &Object) -> bool {
        object.uid() == self.primary.uid()
    }

    /// The field manager of applies and creates.
    pub fn manager(&self, ownership: Ownership) -> String {
        let (shared, name) = (format!("trimtab/{}/{}", self.module, self.controller), self.primary.name());
        match ownership {
            Ownership::None => {
                format!("{shared}/{}", &digest(&[name.namespace().unwrap_or_default(), name.name()])[..16])
            }
            Ownership::Owned | Ownership::Tracked => shared,
        }
    }

    /// The field manager of patches: another one, so that an apply never drops what a patch set.
    pub fn patch_manager(&self) -> String {
        self.manager(Ownership::Owned) + "/patch"
    }

    pub fn is_child(&self, resource: &Resource, object: &Object) -> bool {
        object.label(OWNER_LABEL).is_some_and(|label| label == self.label())
            && (self.controls(object) || is_tracked(resource, object))
    }

    fn controls(&self, object: &Object) -> bool {
        controller_of(object).is_some_and(|owner| owner.uid == self.primary.uid())
    }

    pub fn claim(&self, resource: &Resource, object: &Object, adopt: bool) -> Result<Claim> {
        if self.controls(object) || self.is_child(resource, object) {
            return Ok(Claim::Held);
        }
        let why = match controller_of(object) {
            Some(owner) => format!("{} {} controls it. Delete it, or use another name", owner.kind, owner.name),
            None if is_tracked(resource, object) => "it is another key's tracked child. Delete it, or use another name".into(),
            None if adopt => return Ok(Claim::Adopted),
            None => "it is not this primary's child. Apply with adopt to take it over, or with ownership none to set fields on it".into(),
        };
        Err(Error::new(reason::ALREADY_OWNED, format!("{} {} exists, and {why}", resource.kind, object.name())))
    }

    /// Adds a child's marks. `name`'s second part is empty if the server is to generate it.
    pub fn mark(&self, manifest: &mut Manifest, resource: &Resource, name: &Name, ownership: Ownership) -> Result<()> {
        // Marks that came along with an object that was read are not the guest's to set.
        for (map, key) in [("labels", OWNER_LABEL), ("annotations", TRACKED_ANNOTATION)] {
            let emptied = manifest
                .metadata
                .get_mut(map)
                .and_then(Value::as_object_mut)
                .is_some_and(|map| map.remove(key).is_some() && map.is_empty());
            if emptied {
                manifest.metadata.remove(map);
            }
        }
        if ownership == Ownership::None {
            return Ok(());
        }
        if self.is_primary(resource, name) {
            return Err(Error::invalid("the primary cannot be its own child: apply it with ownership none"));
        }
        let label = self.label();
        if ownership == Ownership::Tracked {
            let mark = match manifest.text("generateName").filter(|_| name.name().is_empty()) {
                Some(prefix) => binding(&label, resource, name.namespace(), "generateName", prefix),
                None => binding(&label, resource, name.namespace(), "name", name.name()),
            };
            manifest.metadata.entry("annotations").or_insert(Value::Null)[TRACKED_ANNOTATION] = mark.into();
        } else {
            self.refer(manifest, resource, name)?;
        }
        manifest.metadata.entry("labels").or_insert(Value::Null)[OWNER_LABEL] = label.into();
        Ok(())
    }

    fn refer(&self, manifest: &mut Manifest, resource: &Resource, name: &Name) -> Result<()> {
        let primary = self.primary.name();
        if let Some(home) = primary.namespace().filter(|home| name.namespace() != Some(home)) {
            return Err(Error::invalid(format!(
                "{} {name} cannot be owned, as Kubernetes allows that only in the primary's namespace, {home}. Use \
                 ownership tracked, and remove it in finalize",
                resource.kind
            )));
        }
        let mut references = match manifest.metadata.remove("ownerReferences") {
            Some(Value::Array(references)) => references,
            _ => Vec::new(),
        };
        references.retain(|reference| reference["uid"] != self.primary.uid());
        if references.iter().any(|reference| reference["controller"] == true) {
            return Err(Error::invalid("an owned object cannot name another controller in its ownerReferences"));
        }
        let mut reference = json!({
            "apiVersion": self.resource.api_version, "kind": self.resource.kind,
            "name": primary.name(), "uid": self.primary.uid(), "controller": true,
        });
        if self.blocks_deletion {
            reference["blockOwnerDeletion"] = true.into();
        }
        references.push(reference);
        manifest.metadata.insert("ownerReferences".into(), references.into());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{object, thing, things};

    fn owner<'a>(resource: &'a Arc<Resource>, primary: &'a Object) -> Owner<'a> {
        Owner { module: "m", controller: "c", resource, primary, blocks_deletion: false }
    }

    fn marked(owner: &Owner<'_>, namespace: &str, ownership: Ownership) -> Result<Value> {
        let mut manifest = Manifest::parse(&json!({"metadata": {"namespace": namespace, "name": "kid"}}).to_string())?;
        owner.mark(&mut manifest, owner.resource, &Name::new(namespace, "kid"), ownership)?;
        Ok(serde_json::from_str(&manifest.render(&[])).unwrap())
    }

    #[test]
    fn stored_marks_and_managers_never_change() {
        let (resource, primary) = (things(), thing("web", 1, 1, "red"));
        let owner = owner(&resource, &primary);
        let child = marked(&owner, "far", Ownership::Tracked).unwrap();
        assert_eq!(child["metadata"]["labels"][OWNER_LABEL], "3e79f9c00c2c0cc96de4aa9dcdf788c7");
        assert_eq!(child["metadata"]["annotations"][TRACKED_ANNOTATION], "785a4ab3429472cd08cf3a5cf8e62f96");
        assert_eq!(owner.manager(Ownership::Owned), "trimtab/m/c");
        assert_eq!(owner.manager(Ownership::None), "trimtab/m/c/8de42b9cc70539e7");
    }

    #[test]
    fn a_copy_of_the_marks_makes_no_child() {
        let (resource, primary) = (things(), thing("web", 1, 1, "red"));
        let owner = owner(&resource, &primary);
        let child = marked(&owner, "far", Ownership::Tracked).unwrap();
        assert!(owner.is_child(&resource, &object(child.clone())));
        for (key, value) in [("name", "copy"), ("namespace", "other")] {
            let mut copy = child.clone();
            copy["metadata"][key] = value.into();
            assert!(!owner.is_child(&resource, &object(copy)));
        }
    }

    #[test]
    fn only_an_object_without_a_controller_is_adopted_and_only_on_request() {
        let (resource, primary, rival) = (things(), thing("web", 1, 1, "red"), thing("rival", 2, 1, "red"));
        let (ours, theirs) = (owner(&resource, &primary), owner(&resource, &rival));
        let claim = |existing: Value, adopt| ours.claim(&resource, &object(existing), adopt).ok();
        let stray = json!({"metadata": {"name": "kid"}});
        assert_eq!((claim(stray.clone(), false), claim(stray, true)), (None, Some(Claim::Adopted)));
        for ownership in [Ownership::Owned, Ownership::Tracked] {
            assert_eq!(claim(marked(&theirs, "ns", ownership).unwrap(), true), None);
        }
        let predecessor = Owner { module: "old", ..owner(&resource, &primary) };
        assert_eq!(claim(marked(&predecessor, "ns", Ownership::Owned).unwrap(), false), Some(Claim::Held));
        assert!(marked(&ours, "far", Ownership::Owned).unwrap_err().message.contains("tracked"));
    }
}
