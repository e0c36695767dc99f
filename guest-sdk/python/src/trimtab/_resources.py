"""Kinds, and the dataclasses that stand for their objects."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Generic, Literal, TypeVar, cast

from trimtab import _models
from trimtab._errors import Error
from trimtab._fields import Object, fields_of, without_none
from trimtab._shapes import MismatchError, record_of

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_IRREGULAR = {"Endpoints": "endpoints"}


class Kind(Generic[T_co]):
    """A kind whose objects are dicts. `trimtab.kinds` has the built-in ones.

    `plural` is the resource's name in RBAC rules. The default follows English spelling.
    """

    __slots__ = ("api_version", "kind", "namespaced", "plural")

    def __init__(
        self: "Kind[Object]",
        api_version: str,
        kind: str,
        *,
        plural: str | None = None,
        namespaced: bool = True,
    ) -> None:
        self.api_version: str = api_version
        self.kind: str = kind
        self.plural: str = plural or _plural(kind.lower())
        self.namespaced: bool = namespaced

    @property
    def group(self) -> str:
        """The API group, which is empty for the core group."""
        return self.api_version.rpartition("/")[0]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kind):
            return NotImplemented
        return (self.api_version, self.kind) == (other.api_version, other.kind)

    def __hash__(self) -> int:
        return hash((self.api_version, self.kind))

    def __repr__(self) -> str:
        return f"Kind({self.api_version!r}, {self.kind!r})"


def _plural(word: str) -> str:
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return f"{word}es"
    if word.endswith("y") and not word.endswith(("ay", "ey", "iy", "oy", "uy")):
        return f"{word[:-1]}ies"
    return f"{word}s"


@dataclass(frozen=True)
class ObjectRef:
    """Names an object. With no namespace it is in the primary's, or cluster-scoped."""

    kind: Kind[Any]
    name: str
    namespace: str | None = None


@dataclass(kw_only=True)
class Metadata:
    """An object's `metadata`. Empty fields are not written."""

    name: str = ""
    namespace: str = ""
    generate_name: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    finalizers: list[str] = field(default_factory=list)
    owner_references: list[Object] = field(default_factory=list)
    uid: str = ""
    resource_version: str = ""
    generation: int | None = None
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    def _to_json(self) -> Object:
        return {key: value for key, value in fields_of(self).items() if value}


@dataclass
class Resource:
    """The base of a dataclass for a kind that something else defines.

    Declare only the fields that you use; the others are ignored. The kind is the class's name
    unless `kind` says otherwise:

        @dataclass
        class Secret(Resource, api_version="v1"):
            data: dict[str, bytes] = field(default_factory=dict)
    """

    _kind: ClassVar[Kind[Object]]
    _: KW_ONLY
    metadata: Metadata = field(default_factory=Metadata)

    def __init_subclass__(
        cls,
        *,
        api_version: str | None = None,
        kind: str | None = None,
        plural: str | None = None,
        namespaced: bool = True,
    ) -> None:
        super().__init_subclass__()
        if api_version is not None:
            cls._kind = Kind(
                api_version, kind or cls.__name__, plural=plural, namespaced=namespaced
            )

    def _to_json(self) -> Object:
        kind = kind_of(type(self))
        return {"apiVersion": kind.api_version, "kind": kind.kind, **without_none(fields_of(self))}


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`."""

    name: str
    json_path: str
    type: Literal["string", "integer", "number", "boolean", "date"] = "string"
    description: str | None = None
    priority: int | None = None


class CustomResource(Resource):
    """The base of a dataclass for a kind that this module defines. Its fields give the CRD.

    It takes the class keywords of `Resource`, and `short_names`, `categories` and `columns`.
    """

    _names: ClassVar[Object] = {}
    _columns: ClassVar[Sequence[Column]] = ()

    def __init_subclass__(
        cls,
        *,
        api_version: str | None = None,
        kind: str | None = None,
        plural: str | None = None,
        namespaced: bool = True,
        short_names: Sequence[str] = (),
        categories: Sequence[str] = (),
        columns: Sequence[Column] = (),
    ) -> None:
        super().__init_subclass__(
            api_version=api_version, kind=kind, plural=plural, namespaced=namespaced
        )
        if api_version is None:
            return
        if not re.fullmatch(r"[^/]+\.[^/]+/[^/]+", api_version):
            raise ValueError(
                f"{cls.__name__} has api_version {api_version!r}: a custom resource needs one like "
                "'example.com/v1'. For a built-in kind, derive from Resource"
            )
        cls._names = {"shortNames": short_names or None, "categories": categories or None}
        cls._columns = columns


def is_typed(value: object) -> bool:
    """Whether it is an object of a class, and no dict."""
    return isinstance(value, Resource) or _models.is_model(type(value))


def kind_of(kind: Kind[Any] | type) -> Kind[Any]:
    if isinstance(kind, Kind):
        return kind
    if _models.is_model(kind):
        if (known := _models.kind_of_model(kind)) is None:
            raise TypeError(f"the API group of {kind.__name__} is not known: pass a Kind")
        return Kind(known[0], known[1], namespaced=known[2], plural=_IRREGULAR.get(known[1]))
    found: Kind[Any] | None = getattr(kind, "_kind", None)
    if found is None:
        raise TypeError(
            f"{kind!r} is not a kind: pass one of trimtab.kinds, a Kind, or a class like "
            "`class Database(Resource, api_version='acme.io/v1')`"
        )
    # Without the decorator its annotations would silently be no fields.
    if "__dataclass_fields__" not in vars(kind):
        raise TypeError(f"{kind.__name__} needs the decorator @dataclass")
    return found


def decode(kind: Kind[T] | type[T], manifest: Object) -> T:
    """An object as its kind's Python type."""
    if isinstance(kind, Kind):
        return cast("T", manifest)
    try:
        if _models.is_model(kind):
            return cast("T", _models.decode(kind, manifest))
        return cast("T", record_of(kind).decode(manifest, strict=False))
    except (MismatchError, ValueError) as mismatch:
        name = manifest.get("metadata", {}).get("name", "")
        message = f"{manifest.get('kind', kind.__name__)} {name}: {mismatch}"
        raise Error(message, reason="InvalidObject") from None
