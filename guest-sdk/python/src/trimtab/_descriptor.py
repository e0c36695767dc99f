"""Turns declarations into the descriptor. No run comes here."""

import inspect
from collections.abc import Callable, Iterable
from datetime import timedelta

from trimtab._allow import Allow
from trimtab._crd import crd
from trimtab._errors import PermanentError, milliseconds
from trimtab._fields import Object, without_none
from trimtab._module import Controller, Module
from trimtab._resources import CustomResource, kind_of
from trimtab._versions import with_versions
from trimtab._webhooks import Webhook


def descriptor(module: Module) -> Object:
    """What a module tells the host about itself, less its version."""
    controllers = module.on._controllers.values()
    webhooks, conversions = module.on._webhooks, module.on._conversions
    allows = [allow for controller in controllers for allow in controller.allows]
    allows += [allow for webhook in webhooks.values() for allow in webhook.allows]
    namespaced = _rules(allow for allow in allows if allow.kind.namespaced)
    cluster = _rules(allow for allow in allows if not allow.kind.namespaced)
    return without_none(
        {
            "name": module.name,
            "controllers": [_controller(controller) for controller in controllers],
            "webhooks": [_webhook(*key, webhook) for key, webhook in webhooks.items()] or None,
            "converters": [{"group": group, "kind": kind} for group, kind in conversions] or None,
            "rules": [*namespaced, *module._rules],
            "clusterRules": [*cluster, *module._cluster_rules] or None,
            "egress": [*map(_endpoint, module._egress)] or None,
            "crds": _crds(module) or None,
        }
    )


def _invalid(problem: str) -> PermanentError:
    return PermanentError(problem, reason="InvalidModule")


def _check_function(function: Callable[..., object], *, may_yield: bool = False) -> None:
    name = getattr(function, "__name__", repr(function))
    # Calling one of these does none of its work, which would pass for success.
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    if is_async or (inspect.isgeneratorfunction(function) and not may_yield):
        raise _invalid(f"{name} must be a plain function: calls block, and runs go side by side")
    try:
        inspect.signature(function).bind("cx", "primary")
    except TypeError:
        raise _invalid(f"{name} must take two arguments: the Context and the object") from None


def _check_step(function: Callable[..., object]) -> None:
    try:
        inspect.signature(function).bind("object")
    except TypeError:
        name = getattr(function, "__name__", repr(function))
        raise _invalid(f"{name} must take one argument, the object: it has no context") from None


def _controller(controller: Controller) -> Object:
    _check_function(controller.reconcile)
    if controller.finalize is not None:
        _check_function(controller.finalize)
    kind = kind_of(controller.primary)
    primary = {
        "apiVersion": kind.api_version,
        "kind": kind.kind,
        "labels": controller.labels,
        "fields": controller.fields,
    }
    return without_none(
        {
            "name": controller.name,
            "for": without_none(primary),
            "finalizer": controller.finalizer,
            "failureCondition": controller.failure_condition,
            "ignoreStatusChanges": controller.ignore_status_changes or None,
            "workers": controller.workers,
            "resync": None if controller.resync is None else _go_duration(controller.resync),
        }
    )


def _webhook(role: str, name: str, webhook: Webhook) -> Object:
    validates = role == "validating"
    _check_function(webhook.function, may_yield=validates)
    known = ["CREATE", "UPDATE", *(["DELETE"] if validates else [])]
    operations, policy = webhook.operations, webhook.failure_policy
    if operations is not None and not (operations and set(operations) <= set(known)):
        raise _invalid(f"the {role} webhook {name} needs operations from the list {known}")
    if policy not in ("Fail", "Ignore"):
        raise _invalid(f"the {role} webhook {name} needs the failure_policy 'Fail' or 'Ignore'")
    kind = kind_of(webhook.subject)
    return without_none(
        {
            "name": name,
            "type": role,
            "for": {"apiVersion": kind.api_version, "kind": kind.kind, "resource": kind.plural},
            "operations": operations and list(operations),
            "failurePolicy": None if policy == "Fail" else policy,
        }
    )


def _go_duration(duration: float | timedelta) -> str:
    total = milliseconds(duration)
    units = [(3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")]
    return next(f"{total // size}{unit}" for size, unit in units if total % size == 0)


def _rules(allows: Iterable[Allow]) -> list[Object]:
    verbs: dict[tuple[str, str], list[str]] = {}
    for allow in allows:
        resource = "/".join(filter(None, [allow.kind.plural, allow.subresource]))
        verbs.setdefault((allow.kind.group, resource), []).extend(allow.verbs)
    return [
        {"apiGroups": [group], "resources": [resource], "verbs": list(dict.fromkeys(wanted))}
        for (group, resource), wanted in sorted(verbs.items())
    ]


def _endpoint(entry: tuple[object, ...]) -> Object:
    return dict(zip(("host", "port", "protocol"), entry, strict=False))


def _crds(module: Module) -> list[Object]:
    given = [crd(one) if isinstance(one, type) else one for one in module._crds]
    for conversion in module.on._conversions.values():
        for step in (*conversion.to_hub.values(), *conversion.from_hub.values()):
            _check_step(step.function)
        given = with_versions(given, conversion)
    explicit = {one.get("metadata", {}).get("name") for one in given}
    derived: dict[str, type[CustomResource]] = {}
    for controller in module.on._controllers.values():
        primary = controller.primary
        if not (isinstance(primary, type) and issubclass(primary, CustomResource)):
            continue
        kind = kind_of(primary)
        name = f"{kind.plural}.{kind.group}"
        if name not in explicit and derived.setdefault(name, primary) is not primary:
            raise _invalid(
                f"two classes define the CRD {name}: merge the versions that trimtab.crd() gives, "
                "and pass the result to Module(crds=)"
            )
    return [*given, *map(crd, derived.values())]
