//! Where a dry run and `render` differ from a live host. The engine asks its policy, and knows none of the three.

use trimtab_core::schedule::Ending;
use trimtab_core::{Name, Object, Resource};

/// One key, by the names that people know.
#[derive(Clone, Copy)]
pub struct KeyName<'a> {
    pub handler: &'a str,
    pub controller: &'a str,
    pub primary: &'a Name,
}

/// The defaults are those of a live host.
pub trait Policy: Send + Sync {
    /// Lowers how many runs may be under way at once.
    fn limit_runs(&self, most: usize) -> usize {
        most
    }

    /// A key that may not start is parked.
    fn may_start(&self, _key: KeyName<'_>) -> bool {
        true
    }

    /// May change what follows a run.
    fn after_run(&self, _key: KeyName<'_>, _succeeded: bool, _ending: &mut Ending) {}

    /// Whether Events are recorded, HTTP requests may be more than reads, and a run may exec, read logs or connect.
    fn allows_side_effects(&self) -> bool {
        true
    }

    /// If present, the API server keeps no write, and this is told what each would have done.
    fn dry_run_sink(&self) -> Option<&dyn DryRunSink> {
        None
    }
}

pub trait DryRunSink: Send + Sync {
    fn would_write(&self, resource: &Resource, name: &Name, before: Option<&Object>, after: Option<&Object>);
}

pub struct Live;

impl Policy for Live {}
