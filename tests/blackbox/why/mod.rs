//! History, `trimtab why`, recordings and traces.

mod access;
mod explain;
mod recordings;
mod replay;
mod traces;
mod truth;

use trimtab_tests::Output;
use trimtab_tests::prelude::*;

/// Other tests' hosts are on this machine too, so this one is named.
fn why(host: &Host, args: &[&str]) -> Output {
    trimtab([&["why", "--server", &format!("http://{}", host.address_of("the console"))], args].concat())
}

/// Waits until the answer holds each of the parts, and returns it.
#[track_caller]
pub fn says(host: &Host, args: &[&str], parts: &[&str]) -> String {
    eventually(&format!("why to say {parts:?}"), || {
        let answer = why(host, args).success();
        if parts.iter().all(|part| answer.contains(part)) { Ok(answer) } else { Err(answer) }
    })
}

fn findings(host: &Host, object: &str) -> Value {
    serde_json::from_str::<Value>(&why(host, &[object, "-o", "json"]).success()).unwrap()["findings"].take()
}

/// Saves the Widget's oldest recorded run, and returns the file's path.
#[track_caller]
pub fn save_first(host: &Host, ns: &Namespace, name: &str) -> String {
    let object = format!("widget/{name}");
    let file = ns.dir().join(format!("{name}.json.gz")).display().to_string();
    // One that keeps failing may push it out between the two questions.
    eventually("a recording", || {
        let run = items(&findings(host, &object)[0]["recordings"]).last()?["run"].to_string();
        (why(host, &[&object, "--save", &file, "--run", &run]).code == Some(0)).then_some(())
    });
    file
}

pub fn unpacked(file: &str) -> String {
    std::io::read_to_string(flate2::read::GzDecoder::new(std::fs::File::open(file).unwrap())).unwrap()
}
