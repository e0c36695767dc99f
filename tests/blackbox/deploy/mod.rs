//! The production install: the chart, the kustomize base, the image, monitoring, and the release's files.

mod chart;
mod dist;
mod monitoring;
mod pod;
mod release;
mod secure_metrics;
mod support;
mod webhooks;
