"""Runs a script's steps in order."""

from probe import calls, local, report
from probe.step import fill, lookup
from trimtab import ApiError, Cleanup, Error, Object, PermanentError, TemporaryError
from trimtab.http import HttpError
from trimtab.raw import Host

_ENDINGS = {"return": Cleanup.DONE, "pending": Cleanup.PENDING}


class Script:
    def __init__(self, host: Host, scope: Object) -> None:
        self.reported: list[object] = []
        self._host = host
        self._scope: Object = scope | {"results": []}

    def run(self, steps: list[Object] | None) -> Cleanup:
        for template in steps or ():
            result = self._perform(template) if self._is_due(template) else None
            if isinstance(result, Cleanup):
                return result
            self._scope["results"].append(result)
            is_quiet = result and "ok" in result and template.get("quiet")
            self.reported.append({"ok": None} if is_quiet else report.abridge(result))
            if result and "error" in result and template.get("must"):
                raise Error(result["error"]["message"], reason=result["error"]["reason"])
        return Cleanup.DONE

    @property
    def answer(self) -> Object:
        """The value of the last result, if that is an object."""
        value = lookup(self._scope, f"/results/{len(self.reported) - 1}/ok")
        return value if isinstance(value, dict) else {}

    def _is_due(self, template: Object) -> bool:
        def holds(pointer: str) -> bool:
            value = lookup(self._scope, pointer)
            if "equals" not in template:
                return bool(value)
            # Python would take `true` for 1.
            return type(value) is type(template["equals"]) and value == template["equals"]

        wanted = "if" not in template or holds(template["if"])
        return wanted and not ("unless" in template and holds(template["unless"]))

    def _perform(self, template: Object) -> Object | Cleanup | None:
        result = None
        for turn in range(template.get("repeat", 1)):
            self._scope["i"] = turn
            step = fill(template, self._scope)
            op = step["op"]
            if op in _ENDINGS:
                return _ENDINGS[op]
            if op == "fail":
                raise _failure(step)
            try:
                value = local.OPS[op](step) if op in local.OPS else calls.perform(self._host, step)
            except (ApiError, HttpError) as error:
                status = error.status if isinstance(error, ApiError) else None
                return {
                    "error": {"reason": error.reason, "message": error.message, "status": status}
                }
            result = {"ok": value}
        return result


def _failure(step: Object) -> Error:
    message, reason, retry = step.get("message", ""), step.get("reason", ""), step.get("retry")
    if retry == "on-change":
        return PermanentError(message, reason=reason)
    if isinstance(retry, int):
        return TemporaryError(message, reason=reason, delay=retry / 1000)
    return Error(message, reason=reason)
