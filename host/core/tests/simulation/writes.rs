//! Runs the real write decisions against a model of one object, with a stale cache, a rival and lost replies.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::write::body::Manifest;
use trimtab_core::write::{
    Apply, Delete, EditCondition, Knowledge, Outcome, Owner, Records, Reply, Rights, SetStatus, Step, Write, finalizer,
};
use trimtab_core::{ApiError, ApiErrorKind, CallId, Error, Name, Object, Resource, Shape, options};

use crate::server::{self, FINALIZER};

const SEEDS: u64 = 500;
const PRIMARY_UID: &str = "primary";

fn things() -> &'static Arc<Resource> {
    server::resource(0)
}

fn parse(object: &Value) -> Arc<Object> {
    Arc::new(Object::parse(&object.to_string(), things(), Shape::default()).unwrap())
}

fn owner(primary: &Object) -> Owner<'_> {
    Owner { module: "m", controller: "c", resource: things(), primary, blocks_deletion: false }
}

fn refusal(kind: ApiErrorKind) -> ApiError {
    ApiError { kind, ..Error::invalid("refused by the model").into() }
}

struct Model {
    rng: fastrand::Rng,
    name: Name,
    /// Every state that the name has had. Null is absence.
    states: Vec<Value>,
    /// The cache is at this state.
    cached: usize,
    is_calm: bool,
    /// The states before and after each of the host's writes.
    writes: Vec<(Value, Value)>,
    records: Records,
}

impl Model {
    fn new(seed: u64, name: &str, first: Value) -> Self {
        let (rng, name) = (fastrand::Rng::with_seed(seed), Name::new("ns", name));
        let mut model = Self {
            rng,
            name,
            states: Vec::new(),
            cached: 0,
            is_calm: false,
            writes: Vec::new(),
            records: Records::default(),
        };
        model.store(first);
        model
    }

    fn of_primary(seed: u64) -> (Self, Arc<Object>) {
        let model = Self::new(seed, "primary", json!({"metadata": {"uid": PRIMARY_UID, "finalizers": ["theirs"]}}));
        let primary = parse(model.live());
        (model, primary)
    }

    fn live(&self) -> &Value {
        self.states.last().unwrap_or(&Value::Null)
    }

    fn store(&mut self, mut object: Value) {
        if object.is_object() {
            let version = self.states.len() + 2;
            let metadata = &mut object["metadata"];
            json_patch::merge(
                metadata,
                &json!({"namespace": "ns", "name": self.name.name(), "resourceVersion": version.to_string()}),
            );
            if metadata["uid"].is_null() {
                metadata["uid"] = format!("uid-{version}").into();
            }
        }
        self.states.push(object);
    }

    fn rival(&mut self) {
        let mut object = self.live().clone();
        match self.rng.u8(..12) {
            _ if self.is_calm => return,
            0 => object = Value::Null,
            1 => object = json!({"metadata": {"finalizers": [FINALIZER]}, "spec": "a stranger's"}),
            _ if object.is_null() => return,
            2 => object["spec"] = "drifted".into(),
            3 | 4 => {
                let list = &mut object["metadata"]["finalizers"];
                *list = [json!(format!("theirs-{}", self.states.len()))].into_iter().chain(items(list)).collect();
            }
            5 | 6 => {
                object["status"]["conditions"] = json!([{"type": "Theirs", "status": "True", "n": self.states.len()}])
            }
            _ => return,
        }
        self.store(object);
    }

    fn serve(&mut self, request: &Request) -> Result<Reply, ApiError> {
        let (before, body): (Value, Value) = (self.live().clone(), serde_json::from_str(&request.body).unwrap());
        let differs = |key: &str| body["metadata"][key].is_string() && body["metadata"][key] != before["metadata"][key];
        let (mut after, is_status) = (before.clone(), request.subresource.is_some());
        match request.verb {
            Verb::Apply { .. } if before.is_null() && !is_status && differs("uid") => {
                return Err(refusal(ApiErrorKind::Conflict));
            }
            Verb::Apply { .. } if before.is_null() && !is_status => after = body.clone(),
            _ if before.is_null() => return Err(refusal(ApiErrorKind::NotFound)),
            Verb::Delete => after = Value::Null,
            Verb::Patch(PatchType::Json) => {
                let patch: json_patch::Patch = serde_json::from_value(body).unwrap();
                json_patch::patch(&mut after, &patch)
                    .map_err(|_| refusal(ApiErrorKind::Invalid { fields: [].into() }))?;
            }
            _ if differs("resourceVersion") => return Err(refusal(ApiErrorKind::Conflict)),
            // As on a custom resource, `/status` ignores the UID.
            _ if is_status => json_patch::merge(&mut after["status"], &body["status"]),
            _ if differs("uid") => return Err(refusal(ApiErrorKind::WrongUid)),
            _ => json_patch::merge(&mut after, &body),
        }
        if after != before {
            self.store(after);
        }
        self.writes.push((before, self.live().clone()));
        if !self.is_calm && self.rng.u8(..8) == 0 {
            return Err(ApiError { may_have_landed: true, ..Error::unavailable("the reply was lost").into() });
        }
        Ok(self.read_live())
    }

    fn read_live(&mut self) -> Reply {
        self.cached = self.states.len() - 1;
        Reply { object: self.live().is_object().then(|| parse(self.live())), body: self.live().to_string() }
    }

    fn read_cache(&mut self) -> Option<Arc<Object>> {
        self.rival();
        self.cached = if self.is_calm { self.states.len() - 1 } else { self.rng.usize(self.cached..self.states.len()) };
        Some(&self.states[self.cached]).filter(|state| state.is_object()).map(parse)
    }

    fn perform(&mut self, mut write: impl Write) -> Result<Outcome, ApiError> {
        let mut step = write.plan(self.read_cache(), &mut self.records)?;
        loop {
            self.rival();
            step = match step {
                Step::Send { request, .. } => write.on_reply(self.serve(&request), &mut self.records)?,
                Step::Get | Step::GetLive => write.on_read(self.read_live(), &mut self.records)?,
                Step::Done(outcome) => return Ok(outcome),
            };
        }
    }

    /// Writes through the rival's changes, and then three times in peace. Returns the last outcome.
    fn run(&mut self, mut write: impl FnMut(&mut Self) -> Result<Outcome, ApiError>) -> Result<Outcome, ApiError> {
        (0..self.rng.u8(..6)).for_each(|_| drop(write(self)));
        self.is_calm = true;
        drop(write(self));
        let sent = self.writes.len();
        drop(write(self));
        let outcome = write(self);
        assert_eq!(self.writes.len(), sent, "rule 4: it writes at rest");
        outcome
    }

    fn assert_wrote_only_the_primary(&self) {
        assert!(self.writes.iter().all(|(before, _)| before["metadata"]["uid"] == PRIMARY_UID), "{:?}", self.writes);
    }

    fn has_primary(&self) -> bool {
        self.live()["metadata"]["uid"] == PRIMARY_UID
    }
}

fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}

#[test]
fn an_apply_never_lands_on_a_stranger_and_in_peace_repairs_its_child_and_rests() {
    let (primary, mut refusals) = (Model::of_primary(0).1, 0);
    for seed in 0..SEEDS {
        let mut model = Model::new(seed, "child", Value::Null);
        let outcome = model.run(|model| {
            let manifest = Manifest::parse(r#"{"metadata":{"name":"child","namespace":"ns"},"spec":"wanted"}"#)?;
            let (object, rights) =
                ((manifest, things().clone(), model.name.clone()), Rights { may_get: true, may_store: true });
            let apply =
                Apply::new(owner(&primary), object, options::Apply::default(), CallId::of(0), rights, &model.records)?;
            model.perform(apply)
        });
        let is_ours = |object: &Value| object["metadata"]["ownerReferences"][0]["uid"] == PRIMARY_UID;
        assert!(model.writes.iter().all(|(before, _)| before.is_null() || is_ours(before)), "seed {seed}");
        match outcome {
            Ok(_) => assert!(is_ours(model.live()) && model.live()["spec"] == "wanted", "seed {seed}"),
            Err(failure) => {
                assert!(failure.error.is("AlreadyOwned") && !is_ours(model.live()), "seed {seed}: {failure}");
                refusals += 1;
            }
        }
    }
    assert!(refusals > 0 && refusals < SEEDS);
}

#[test]
fn a_status_write_keeps_others_conditions_and_stays_off_a_namesake() {
    let now = || "now".to_owned();
    for seed in 0..SEEDS {
        let (mut model, primary) = Model::of_primary(seed);
        let ready = r#"{"type":"Ready","status":"True"}"#;
        let status = format!(r#"{{"phase":"up","conditions":[{ready}]}}"#);
        let outcome = model.run(|model| match seed % 2 {
            0 => model.perform(SetStatus::new(owner(&primary), &status, now)),
            _ => model.perform(EditCondition::set(owner(&primary), ready, now)?),
        });
        model.assert_wrote_only_the_primary();
        let of_type =
            |state: &Value, name: &str| items(&state["status"]["conditions"]).into_iter().find(|it| it["type"] == name);
        assert!(
            model.writes.iter().all(|(before, after)| of_type(before, "Theirs") == of_type(after, "Theirs")),
            "seed {seed}"
        );
        assert_eq!(matches!(outcome, Ok(Outcome::PrimaryGone)), !model.has_primary(), "seed {seed}");
        assert!(!model.has_primary() || of_type(model.live(), "Ready").is_some(), "seed {seed}");
    }
}

#[test]
fn a_finalizer_comes_and_goes_alone_and_only_on_the_primary() {
    for seed in 0..SEEDS {
        let (mut model, primary) = Model::of_primary(seed);
        let has_ours = |model: &Model| items(&model.live()["metadata"]["finalizers"]).contains(&FINALIZER.into());
        model.run(|model| model.perform(finalizer::Add::new(owner(&primary), FINALIZER, "ns/h", |_| true))).unwrap();
        assert!(!model.has_primary() || has_ours(&model), "seed {seed}");
        model.is_calm = false;
        model.run(|model| model.perform(finalizer::Remove::new(owner(&primary), FINALIZER))).unwrap();
        assert!(!model.has_primary() || !has_ours(&model), "seed {seed}");
        model.assert_wrote_only_the_primary();
        let others = |state: &Value| {
            items(&state["metadata"]["finalizers"]).into_iter().filter(|it| it != FINALIZER).collect::<Vec<_>>()
        };
        assert!(model.writes.iter().all(|(before, after)| others(before) == others(after)), "seed {seed}");
    }
}

#[test]
fn a_deletion_ends_with_the_object_gone_and_then_rests() {
    for seed in 0..SEEDS {
        let mut model = Model::new(seed, "old", json!({"metadata": {}}));
        let delete = |model: &mut Model| {
            model.perform(Delete::new(things(), &model.name.clone(), options::Delete::default(), Knowledge::Watched))
        };
        assert!(matches!(model.run(delete), Ok(Outcome::Skipped(_))) && model.live().is_null(), "seed {seed}");
    }
}

/// These answers come from no state of the model, so each is given by hand.
#[test]
fn an_apply_hands_over_what_it_created_and_tries_again_without_nulls() {
    let (primary, mut records) = (Model::of_primary(0).1, Records::default());
    let manifest = Manifest::parse(r#"{"metadata":{"name":"a"},"spec":{"size":1,"gone":null}}"#).unwrap();
    let (object, rights) =
        ((manifest, things().clone(), Name::new("ns", "a")), Rights { may_get: true, may_store: true });
    let mut apply =
        Apply::new(owner(&primary), object, options::Apply::default(), CallId::of(0), rights, &records).unwrap();
    let body = |step: Result<Step, ApiError>| match step {
        Ok(Step::Send { request, .. }) => request.body,
        other => panic!("{other:?}"),
    };
    assert!(body(apply.plan(None, &mut records)).contains("gone"));
    assert!(!body(apply.on_reply(Err(refusal(ApiErrorKind::NullRefused)), &mut records)).contains("gone"));

    let conflict = || Err(refusal(ApiErrorKind::FieldConflict { updaters: ["trimtab/m/c".into()].into() }));
    assert!(matches!(apply.on_reply(conflict(), &mut records), Ok(Step::GetLive)));
    let live = json!({"metadata": {"managedFields": [{"manager": "trimtab/m/c", "operation": "Update"}]}});
    let found = Reply { body: live.to_string(), object: None };
    assert!(body(apply.on_read(found, &mut records)).contains("/metadata/managedFields/0/operation"));
    assert!(body(apply.on_reply(Ok(Reply::default()), &mut records)).contains("size"));
    assert!(apply.on_reply(Err(refusal(ApiErrorKind::NullRefused)), &mut records).is_err());
}
