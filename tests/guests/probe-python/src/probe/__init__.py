"""Does what a test's script says, and reports what happened."""

import json

from probe import report
from probe.script import Script
from probe.step import compact, json_text, lookup
from trimtab import Cleanup, Error, Object
from trimtab.raw import Host, Mutation, Verdict, Violation


class Probe:
    def describe(self, host: Host, config: str, /) -> str:
        settings = json.loads(config)
        Script(host, {"config": settings}).run(settings.get("describe"))
        descriptor = json_text(settings.get("descriptor"))
        if descriptor is None:
            raise Error("the probe needs `descriptor` in its config")
        return descriptor

    def reconcile(self, host: Host, controller: str, primary: str, config: str) -> None:
        _run("reconcile", host, {"controller": controller, "object": json.loads(primary)}, config)

    def finalize(self, host: Host, controller: str, primary: str, config: str) -> Cleanup:
        scope = {"controller": controller, "object": json.loads(primary)}
        return _run("finalize", host, scope, config)[0]

    def validate(self, host: Host, webhook: str, request: str, config: str, /) -> Verdict:
        _, answer = _run("validate", host, _admission(webhook, request), config)
        violations = [
            Violation(json_text(one.get("field")) or "", json_text(one.get("message")) or "")
            for one in answer.get("violations") or ()
        ]
        return Verdict(violations, _warnings(answer))

    def mutate(self, host: Host, webhook: str, request: str, config: str, /) -> Mutation:
        scope = _admission(webhook, request)
        _, answer = _run("mutate", host, scope, config)
        before, after = json_text(answer.get("before")), json_text(answer.get("after"))
        after = compact(scope["object"]) if after is None else after
        return Mutation(after, before, _warnings(answer))

    def convert(self, host: Host, manifest: str, api_version: str, config: str, /) -> str:
        scope = {"apiVersion": api_version, "object": json.loads(manifest)}
        _, answer = _run("convert", host, scope, config)
        converted = json_text(answer.get("converted"))
        return manifest if converted is None else converted


def _admission(webhook: str, request: str) -> Object:
    review = json.loads(request)
    subject = review.get("oldObject" if review.get("object") is None else "object")
    return {"webhook": webhook, "request": review, "object": subject}


def _warnings(answer: Object) -> list[str]:
    return [json_text(one) or "" for one in answer.get("warnings") or ()]


def _run(call: str, host: Host, scope: Object, config: str) -> tuple[Cleanup, Object]:
    """Gives the script's ending, and its answer to a webhook's call."""
    metadata, settings = lookup(scope, "/object/metadata") or {}, json.loads(config)
    annotation = lookup(metadata, f"/annotations/probe~1{call}")
    steps = settings.get(call) if annotation is None else json.loads(annotation)
    script = Script(host, scope | {"config": settings})
    if settings.get("quiet") is True:
        return script.run(steps), script.answer
    report.begin(host, call, metadata)
    try:
        cleanup = script.run(steps)
    except Error:
        report.end(host, script.reported)
        raise
    report.end(host, script.reported)
    return cleanup, script.answer


probe = Probe()
