//! Creates, builds and watches module projects. It knows nothing of clusters or of running a module.

mod kind;
mod language;
mod new;
mod project;
mod template;
mod tool;
mod watch;

pub use language::Language;
pub use new::NewProject;
pub use project::Project;
pub use watch::{Watcher, watch};
