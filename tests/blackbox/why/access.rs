//! Who may ask.

use trimtab_tests::http_client::Connection;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;
use trimtab_tests::webhooks::Certificates;

use crate::serve::support::vacant;

#[test]
fn on_a_desk_it_binds_to_loopback_and_refuses_other_origins() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let address = host.address_of("the console");
    assert!(address.starts_with("127.0.0.1:"));
    let (own, mut console) = (format!("http://{address}"), Connection::plain(&address));
    let printed = host.wait_for_stdout(&format!("{own}/#token="));
    let bearer = format!("Bearer {}", printed.split_once("#token=").unwrap().1);
    let token = ("authorization", bearer.as_str());
    assert_eq!(console.get("/api/v1/handlers", &[("origin", &own), token]).json()["handlers"][0]["name"], "probe");
    // Another user of this machine reaches the port, and has no token.
    for headers in [&[][..], &[("authorization", "Bearer guess")]] {
        assert_eq!(console.get("/api/v1/handlers", headers).status, 401);
    }
    for header in [
        ("origin", "http://elsewhere.example"),
        ("origin", "null"),
        ("host", "rebound.example"),
        ("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(console.get("/api/v1/handlers", &[header, token]).status, 403, "{header:?}");
    }
    assert_eq!(console.send("POST", "/api/v1/handlers", &[token], "").unwrap().status, 405);
    assert_contains(&console.get("/", &[]).head, &["content-security-policy: default-src 'none'"]);
    assert_contains(
        &ns.probe(&Probe::widgets()).arg("--console-bind-address=0.0.0.0:0").output().failure(),
        &["must be a loopback address"],
    );
    let in_the_clear = trimtab(["why", "a/b", "--server", "http://console.invalid", "--token", "secret"]);
    assert_contains(&in_the_clear.failure(), &["in the clear"]);
}

#[test]
fn in_a_cluster_a_tenant_sees_only_its_own_handlers_from_any_replica() {
    let platform = vacant();
    let (ours, theirs) = (platform.cluster().namespace(), platform.cluster().namespace());
    let certificates = Certificates::new(&ours);
    let flags = [
        "--leader-elect",
        "--leader-election-id=console",
        "--console-bind-address=127.0.0.1:0",
        "--console-cert-path",
        &certificates.dir(),
    ];
    let leader = platform.serve().args(flags).start();
    let [handler, other] = [&ours, &theirs].map(|ns| {
        ns.create(probe::widget("w"));
        Manifests::probe(ns, &Probe::widgets(), &[]).spec(json!({"record": {"runs": "All"}})).start()
    });
    let standby = platform.serve().args(flags).start();
    standby.wait_for_log("waiting for the lease");
    let (viewer, nobody) = (ours.account("viewer"), ours.account("nobody"));
    viewer.grant(&[rule("trimtab.dev", "handlers", "get")]);

    for host in [&leader, &standby] {
        let server = format!("https://{}", host.address_of("the console"));
        let why = |args: &[&str]| {
            trimtab(
                [&["why", "widget/w", "--server", &server, "--certificate-authority", &certificates.ca_file()], args]
                    .concat(),
            )
        };
        let answer = eventually("the run to show", || {
            Some(why(&["--token", viewer.token()]).success()).filter(|it| it.contains("succeeded"))
        });
        assert!(answer.contains(&handler.id()) && !answer.contains(theirs.name()), "{answer}");
        assert_contains(
            &why(&["--token", nobody.token()]).success(),
            &["no handler that you may see", "needs `get` on handlers"],
        );
        assert!(!why(&["--token", viewer.token(), "-n", theirs.name()]).success().contains(&other.id()));
        assert_contains(&why(&[]).failure(), &["401", "--token"]);
        assert_contains(&why(&["--token", "made-up"]).failure(), &["401", "does not accept"]);
        assert_contains(
            &why(&["--token", viewer.token(), "--save", "/dev/null"]).failure(),
            &["403", "handlers/recordings"],
        );

        let mut console = Connection::tls(&host.address_of("the console"), &certificates.ca(), None).unwrap();
        let mut get = |path: String| {
            console.get(&format!("/api/v1/{path}"), &[("authorization", &format!("Bearer {}", viewer.token()))])
        };
        let listed = get("handlers".into()).json()["handlers"].take();
        assert_eq!(
            items(&listed).iter().map(|it| (text(&it["name"]), text(&it["state"]))).collect::<Vec<_>>(),
            [(&*handler.id(), "Running")]
        );
        assert_eq!(get(format!("handlers?namespace={}", theirs.name())).json()["handlers"], json!([]));
        assert_eq!(get(format!("handler?name={}", handler.id())).json()["objects"][0]["object"]["name"], "w");
        for path in [
            format!("handler?name={}", other.id()),
            format!("handler?name={}/absent", theirs.name()),
            format!("recording?handler={}&run=1", other.id()),
        ] {
            assert_eq!(get(path).status, 403);
        }
    }

    let server = format!("https://{}", standby.address_of("the console"));
    let why =
        |args: &[&str]| trimtab([&["why", "widget/w", "--server", &server, "--token", viewer.token()], args].concat());
    assert_contains(&why(&[]).failure(), &["--certificate-authority"]);
    viewer.grant(&[rule("trimtab.dev", "handlers/recordings", "get")]);
    let file = ours.dir().join("run.json.gz").display().to_string();
    why(&["--insecure-skip-tls-verify", "--save", &file]).success();
    trimtab(["replay", &file, &module("probe")]).success();
    handler.change(json!({"suspend": true})).wait_for("Suspended");
    eventually("why to say so", || why(&["--insecure-skip-tls-verify"]).success().contains("the Handler is suspended"));
    [standby, leader].iter().for_each(Host::stop);
}
