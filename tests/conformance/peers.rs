//! The Pods and the Service that cases reach into.

use trimtab_tests::Node;
use trimtab_tests::prelude::*;

use super::web::Web;

/// The Pod `web` has a log, has been restarted once, and has a server at its address. So does the Service `web`, on port 80.
pub struct Peers {
    _node: Node,
    pub web: Web,
}

impl Peers {
    pub fn start(ns: &Namespace) -> Self {
        let node = Node::start(ns);
        let script =
            "[ -e ran ] || { touch ran; echo earlier; exit 1; }; echo one; echo é☃😀; touch logged; sleep infinity";
        let web = Web::start_on(text(&node.run("web", script)["status"]["podIP"]));
        eventually("the second start", || ns.dir().join("node/logged").exists());
        ns.wait_for("Pod", "web", |pod| is_ready(pod) && pod["status"]["containerStatuses"][0]["restartCount"] == 1);
        let spec = json!({"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": web.port}]});
        ns.create(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec}));
        Self { _node: node, web }
    }
}
