//! Makes a program of a module and a recipe. Defaults and ceilings are settled here, and nowhere else.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use trimtab_core::access::{Egress, Endpoint, Network};
use trimtab_core::cache::Primaries;
use trimtab_core::descriptor::{Controller, Descriptor};
use trimtab_core::{Error, Result, Selector, Tenant, units};
use trimtab_sandbox::Limits;

use super::Recipe;
use super::spec::{INVALID_SPEC, Overrides};
use trimtab_engine::{ControllerPlan, Engine, Program, Reservation};
use trimtab_fetch::{Compiler, Loaded};

const DEFAULT_LIMITS: Limits =
    Limits { memory: 128 << 20, cpu_time: Duration::from_secs(2), timeout: Duration::from_secs(60) };
const DEFAULT_API_RATE: u32 = 100;
const DEFAULT_WORKERS: u64 = 4;
const DEFAULT_RESYNC: Duration = Duration::from_secs(10 * 3600);
const SHORTEST_RESYNC: Duration = Duration::from_secs(1);

/// The most that any Handler may set.
#[derive(Clone, Debug)]
pub struct Ceilings {
    pub limits: Limits,
    pub api_rate: u32,
    pub workers: u32,
    pub egress: Vec<Endpoint>,
    pub egress_networks: Vec<Network>,
}

impl Ceilings {
    /// What a Handler that grants `granted` may reach.
    pub fn egress(&self, granted: &[Endpoint]) -> Egress {
        Egress {
            declared: Vec::new(),
            granted: granted.to_vec(),
            host_allows: self.egress.clone(),
            host_networks: self.egress_networks.clone(),
        }
    }
}

pub struct Loader {
    pub engine: Arc<Engine>,
    pub compiler: Compiler,
    pub ceilings: Ceilings,
    /// Whether a Handler that names no `apiRate` has one. Alone with the user's own modules, a host needs none.
    pub limits_api_rate: bool,
}

/// A setting, or its default. One above its ceiling is refused, and not silently lowered.
fn capped<T: Ord + Copy>(
    field: &str,
    set: Option<Result<T, String>>,
    default: T,
    (ceiling, flag): (T, &str),
    show: fn(T) -> String,
) -> Result<T> {
    match set.transpose().map_err(|why| Error::new(INVALID_SPEC, format!("spec.{field}: {why}")))? {
        None => Ok(default.min(ceiling)),
        Some(set) if set <= ceiling => Ok(set),
        Some(set) => Err(Error::new(
            "AboveCeiling",
            format!(
                "spec.{field} is {}, and the host allows {}. Lower it, or raise the host's {flag}",
                show(set),
                show(ceiling)
            ),
        )),
    }
}

fn positive(number: u32) -> Result<u32, String> {
    if number == 0 { Err("it must be at least 1".into()) } else { Ok(number) }
}

/// A run needs at least this long to start.
pub fn run_time(text: &str) -> Result<Duration, String> {
    let time = units::duration(text)?;
    if time < Duration::from_millis(1) {
        Err("no run could finish in that. Give at least 1ms".into())
    } else {
        Ok(time)
    }
}

fn keep_only_converters(descriptor: &mut Descriptor) -> Result<()> {
    if descriptor.converters.is_empty() {
        return Err(Error::new(INVALID_SPEC, "spec.conversionOnly is true, and the module converts nothing"));
    }
    descriptor.controllers.clear();
    descriptor.webhooks.clear();
    descriptor.rules.clear();
    descriptor.cluster_rules.clear();
    descriptor.egress.clear();
    Ok(())
}

impl Loader {
    pub async fn compile(&self, tenant: &Tenant, wasm: Vec<u8>, room: Option<Reservation>) -> Result<Loaded> {
        self.compiler.load(self.engine.sandbox(), tenant, wasm, room).await
    }

    /// Returns the program, and the CRDs of its descriptor.
    pub async fn program(
        &self,
        tenant: &Tenant,
        Loaded { module, digest }: Loaded,
        recipe: &Recipe,
    ) -> Result<(Arc<Program>, Vec<Value>)> {
        let (limits, api_rate) = self.limits(recipe)?;
        if limits.memory < module.initial_memory() {
            let message = format!(
                "a run may have {} of memory, and the module needs {} KiB before it does anything. Raise spec.limits.memory",
                units::show_bytes(limits.memory),
                module.initial_memory() >> 10
            );
            return Err(Error::new(INVALID_SPEC, message));
        }
        let config = if recipe.config.is_null() { "{}".into() } else { recipe.config.to_string() };
        let mut descriptor = self.engine.describe(tenant, &module, &config).await?;
        if recipe.conversion_only {
            keep_only_converters(&mut descriptor)?;
        }
        let controllers = self.controllers(&descriptor, recipe)?;
        let crds = std::mem::take(&mut descriptor.crds);
        let converted_crds = crds.iter().filter(|crd| descriptor.converts(crd)).cloned().collect();
        Ok((
            Arc::new(Program { module, digest, descriptor, config, limits, api_rate, controllers, converted_crds }),
            crds,
        ))
    }

    fn limits(&self, Recipe { limits: set, .. }: &Recipe) -> Result<(Limits, Option<u32>)> {
        let (default, most) = (DEFAULT_LIMITS, self.ceilings.limits);
        let memory = (!set.memory.is_null()).then(|| units::bytes(set.memory.to_string().trim_matches('"')));
        let time = |text: &Option<String>| text.as_deref().map(run_time);
        let limits = Limits {
            memory: capped("limits.memory", memory, default.memory, (most.memory, "--max-memory"), units::show_bytes)?,
            cpu_time: capped(
                "limits.cpuTime",
                time(&set.cpu_time),
                default.cpu_time,
                (most.cpu_time, "--max-cpu-time"),
                units::show_duration,
            )?,
            timeout: capped(
                "limits.timeout",
                time(&set.timeout),
                default.timeout,
                (most.timeout, "--max-timeout"),
                units::show_duration,
            )?,
        };
        let ceiling = (self.ceilings.api_rate, "--max-api-rate");
        let api_rate =
            capped("limits.apiRate", set.api_rate.map(positive), DEFAULT_API_RATE, ceiling, |rate| rate.to_string())?;
        Ok((limits, (self.limits_api_rate || set.api_rate.is_some()).then_some(api_rate)))
    }

    fn controllers(&self, descriptor: &Descriptor, recipe: &Recipe) -> Result<Vec<ControllerPlan>> {
        let names: Vec<&str> = descriptor.controllers.iter().map(|controller| controller.name.as_str()).collect();
        if let Some(stray) = recipe.controllers.keys().find(|name| !names.contains(&name.as_str())) {
            let message =
                format!("spec.controllers names {stray:?}, and the module's controllers are: {}", names.join(", "));
            return Err(Error::new(INVALID_SPEC, message));
        }
        let plan = |controller: &Controller| {
            self.controller(controller, &recipe.controllers.get(&controller.name).cloned().unwrap_or_default())
        };
        descriptor.controllers.iter().map(plan).collect()
    }

    fn controller(&self, declared: &Controller, set: &Overrides) -> Result<ControllerPlan> {
        let field = |name: &str| format!("controllers.{}.{name}", declared.name);
        let invalid = |name: &str, why: String| Error::new(INVALID_SPEC, format!("spec.{}: {why}", field(name)));
        let default_workers = declared.workers.unwrap_or(DEFAULT_WORKERS).try_into().unwrap_or(u32::MAX);
        let ceiling = (self.ceilings.workers, "--max-workers");
        let workers =
            capped(&field("workers"), set.workers.map(positive), default_workers, ceiling, |count| count.to_string())?;
        let resync = set.resync.as_deref().or(declared.resync.as_deref()).map(units::duration).transpose();
        let labels = set.labels.as_deref().unwrap_or(&declared.primary.labels);
        Ok(ControllerPlan {
            name: declared.name.clone(),
            api_version: declared.primary.api_version.clone(),
            kind: declared.primary.kind.clone(),
            labels: labels.trim().into(),
            primaries: Arc::new(Primaries {
                selector: Selector::parse(labels, &declared.primary.fields)
                    .map_err(|error| invalid("labels", error.message))?,
                finalizer: declared.finalizer.clone(),
                owner: String::new(),
                ignore_status_changes: declared.ignore_status_changes,
            }),
            failure_condition: declared.failure_condition.clone(),
            workers: workers as usize,
            resync: resync.map_err(|why| invalid("resync", why))?.unwrap_or(DEFAULT_RESYNC).max(SHORTEST_RESYNC),
        })
    }
}
