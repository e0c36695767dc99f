//! Whatever happened before, an object ends as its spec says.

mod obstacles;
mod restores;
mod retries;
mod selectors;
