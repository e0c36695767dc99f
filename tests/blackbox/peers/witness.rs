//! What `why` and recordings keep of these calls.

use trimtab_tests::Node;
use trimtab_tests::prelude::*;

use super::{connect, logs, pod_host, probe};
use crate::conformance::web::Web;
use crate::why::{save_first, says, unpacked};

const CONTENTS: [&str; 6] = ["in-argument", "in-stdin", "in-stdout", "in-the-log", "in-request", "x-request"];

#[test]
fn why_shows_the_calls_and_a_recording_has_their_contents_only_if_asked() {
    let ns = Namespace::fresh();
    let node = Node::start(&ns);
    let web = Web::start_on(text(&node.run("web", "echo in-the-log; sleep infinity")["status"]["podIP"]));
    // The recording holds the script, so the script spells no content out.
    let script = json!([
        {"op": "echo", "value": "in"},
        {"op": "exec", "pod": "web", "command": ["bash", "-c", "cat >/dev/null; echo $(head -c2 <<<$1)-stdout; exit 4", "-", "${/results/0/ok}-argument"], "stdin": "${/results/0/ok}-stdin"},
        logs(),
        connect(&pod_host(&ns), web.port),
        {"op": "send", "connection": "${/results/3/ok}", "data": "GET /${/results/0/ok}-request HTTP/1.1\r\n\r\n"},
        {"op": "receive", "connection": "${/results/3/ok}"},
    ]);
    ns.create(probe::widget("w"));
    let probe = probe().reconcile(script).set("quiet", true.into());

    let host = ns.probe(&probe).arg("--record=all").start();
    let told = says(&host, &["widget/w"], &["succeeded", "web, bash", "exit code 4", "logs Pod", "connected"]);
    let recording = unpacked(&save_first(&host, &ns, "w"));
    assert_contains(&recording, &["streamsSent", "streamsReceived"]);
    for content in CONTENTS {
        assert!(!told.contains(content) && !recording.contains(content), "{content} is in:\n{told}\n{recording}");
    }
    drop(host);

    let host = ns.probe(&probe).args(["--record=all", "--record-streams"]).start();
    let file = save_first(&host, &ns, "w");
    assert_contains(&unpacked(&file), &CONTENTS);
    drop((host, node, web));
    assert_contains(&trimtab(["replay", &file, &module("probe")]).success(), &["exec", "are the same"]);
}
