//! A cluster of realistic Pods, and as many small ConfigMaps.

use trimtab_tests::Output;
use trimtab_tests::prelude::*;

use super::side::peer;

pub const NAMESPACES: usize = 10;

pub struct Pods {
    /// Has no Pods, and all the ConfigMaps.
    pub home: Namespace,
    /// Has a tenth of the Pods.
    pub tenth: Namespace,
    pub count: usize,
}

impl Pods {
    pub fn seeded(in_each_namespace: usize) -> Self {
        let count = in_each_namespace * NAMESPACES;
        println!("   writing {count} Pods");
        let cluster = Cluster::bare(&[]);
        let home = cluster.namespace();
        let mut namespaces: Vec<_> = (0..NAMESPACES).map(|_| cluster.namespace()).collect();
        let socket = cluster.etcd_socket();
        let seed = |flag: &str, count: usize, namespaces: &[Namespace]| {
            let mut seed = peer("seed", &home);
            // A socket's path may not be long.
            seed.current_dir(socket.parent().unwrap()).arg("-etcd").arg(socket.file_name().unwrap());
            Output::of(seed.args([flag, &count.to_string()]).args(namespaces.iter().map(Namespace::name))).success();
        };
        seed("-pods", in_each_namespace, &namespaces);
        seed("-config-maps", count, std::slice::from_ref(&home));
        Self { home, tenth: namespaces.remove(0), count }
    }
}
