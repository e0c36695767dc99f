"""The way from the contract's exports to a module's functions."""

import inspect
import json
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from trimtab._admission import run_mutator, run_validator
from trimtab._config import config_shape, parse_config
from trimtab._context import Context
from trimtab._descriptor import descriptor
from trimtab._errors import Error, PermanentError
from trimtab._fields import Object, dumps
from trimtab._module import Controller, Module
from trimtab._resources import Kind, decode
from trimtab._webhooks import Webhook
from trimtab.raw import Cleanup, Host, Mutation, Verdict

T = TypeVar("T")


def decode_primary(kind: Kind[T] | type[T], manifest: Object) -> T:
    try:
        return decode(kind, manifest)
    except Error as error:
        # Only an edit of the primary can mend it, and that starts a run anyway.
        raise PermanentError(error.message, reason=error.reason) from None


class Dispatcher:
    """The `Guest` of a module, or of a function that makes one from its typed config."""

    def __init__(self, source: Module | Callable[[Any], Module], version: str | None) -> None:
        self._source = source
        self._version = version
        self._config: type = dict
        if isinstance(source, Module):
            # A mistake in the declarations then fails the build, and not a Handler.
            descriptor(source)
            self._config = source._config or dict
        else:
            parameters = list(inspect.signature(source).parameters)
            if len(parameters) != 1:
                raise TypeError(f"{source.__name__} must take one argument, the config")
            self._config = typing.get_type_hints(source).get(parameters[0], dict)
        config_shape(self._config)

    def describe(self, _host: Host, config: str, /) -> str:
        module = self._module(config)
        if module._config is not None:
            parse_config(module._config, config)
        version = {"version": self._version} if self._version else {}
        return dumps(descriptor(module) | version)

    def reconcile(self, host: Host, controller: str, primary: str, config: str) -> None:
        found = self._controller(controller, config)
        if _call(found, found.reconcile, host, primary, config) is not None:
            raise TypeError("reconcile must return None: write a status with cx.set_status")

    def finalize(self, host: Host, controller: str, primary: str, config: str) -> Cleanup:
        found = self._controller(controller, config)
        result = found.finalize and _call(found, found.finalize, host, primary, config)
        if result is None:
            return Cleanup.DONE
        if not isinstance(result, Cleanup):
            raise TypeError("a finalizer must return None, Cleanup.DONE or Cleanup.PENDING")
        return result

    def validate(self, host: Host, webhook: str, request: str, config: str, /) -> Verdict:
        found = self._webhook("validating", webhook, config)
        return run_validator(found.subject, found.function, host, request, config)

    def mutate(self, host: Host, webhook: str, request: str, config: str, /) -> Mutation:
        found = self._webhook("mutating", webhook, config)
        return run_mutator(found.subject, found.function, host, request, config)

    def convert(self, _host: Host, manifest: str, api_version: str, config: str, /) -> str:
        module, parsed = self._module(config), json.loads(manifest)
        kind = Kind(parsed.get("apiVersion", ""), parsed.get("kind", ""))
        conversion = module.on._conversions.get((kind.group, kind.kind))
        if conversion is None:
            raise Error(f"module {module.name} does not convert {kind}", reason="UnknownKind")
        return dumps(conversion.convert(parsed, api_version))

    def _webhook(self, role: str, name: str, config: str) -> Webhook:
        module = self._module(config)
        if (role, name) not in module.on._webhooks:
            message = f"module {module.name} has no {role} webhook {name!r}"
            raise Error(message, reason="UnknownWebhook")
        return module.on._webhooks[role, name]

    def _module(self, config: str) -> Module:
        if isinstance(self._source, Module):
            return self._source
        module: object = self._source(parse_config(self._config, config))
        if not isinstance(module, Module):
            raise TypeError(f"{self._source.__name__} must return a Module")
        return module

    def _controller(self, name: str, config: str) -> Controller:
        module = self._module(config)
        if name not in module.on._controllers:
            message = f"module {module.name} has no controller {name!r}"
            raise PermanentError(message, reason="UnknownController")
        return module.on._controllers[name]


def _call(
    controller: Controller,
    function: Callable[[Context, Any], object],
    host: Host,
    primary: str,
    config: str,
) -> object:
    manifest = json.loads(primary)
    return function(Context(host, manifest, config), decode_primary(controller.primary, manifest))
