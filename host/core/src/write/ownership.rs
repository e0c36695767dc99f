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
/// Names the primary by its name and not by its UID, so it holds after a restore from backup.
pub const PARENT_LABEL: &str = "trimtab.dev/parent";
const CHILD_ANNOTATION: &str = "trimtab.dev/child";

/// A label, and the annotation that binds it to one object.
type Mark = (&'static str, &'static str);
const BY_UID: Mark = (OWNER_LABEL, TRACKED_ANNOTATION);
const BY_NAME: Mark = (PARENT_LABEL, CHILD_ANNOTATION);

/// Why an existing object may be applied as a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Held,
    Adopted,
    /// A namesake of the primary made it.
    Inherited,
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

/// Whether the object's mark was made for it, and not copied from another.
fn bears((label, annotation): Mark, resource: &Resource, object: &Object) -> bool {
    let (Some(owner), Some(mark)) = (object.label(label), object.annotation(annotation)) else { return false };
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

    pub fn parent_label(&self) -> String {
        let (name, (group, kind)) = (self.primary.name(), (self.resource.group(), &self.resource.kind));
        digest(&[self.module, self.controller, group, kind, name.namespace().unwrap_or_default(), name.name()])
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
        match self.has_label(object) {
            true => self.controls(object) || bears(BY_UID, resource, object),
            false => {
                self.is_parent_of(resource, object) && controller_of(object).is_none_or(|it| self.is_named_by(&it))
            }
        }
    }

    /// Whether it is a child that has lost its owner reference. A deletion that orphans the children does that too.
    pub fn has_lost(&self, resource: &Resource, object: &Object) -> bool {
        controller_of(object).is_none()
            && !bears(BY_UID, resource, object)
            && self.has_label(object)
            && self.is_parent_of(resource, object)
    }

    /// For a child that a namesake made, or that lacks the mark by name: a merge patch that gives it this key's marks.
    pub fn missing_marks(&self, resource: &Resource, object: &Object) -> Option<Value> {
        if !object.labels().contains("trimtab.dev/") || object.terminating() || !self.is_child(resource, object) {
            return None;
        }
        if self.has_label(object) && self.is_parent_of(resource, object) {
            return None;
        }
        let references: Option<Value> = object.metadata("ownerReferences");
        let metadata = json!({"resourceVersion": object.resource_version(), "ownerReferences": references});
        let mut manifest = Manifest::parse(&json!({"metadata": metadata}).to_string()).ok()?;
        let is_tracked = object.annotation(TRACKED_ANNOTATION).is_some();
        self.mark(
            &mut manifest,
            resource,
            object.name(),
            if is_tracked { Ownership::Tracked } else { Ownership::Owned },
        )
        .ok()?;
        if self.controls(object) {
            manifest.metadata.remove("ownerReferences");
        }
        Some(json!({"metadata": manifest.metadata}))
    }

    /// Some clusters let only those who may delete an object change its owner references, so a fitting one stays as it is.
    pub(super) fn keep_reference(&self, manifest: &mut Manifest, object: &Object) {
        let is_ours = |reference: &Value| reference["uid"] == self.primary.uid() && reference["controller"] == true;
        let references = manifest.metadata.get_mut("ownerReferences").and_then(Value::as_array_mut);
        let Some(wanted) = references.and_then(|all| all.iter_mut().find(|it| is_ours(it))) else { return };
        let held = object.metadata::<Vec<Value>>("ownerReferences").unwrap_or_default().into_iter().find(is_ours);
        // One to another version would dangle once the CRD drops that.
        if let Some(mut held) = held {
            held["apiVersion"] = wanted["apiVersion"].take();
            *wanted = held;
        }
    }

    /// False for a child that the first release made, until it is next written.
    pub fn has_parent_label(&self, object: &Object) -> bool {
        object.label(PARENT_LABEL).is_some_and(|label| label == self.parent_label())
    }

    fn has_label(&self, object: &Object) -> bool {
        object.label(OWNER_LABEL).is_some_and(|label| label == self.label())
    }

    fn is_parent_of(&self, resource: &Resource, object: &Object) -> bool {
        self.has_parent_label(object) && bears(BY_NAME, resource, object)
    }

    fn is_named_by(&self, reference: &Reference) -> bool {
        reference.uid == self.primary.uid()
    }

    fn controls(&self, object: &Object) -> bool {
        controller_of(object).is_some_and(|owner| self.is_named_by(&owner))
    }

    pub fn claim(&self, resource: &Resource, object: &Object, adopt: bool) -> Result<Claim> {
        if self.controls(object) {
            return Ok(Claim::Held);
        }
        if self.is_child(resource, object) {
            return Ok(if self.has_label(object) { Claim::Held } else { Claim::Inherited });
        }
        let why = match controller_of(object) {
            Some(owner) => format!("{} {} controls it. Delete it, or use another name", owner.kind, owner.name),
            None if bears(BY_UID, resource, object) => "it is another key's tracked child. Delete it, or use another name".into(),
            None if adopt => return Ok(Claim::Adopted),
            None => "it is not this primary's child. Apply with adopt to take it over, or with ownership none to set fields on it".into(),
        };
        Err(Error::new(reason::ALREADY_OWNED, format!("{} {} exists, and {why}", resource.kind, object.name())))
    }

    /// Adds a child's marks. `name`'s second part is empty if the server is to generate it.
    pub fn mark(&self, manifest: &mut Manifest, resource: &Resource, name: &Name, ownership: Ownership) -> Result<()> {
        // Marks that came along with an object that was read are not the guest's to set.
        for (map, key) in [BY_UID, BY_NAME].into_iter().flat_map(|mark| [("labels", mark.0), ("annotations", mark.1)]) {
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
        if ownership == Ownership::Owned {
            self.refer(manifest, resource, name)?;
        }
        for (mark, label) in [(BY_UID, self.label()), (BY_NAME, self.parent_label())] {
            // An owner reference binds an owned child to the UID.
            if mark == BY_NAME || ownership == Ownership::Tracked {
                let binding = match manifest.text("generateName").filter(|_| name.name().is_empty()) {
                    Some(prefix) => binding(&label, resource, name.namespace(), "generateName", prefix),
                    None => binding(&label, resource, name.namespace(), "name", name.name()),
                };
                manifest.metadata.entry("annotations").or_insert(Value::Null)[mark.1] = binding.into();
            }
            manifest.metadata.entry("labels").or_insert(Value::Null)[mark.0] = label.into();
        }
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
#[path = "ownership_tests.rs"]
mod tests;
