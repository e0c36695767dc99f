//! Metrics over TLS, behind the cluster's authentication and RBAC.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use trimtab_tests::prelude::*;

use super::support::{Release, Server, find, metrics_address, template, token};

const NAME: &str = "trimtab-metrics.test.svc";

#[test]
fn only_a_token_with_the_right_gets_metrics() {
    let (release, scraper) = Release::with_scraper();
    let host = release.serve().start();
    let address = metrics_address(&host);
    let server = Server::at(&format!("https://{address}"));
    let (allowed, stranger) = (token(&scraper), token(&release.account("stranger")));

    for (token, expected) in [(None, 401), (Some("not-a-token"), 401), (Some(&*stranger), 403), (Some(&*allowed), 200)]
    {
        let (status, body) = server.get("/metrics", token).unwrap();
        assert_eq!(status, expected, "{body}");
        assert_eq!(body.contains("process_cpu_seconds_total"), expected == 200, "{body}");
    }
    let plain = Server::at(&format!("http://{address}")).get("/metrics", Some(&allowed));
    assert!(!matches!(plain, Ok((200, _))));
    // A kubelet has no token.
    assert_eq!(host.health("/healthz"), 200);
    assert!(host.logged(&allowed).is_empty() && host.logged(&stranger).is_empty());
}

#[test]
fn the_service_monitor_names_a_token_that_gets_metrics_and_nothing_else() {
    let (release, _) = Release::with_scraper();
    let mut objects = template(release.name(), &json!({"serviceMonitor": {"enabled": true}})).documents();
    let endpoint = find(&objects, "ServiceMonitor")["spec"]["endpoints"][0].clone();
    assert!(endpoint["bearerTokenFile"].is_null());
    let credentials = &endpoint["authorization"]["credentials"];
    objects.retain(|object| text(&object["metadata"]["name"]).starts_with(text(&credentials["name"])));
    // In the order in which Helm makes them.
    objects.sort_by_key(|object| object["kind"] != "ServiceAccount");
    objects.into_iter().for_each(|object| drop(release.apply(object)));
    let secret = release.get("Secret", text(&credentials["name"])).unwrap();
    let scraper = release.account(text(&secret["metadata"]["annotations"]["kubernetes.io/service-account.name"]));

    let host = release.serve().start();
    let server = Server::at(&format!("https://{}", metrics_address(&host)));
    eventually("the binding to hold", || server.get("/metrics", Some(scraper.token())).unwrap().0 == 200);
    assert!(!scraper.can("get", "", "pods"));
}

/// Replaces the folder's files in one step, as a kubelet does. Returns the new certificate.
fn mount(dir: &Path, version: &str) -> Vec<u8> {
    let pair = rcgen::generate_simple_self_signed([NAME.into()]).unwrap();
    fs::create_dir_all(dir.join(version)).unwrap();
    for (file, pem) in [("tls.crt", pair.cert.pem()), ("tls.key", pair.signing_key.serialize_pem())] {
        fs::write(dir.join(version).join(file), pem).unwrap();
        if !dir.join(file).is_symlink() {
            symlink(Path::new("..data").join(file), dir.join(file)).unwrap();
        }
    }
    symlink(version, dir.join("..next")).unwrap();
    fs::rename(dir.join("..next"), dir.join("..data")).unwrap();
    pair.cert.der().to_vec()
}

#[test]
fn a_mounted_certificate_is_served_and_replaced_with_no_restart() {
    let (release, scraper) = Release::with_scraper();
    let dir = release.dir().join("certificate");
    let serve = || release.serve().arg("--metrics-cert-path").arg(&dir);
    assert_contains(&serve().output().failure(), &["tls.crt"]);

    let old = mount(&dir, "..1");
    let host = serve().start();
    let (url, token) = (format!("https://{}", metrics_address(&host)), token(&scraper));
    let scrape = |trusted: &[u8]| Server::at(&url).trusting(trusted, NAME).get("/metrics", Some(&token));
    assert_eq!(scrape(&old).unwrap().0, 200);

    let new = mount(&dir, "..2");
    assert_eq!(eventually("the new certificate", || scrape(&new)).0, 200);
    assert!(scrape(&old).is_err());
}
