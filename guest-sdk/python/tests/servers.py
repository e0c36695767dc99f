"""A module of webhooks alone. The manual quotes it."""

from collections.abc import Iterator
from dataclasses import dataclass

from trimtab import CustomResource, Module, Violation, WebhookContext, kinds


@dataclass
class ServerSpec:
    host: str
    port: int | None = None
    secret: str | None = None
    quota: int | None = None


@dataclass
class Server(CustomResource, api_version="example.com/v2", short_names=["srv"]):
    spec: ServerSpec


@dataclass
class ServerV1Spec:
    address: str
    secret: str | None = None
    quota: int | None = None


@dataclass
class ServerV1(CustomResource, api_version="example.com/v1", kind="Server"):
    spec: ServerV1Spec


module = Module("servers")


@module.on.mutate(Server)
def set_defaults(cx: WebhookContext[Server], server: Server) -> None:
    if server.spec.port is None:
        server.spec.port = 443


@module.on.validate(Server, reads=[kinds.Secret])
def validate(cx: WebhookContext[Server], server: Server) -> Iterator[Violation]:
    spec, old = server.spec, cx.request.old_object
    if old is not None and old.spec.host != spec.host:
        yield Violation("spec.host", "cannot be changed")
    if spec.secret is not None and cx.get(kinds.Secret, spec.secret) is None:
        yield Violation("spec.secret", f"there is no Secret {spec.secret}")
    if spec.port == 80:
        cx.warn("port 80 is not encrypted")


@module.on.to_hub(ServerV1, Server)
def from_v1(old: ServerV1) -> Server:
    host, _, port = old.spec.address.partition(":")
    return Server(ServerSpec(host, int(port) if port else None, old.spec.secret, old.spec.quota))


@module.on.from_hub(Server, ServerV1)
def to_v1(server: Server) -> ServerV1:
    spec = server.spec
    address = spec.host if spec.port is None else f"{spec.host}:{spec.port}"
    return ServerV1(ServerV1Spec(address, spec.secret, spec.quota))
