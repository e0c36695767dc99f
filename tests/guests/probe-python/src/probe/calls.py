"""The steps that call the host."""

import json

from probe.step import json_text
from trimtab import Kind, Object, ObjectRef
from trimtab.http import Client
from trimtab.raw import Host


def perform(host: Host, step: Object) -> object:
    options = json_text(step.get("options"))
    kind = Kind(step.get("apiVersion", ""), step.get("kind", ""))
    target = ObjectRef(kind, step.get("name", ""), step.get("namespace"))
    match step["op"]:
        case "get":
            return json.loads(host.get(target, options) or "null")
        case "list":
            return [json.loads(one) for one in host.list(kind, options)]
        case "apply":
            return json.loads(host.apply(_json(step, "object"), options))
        case "create":
            return json.loads(host.create(_json(step, "object"), options))
        case "patch":
            return json.loads(host.patch(target, _json(step, "body"), options))
        case "post":
            return json.loads(host.post(target, step.get("subresource", ""), _json(step, "body")))
        case "prune":
            return [_describe(one) for one in host.prune(kind)]
        case "http":
            return _http(host, step)
        case "exec":
            output = host.exec(
                step["pod"], step["command"], step.get("stdin", "").encode(), options
            )
            streams = {"stdout": output.stdout.decode(), "stderr": output.stderr.decode()}
            return {"exitCode": output.exit_code, **streams}
        case "logs":
            return host.logs(step["pod"], options)
        case "connect":
            return host.connect(step["host"], int(step["port"]), options)
        case "start-tls":
            return len(host.start_tls(step["connection"], options))
        case "receive":
            data = host.receive(step["connection"], step.get("most", 4096), step.get("timeout"))
            return data.decode(errors="replace")
        case "send":
            host.send_bytes(step["connection"], step["data"].encode())
        case "close":
            host.close(step["connection"])
        case "delete":
            host.delete(target, options)
        case _:
            _tell(host, step)
    return None


def _tell(host: Host, step: Object) -> None:
    """The calls that name no object and return nothing."""
    message = step.get("message", "")
    match step["op"]:
        case "set-status":
            host.set_status(_json(step, "status"))
        case "set-condition":
            host.set_condition(_json(step, "condition"))
        case "remove-condition":
            host.remove_condition(step.get("type", ""))
        case "requeue-after":
            host.requeue_after(step.get("ms", 0))
        case "event":
            is_warning = step.get("type") == "warning"
            host.event("Warning" if is_warning else "Normal", step.get("reason", ""), message)
        case "log":
            host.log(step.get("level", "info"), message, _pairs(step, "fields"))
        case "count":
            host.count(step["name"], _pairs(step, "labels"), float(step["value"]))
        case "gauge":
            host.gauge(step["name"], _pairs(step, "labels"), float(step["value"]))
        case unknown:
            raise ValueError(f"the probe has no op {unknown!r}")


def _json(step: Object, key: str) -> str:
    text = json_text(step.get(key))
    return "null" if text is None else text


def _pairs(step: Object, key: str) -> dict[str, str]:
    return {name: json_text(value) or "" for name, value in (step.get(key) or {}).items()}


def _describe(target: ObjectRef) -> Object:
    return {
        "apiVersion": target.kind.api_version,
        "kind": target.kind.kind,
        "namespace": target.namespace,
        "name": target.name,
    }


def _http(host: Host, step: Object) -> Object:
    reply = Client(host.send).request(
        step.get("method", "GET"),
        step["url"],
        headers=_pairs(step, "headers"),
        content=step.get("body", ""),
    )
    body = reply.content.decode(errors="replace")
    return {"status": reply.status_code, "headers": dict(reply.headers), "body": body}
