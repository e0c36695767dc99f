//! The production install: the chart, the kustomize base, alerts and the dashboard.
