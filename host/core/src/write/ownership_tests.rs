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
    assert_eq!(child["metadata"]["labels"][PARENT_LABEL], "dfa6fe7a6acb33b34aeff02adb5a1918");
    assert_eq!(child["metadata"]["annotations"][CHILD_ANNOTATION], "ef5dc67fcafb44d801009683cd531277");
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
fn a_namesake_inherits_a_child_unless_it_is_a_copy_or_something_controls_it() {
    let (resource, old, new) = (things(), thing("web", 1, 1, "red"), thing("web", 2, 1, "red"));
    let (old, new) = (owner(&resource, &old), owner(&resource, &new));
    let claim = |child: &Value| new.claim(&resource, &object(child.clone()), false).ok();
    for ownership in [Ownership::Owned, Ownership::Tracked] {
        let mut child = marked(&old, "ns", ownership).unwrap();
        assert_eq!(claim(&child).is_some(), ownership == Ownership::Tracked);
        child["metadata"]["ownerReferences"].take();
        assert_eq!(claim(&child), Some(Claim::Inherited));
        let mut remarked = child.clone();
        json_patch::merge(&mut remarked, &new.missing_marks(&resource, &object(child.clone())).unwrap());
        assert_eq!((claim(&remarked), new.missing_marks(&resource, &object(remarked))), (Some(Claim::Held), None));
        child["metadata"]["name"] = "copy".into();
        assert_eq!(claim(&child), None);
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
