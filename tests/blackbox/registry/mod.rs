//! Modules in OCI registries, and their signatures.
