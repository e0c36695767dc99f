//! The host names that stand for a Pod or a Service.

use crate::Name;

#[derive(Debug, PartialEq, Eq)]
pub enum ClusterHost {
    Pod(Name),
    Service(Name),
}

impl ClusterHost {
    /// `POD.NAMESPACE.pod`, `SERVICE.NAMESPACE.svc`, or a StatefulSet's `POD.SERVICE.NAMESPACE.svc`.
    pub fn parse(host: &str) -> Option<Self> {
        let host = host.trim_end_matches('.');
        let (rest, suffix) = host.strip_suffix(".cluster.local").unwrap_or(host).rsplit_once('.')?;
        let (name, namespace) = rest.rsplit_once('.').filter(|_| !host.contains('\0'))?;
        match (suffix, name.split_once('.')) {
            ("pod", _) => Some(Self::Pod(Name::new(namespace, name))),
            ("svc", Some((pod, _))) => Some(Self::Pod(Name::new(namespace, pod))),
            ("svc", None) => Some(Self::Service(Name::new(namespace, name))),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_clusters_own_suffixes_name_an_object() {
        let (pod, service) = (|it| ClusterHost::Pod(Name::new("ns", it)), ClusterHost::Service(Name::new("ns", "db")));
        assert_eq!(ClusterHost::parse("db.ns.svc.cluster.local."), Some(service));
        assert_eq!(ClusterHost::parse("db-0.db.ns.svc"), Some(pod("db-0")));
        assert_eq!(ClusterHost::parse("a.b.ns.pod"), Some(pod("a.b")));
        for other in ["db", "ns.svc", "db.ns.svc.example.com", "10.0.0.1", "a.b\0c.pod"] {
            assert_eq!(ClusterHost::parse(other), None, "{other}");
        }
    }
}
