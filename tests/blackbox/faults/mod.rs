//! The rules, under faults and kills. docs/reliability.md says what each property promises.

mod converge;
mod crash;
mod examples;
mod fleet;
mod harness;
mod history;
mod kinds;
mod lease_loss;
mod one_writer;
mod own_writes;
mod scene;
mod secrets;
mod seeds;
mod shards;
mod snapshot;
mod steps;
