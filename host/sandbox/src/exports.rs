//! The functions that a module exports, each called in a new instance.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::InstancePre;
use wasmtime::error::Context;

use crate::imports::bindings::exports::trimtab::controller::{converter, descriptor, mutator, reconciler, validator};
use crate::instance::Guest;
use crate::{Fault, Host, Limits, Module, Turns};

/// The interfaces that a module may do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Export {
    Validator,
    Mutator,
    Converter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryPoint {
    Reconcile,
    Finalize,
}

#[derive(Clone, Copy, Debug)]
pub enum Retry {
    Backoff,
    After(Duration),
    OnChange,
}

#[derive(Debug)]
pub struct Failure {
    pub reason: String,
    pub message: String,
    pub retry: Retry,
}

/// What a guest returned.
#[derive(Debug)]
pub enum Verdict {
    Done,
    /// `finalize` has more to do.
    Pending,
    Failed(Failure),
}

impl From<reconciler::Failure> for Verdict {
    fn from(reconciler::Failure { reason, message, retry }: reconciler::Failure) -> Self {
        let retry = match retry {
            reconciler::Retry::Backoff => Retry::Backoff,
            reconciler::Retry::After(milliseconds) => Retry::After(Duration::from_millis(milliseconds)),
            reconciler::Retry::OnChange => Retry::OnChange,
        };
        Self::Failed(Failure { reason, message, retry })
    }
}

/// What a webhook says of a request.
#[derive(Debug, Default)]
pub struct Judgement {
    /// Each is a field's path and a message.
    pub violations: Vec<(String, String)>,
    pub warnings: Vec<String>,
    /// A mutated object: as the module's types held it, if it has types, and as it is now.
    pub change: Option<(Option<String>, String)>,
}

/// Linked code, and where its exports are.
pub(crate) struct Code {
    pub pre: InstancePre<Guest>,
    descriptor: descriptor::GuestIndices,
    reconciler: reconciler::GuestIndices,
    validator: Option<validator::GuestIndices>,
    mutator: Option<mutator::GuestIndices>,
    converter: Option<converter::GuestIndices>,
}

impl Code {
    pub fn new(pre: InstancePre<Guest>) -> wasmtime::Result<Self> {
        Ok(Self {
            descriptor: descriptor::GuestIndices::new(&pre)?,
            reconciler: reconciler::GuestIndices::new(&pre)?,
            validator: validator::GuestIndices::new(&pre).ok(),
            mutator: mutator::GuestIndices::new(&pre).ok(),
            converter: converter::GuestIndices::new(&pre).ok(),
            pre,
        })
    }

    pub fn exports(&self) -> Vec<Export> {
        let found = [
            self.validator.as_ref().map(|_| Export::Validator),
            self.mutator.as_ref().map(|_| Export::Mutator),
            self.converter.as_ref().map(|_| Export::Converter),
        ];
        found.into_iter().flatten().collect()
    }
}

/// The inner error is the guest's own word on why it has no answer.
pub type Answer<T> = Result<Result<T, String>, Fault>;

impl Module {
    pub async fn describe(&self, config: &str, host: Arc<dyn Host>, limits: Limits, turns: &Turns) -> Answer<String> {
        self.enter(host, limits, turns, async |store, code, instance| {
            code.descriptor.load(&mut *store, &instance)?.call_describe(store, &config.into()).await
        })
        .await
    }

    pub async fn run(
        &self,
        entry: EntryPoint,
        (controller, object, config): (&str, &str, &str),
        host: Arc<dyn Host>,
        limits: Limits,
        turns: &Turns,
    ) -> Result<Verdict, Fault> {
        self.enter(host, limits, turns, async |store, code, instance| {
            let reconciler = code.reconciler.load(&mut *store, &instance)?;
            let (object, config) = (object.into(), config.into());
            let verdict = match entry {
                EntryPoint::Reconcile => {
                    reconciler.call_reconcile(store, controller, &object, &config).await?.map(|()| Verdict::Done)
                }
                EntryPoint::Finalize => {
                    reconciler.call_finalize(store, controller, &object, &config).await?.map(|cleanup| match cleanup {
                        reconciler::Cleanup::Done => Verdict::Done,
                        reconciler::Cleanup::Pending => Verdict::Pending,
                    })
                }
            };
            Ok(verdict.unwrap_or_else(Verdict::from))
        })
        .await
    }

    pub async fn validate(
        &self,
        (webhook, request, config): (&str, &str, &str),
        host: Arc<dyn Host>,
        limits: Limits,
        turns: &Turns,
    ) -> Answer<Judgement> {
        self.enter(host, limits, turns, async |store, code, instance| {
            let validator = code.validator.as_ref().context("it exports no validator")?.load(&mut *store, &instance)?;
            let answer = validator.call_validate(store, webhook, &request.into(), &config.into()).await?;
            Ok(answer.map(|validator::Verdict { violations, warnings }| Judgement {
                violations: violations.into_iter().map(|violation| (violation.field, violation.message)).collect(),
                warnings,
                change: None,
            }))
        })
        .await
    }

    pub async fn mutate(
        &self,
        (webhook, request, config): (&str, &str, &str),
        host: Arc<dyn Host>,
        limits: Limits,
        turns: &Turns,
    ) -> Answer<Judgement> {
        self.enter(host, limits, turns, async |store, code, instance| {
            let mutator = code.mutator.as_ref().context("it exports no mutator")?.load(&mut *store, &instance)?;
            let answer = mutator.call_mutate(store, webhook, &request.into(), &config.into()).await?;
            Ok(answer.map(|mutator::Mutation { before, after, warnings }| Judgement {
                violations: Vec::new(),
                warnings,
                change: Some((before, after)),
            }))
        })
        .await
    }

    pub async fn convert(
        &self,
        (object, api_version, config): (&str, &str, &str),
        host: Arc<dyn Host>,
        limits: Limits,
        turns: &Turns,
    ) -> Answer<String> {
        self.enter(host, limits, turns, async |store, code, instance| {
            let converter = code.converter.as_ref().context("it exports no converter")?.load(&mut *store, &instance)?;
            converter.call_convert(store, &object.into(), api_version, &config.into()).await
        })
        .await
    }
}
