//! The steps that call the host.

use serde_json::{Value, json};
use trimtab_sdk::raw::{self, Error, EventType, Level, ObjectRef};

use crate::step::{Step, json_text};
use crate::{http, parse};

pub fn perform(step: &Step) -> Result<Value, Error> {
    let options = json_text(step.value("options"));
    let options = options.as_deref();
    let number = |key| step.number(key).map(|number| number as u32);
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(match step.text("op") {
        "get" => raw::get(&step.target(), options)?.as_deref().map(parse).into(),
        "list" => raw::list(&step.kind(), options)?.iter().map(|object| parse(object)).collect(),
        "apply" => parse(&raw::apply(&step.json("object"), options)?),
        "create" => parse(&raw::create(&step.json("object"), options)?),
        "patch" => parse(&raw::patch(&step.target(), &step.json("body"), options)?),
        "delete" => raw::delete(&step.target(), options)?.into(),
        "post" => parse(&raw::post(&step.target(), step.text("subresource"), &step.json("body"))?),
        "prune" => raw::prune(&step.kind())?.iter().map(describe).collect(),
        "set-status" => raw::set_status(&step.json("status"))?.into(),
        "set-condition" => raw::set_condition(&step.json("condition"))?.into(),
        "remove-condition" => raw::remove_condition(step.text("type"))?.into(),
        "http" => http::send(step)?,
        "exec" => {
            let command = step.value("command").as_array().into_iter().flatten().filter_map(json_text);
            let output = raw::exec(step.text("pod"), &Vec::from_iter(command), step.text("stdin").as_bytes(), options)?;
            json!({"exitCode": output.exit_code, "stdout": lossy(&output.stdout), "stderr": lossy(&output.stderr)})
        }
        "logs" => raw::logs(step.text("pod"), options)?.into(),
        "connect" => raw::connect(step.text("host"), step.json("port").parse().unwrap(), options)?.into(),
        "start-tls" => raw::start_tls(number("connection").unwrap(), options)?.len().into(),
        "send" => raw::send(number("connection").unwrap(), step.text("data").as_bytes())?.into(),
        "receive" => {
            lossy(&raw::receive(number("connection").unwrap(), number("most").unwrap_or(4096), number("timeout"))?)
                .into()
        }
        "std-net" => crate::std_net::talk(step)?.into(),
        _ => {
            notify(step);
            Value::Null
        }
    })
}

/// The calls that cannot fail.
fn notify(step: &Step) {
    match step.text("op") {
        "close" => raw::close(step.number("connection").unwrap_or_default() as u32),
        "requeue-after" => raw::requeue_after(step.number("ms").unwrap_or_default()),
        "event" => {
            let what = if step.text("type") == "warning" { EventType::Warning } else { EventType::Normal };
            raw::event(what, step.text("reason"), step.text("message"));
        }
        "log" => {
            let level = match step.text("level") {
                "debug" => Level::Debug,
                "warn" => Level::Warn,
                "error" => Level::Error,
                _ => Level::Info,
            };
            raw::log(level, step.text("message"), &step.pairs("fields"));
        }
        "count" => raw::count(step.text("name"), &step.pairs("labels"), float(step)),
        "gauge" => raw::gauge(step.text("name"), &step.pairs("labels"), float(step)),
        unknown => panic!("the probe has no op {unknown:?}"),
    }
}

fn float(step: &Step) -> f64 {
    step.json("value").parse().expect("`value` is not a number")
}

fn describe(target: &ObjectRef) -> Value {
    let ObjectRef { kind, namespace, name } = target;
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "namespace": namespace, "name": name})
}
