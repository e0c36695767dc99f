"""Takes an object from one version of its kind to another, by way of the hub."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from trimtab._errors import Error
from trimtab._fields import Object, to_plain
from trimtab._resources import Kind, decode, kind_of
from trimtab._shapes import record_of

Version = Kind[Any] | type


@dataclass
class Step:
    source: Version
    target: Version
    function: Callable[[Any], object]

    def take(self, manifest: Object) -> Object:
        target = kind_of(self.target)
        names = {"apiVersion": target.api_version, "kind": target.kind}
        # To work out who owns what, server-side apply converts an object less the applier's fields.
        if "spec" not in manifest and _requires_spec(self.source):
            return manifest | names
        result = self.function(decode(self.source, manifest))
        wanted = dict if isinstance(self.target, Kind) else self.target
        if not isinstance(result, wanted):
            raise TypeError(
                f"the conversion to {target.api_version} must return a {wanted.__name__}, "
                f"not a {type(result).__name__}"
            )
        converted: Object = to_plain(result) | names
        # Leaving the metadata out must not erase the labels and annotations.
        converted["metadata"] = converted.get("metadata") or manifest.get("metadata", {})
        return converted


def _requires_spec(version: Version) -> bool:
    members = [] if isinstance(version, Kind) else record_of(version).members
    return any(one.key == "spec" and not (one.has_default or one.nullable) for one in members)


@dataclass
class Conversion:
    """The steps are keyed by their spoke's `apiVersion`."""

    hub: Version
    to_hub: dict[str, Step] = field(default_factory=dict)
    from_hub: dict[str, Step] = field(default_factory=dict)

    def convert(self, manifest: Object, api_version: str) -> Object:
        hub, source = kind_of(self.hub), manifest["apiVersion"]
        for version, steps in ((source, self.to_hub), (api_version, self.from_hub)):
            if version != hub.api_version and version not in steps:
                raise Error(f"{hub.kind} has no version {version}", reason="UnknownKind")
        if source == api_version:
            return manifest
        if source != hub.api_version:
            manifest = self.to_hub[source].take(manifest)
        if api_version != hub.api_version:
            manifest = self.from_hub[api_version].take(manifest)
        return manifest


Conversions = dict[tuple[str, str], Conversion]
"""By group and kind."""


def add_step(conversions: Conversions, step: Step, *, to_hub: bool) -> None:
    hub, spoke = (step.target, step.source) if to_hub else (step.source, step.target)
    ours, theirs = kind_of(hub), kind_of(spoke)
    if (theirs.group, theirs.kind) != (ours.group, ours.kind) or theirs == ours:
        raise ValueError(
            f"{theirs} is not another version of {ours}: a class takes its kind from its name, "
            f"unless it says kind={ours.kind!r}"
        )
    conversion = conversions.setdefault((ours.group, ours.kind), Conversion(hub))
    if conversion.hub != hub:
        raise ValueError(
            f"{ours.kind} has two hubs, {kind_of(conversion.hub).api_version} and "
            f"{ours.api_version}: write to_hub(SPOKE, HUB) and from_hub(HUB, SPOKE)"
        )
    steps = conversion.to_hub if to_hub else conversion.from_hub
    if theirs.api_version in steps:
        raise ValueError(f"{theirs} already has a {'to_hub' if to_hub else 'from_hub'} function")
    steps[theirs.api_version] = step
