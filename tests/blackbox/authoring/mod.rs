//! The author's loop: `new`, `build`, `dev`, `render` and `run --dry-run`.

mod dev;
mod dry_run;
mod files;
pub mod render;
