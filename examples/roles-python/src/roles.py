"""A `Login` is a PostgreSQL role, and a Secret with its password."""

import base64
import secrets
from dataclasses import dataclass, field
from typing import Annotated

from pg8000.native import Connection, identifier, literal

from trimtab import (
    Allow,
    Condition,
    Context,
    CustomResource,
    Field,
    Module,
    Object,
    PermanentError,
    TemporaryError,
    kinds,
)

# PostgreSQL would cut a longer name short, and two could then be the same.
LONGEST_NAME = 63


@dataclass
class Config:
    """The one server. The administrator names it, so that a Login cannot."""

    namespace: str = "default"
    service: str = "main-primary"
    secret: str = "main-superuser"


@dataclass
class LoginSpec:
    connection_limit: Annotated[int, Field("The most sessions at once.", minimum=0)] = 10


@dataclass
class LoginStatus:
    conditions: list[Condition] = field(default_factory=list)


@dataclass
class Login(CustomResource, api_version="roles.example.com/v1"):
    """The role NAMESPACE__NAME. The Secret NAME has its password."""

    spec: LoginSpec
    status: LoginStatus | None = None


module = Module("roles", config=Config)


@module.on.reconcile(
    Login,
    failure_condition="Ready",
    reads=[kinds.Service, kinds.Pod],
    allows=[
        Allow(kinds.Secret, "get", "list", "watch", "create"),
        Allow(kinds.Pod, "get", "create", subresource="portforward"),
    ],
)
def reconcile(cx: Context, login: Login) -> None:
    if len(role := role_of(login)) > LONGEST_NAME:
        raise PermanentError(f"{role} is over {LONGEST_NAME} characters. Choose a shorter name")
    password, limit = password_for(cx, login), login.spec.connection_limit
    with connect(cx) as server:
        exists = server.run("select 1 from pg_roles where rolname = :role", role=role)
        settings = f"login connection limit {limit:d} password {literal(password)}"
        server.run(f"{'alter' if exists else 'create'} role {identifier(role)} {settings}")
    cx.set_condition(Condition.ready("Available", f"the role is {role}"))


@module.on.delete(Login, finalizer="roles.example.com/drop")
def drop(cx: Context, login: Login) -> None:
    config = cx.config(Config)
    server_exists = cx.get(kinds.Service, config.service, namespace=config.namespace) is not None
    if server_exists and len(role := role_of(login)) <= LONGEST_NAME:
        with connect(cx) as server:
            server.run(f"drop role if exists {identifier(role)}")


def role_of(login: Login) -> str:
    return f"{login.metadata.namespace}__{login.metadata.name}"


def password_for(cx: Context, login: Login) -> str:
    for secret in cx.list(kinds.Secret, children=True):
        return read(secret, "password")
    data = {"username": role_of(login), "password": secrets.token_hex(16)}
    metadata = {"name": login.metadata.name}
    cx.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
    return data["password"]


def read(secret: Object, key: str) -> str:
    return base64.b64decode(secret["data"][key]).decode()


def connect(cx: Context) -> Connection:
    config = cx.config(Config)
    if (admin := cx.get(kinds.Secret, config.secret, namespace=config.namespace)) is None:
        raise TemporaryError(f"Secret {config.namespace}/{config.secret} does not exist")
    host = f"{config.service}.{config.namespace}.svc"
    return Connection(read(admin, "username"), host, password=read(admin, "password"), timeout=10)
