"""Does what a test's script says, and reports what happened."""

import json

from probe import report
from probe.script import Script
from probe.step import json_text
from trimtab import Cleanup, Error
from trimtab.raw import Host


class Probe:
    def describe(self, host: Host, config: str, /) -> str:
        settings = json.loads(config)
        Script(host, {"config": settings}).run(settings.get("describe"))
        descriptor = json_text(settings.get("descriptor"))
        if descriptor is None:
            raise Error("the probe needs `descriptor` in its config")
        return descriptor

    def reconcile(self, host: Host, controller: str, primary: str, config: str) -> None:
        _run("reconcile", host, controller, primary, config)

    def finalize(self, host: Host, controller: str, primary: str, config: str) -> Cleanup:
        return _run("finalize", host, controller, primary, config)


def _run(call: str, host: Host, controller: str, primary: str, config: str) -> Cleanup:
    manifest, settings = json.loads(primary), json.loads(config)
    annotation = manifest["metadata"].get("annotations", {}).get(f"probe/{call}")
    steps = settings.get(call) if annotation is None else json.loads(annotation)
    script = Script(host, {"controller": controller, "object": manifest, "config": settings})
    if settings.get("quiet") is True:
        return script.run(steps)
    report.begin(host, call, manifest["metadata"])
    try:
        cleanup = script.run(steps)
    except Error:
        report.end(host, script.reported)
        raise
    report.end(host, script.reported)
    return cleanup


probe = Probe()
