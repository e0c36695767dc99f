"""Access that a controller or a webhook asks for."""

from typing import Any

from trimtab._resources import Kind, Resource, kind_of

AnyKind = Kind[Any] | type[Resource]


class Allow:
    """Exactly these verbs, where `owns` would be too much or a subresource is needed.

    `Allow(kinds.Pod, "create", subresource="eviction")`. With `get` alone, reads go to the API
    server and are polled.
    """

    def __init__(self, kind: AnyKind, *verbs: str, subresource: str | None = None) -> None:
        if not verbs:
            raise TypeError("Allow needs a verb, as in Allow(kinds.Secret, 'get')")
        self.kind = kind_of(kind)
        self.verbs = verbs
        self.subresource = subresource
