"""Merges a conversion's versions into one CRD. No run comes here."""

from trimtab._conversion import Conversion
from trimtab._crd import crd
from trimtab._errors import PermanentError
from trimtab._fields import Object
from trimtab._resources import CustomResource, kind_of


def with_versions(crds: list[Object], conversion: Conversion) -> list[Object]:
    """Puts one CRD in place of those of its kind. Of two schemas of a version, the first counts."""
    hub = kind_of(conversion.hub)

    def refusal(problem: str) -> PermanentError:
        message = f"the conversion of {hub.kind}.{hub.group} {problem}"
        return PermanentError(message, reason="InvalidModule")

    if lone := conversion.to_hub.keys() ^ conversion.from_hub.keys():
        raise refusal(f"needs both to_hub and from_hub for {min(lone)}")
    versions = [conversion.hub, *(step.source for step in conversion.to_hub.values())]
    given = [one for one in crds if _identity(one)[:2] == (hub.group, hub.kind)]
    typed = [one for one in versions if isinstance(one, type) and issubclass(one, CustomResource)]
    defined = [*given, *map(crd, typed)]

    schemas: dict[str, Object] = {}
    for definition in defined:
        if _identity(definition) != _identity(defined[0]):
            raise refusal("has versions that differ in their plural or scope")
        for schema in definition["spec"].get("versions", ()):
            schemas.setdefault(schema["name"], schema)
    names = [kind_of(one).api_version.rpartition("/")[2] for one in versions]
    if missing := set(names) - schemas.keys():
        raise refusal(f"has no CRD for {min(missing)}: bring one with Module(crds=)")
    if extra := schemas.keys() - set(names):
        raise refusal(f"has no functions for the CRD's version {min(extra)}")

    merged = [schemas[name] | {"storage": name == names[0]} for name in names]
    whole = defined[0] | {"spec": defined[0]["spec"] | {"versions": merged}}
    return [*(one for one in crds if one not in given), whole]


def _identity(definition: Object) -> tuple[object, ...]:
    spec = definition.get("spec", {})
    names = spec.get("names", {})
    return spec.get("group"), names.get("kind"), names.get("plural"), spec.get("scope")
