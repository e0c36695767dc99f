"""A Widget's `spec.use` names a function here, and its status gets the result."""

import hashlib
import ssl
from collections.abc import Callable
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import jinja2
import pg8000.native
import requests
from kubernetes.client import models

from trimtab import Allow, Context, Kind, Module, Object, kinds

Widget: Kind[Object] = Kind("test.trimtab.dev/v1", "Widget")
HERE = Path(__file__).parent
LOOSE = (HERE / "loose.txt").read_text()


def use_requests(cx: Context, spec: Object) -> object:
    try:
        reply = requests.post(spec["url"], json={"a": "é"}, timeout=30)
    except requests.ConnectionError as error:
        return f"raised {error}"
    return [reply.headers["x-request"], reply.json()]


def use_pg8000(cx: Context, spec: Object) -> object:
    context = ssl.create_default_context(cadata=spec["ca"])
    with pg8000.native.Connection(
        "postgres", spec["host"], password=spec["password"], ssl_context=context
    ) as server:
        return server.run("select :n + 1, ssl from pg_stat_ssl where pid = pg_backend_pid()", n=41)


def use_models(cx: Context, spec: Object) -> object:
    ports = [models.V1ServicePort(port=80, target_port="web")]
    metadata = models.V1ObjectMeta(name="typed")
    cx.apply(models.V1Service(metadata=metadata, spec=models.V1ServiceSpec(ports=ports)))
    [found] = cx.list(models.V1Service, children=True)
    return [found.spec.ports[0].target_port, type(found.metadata.creation_timestamp).__name__]


def use_files(cx: Context, spec: Object) -> object:
    packed = resources.files("data").joinpath("packed.txt").read_text()
    return [LOOSE, packed, (HERE / "unread.txt").exists()]


def use_late_imports(cx: Context, spec: Object) -> object:
    try:
        jinja2.Template("{% if %}")
    except jinja2.TemplateSyntaxError as error:
        return type(error).__name__
    return None


def use_standard_library(cx: Context, spec: Object) -> object:
    noon = datetime(2030, 7, 1, 12, tzinfo=UTC).astimezone(ZoneInfo("Europe/Berlin"))
    return [noon.hour, hashlib.pbkdf2_hmac("sha1", b"password", b"salt", 4096).hex()]


def module(config: Object) -> Module:
    made = Module("libraries", egress=[("127.0.0.1", config.get("port", 1), "tcp")])
    forward = Allow(kinds.Pod, "get", "create", subresource="portforward")

    @made.on.reconcile(Widget, status=True, owns=[kinds.Service], allows=[forward])
    def reconcile(cx: Context, widget: Object) -> None:
        use: Callable[[Context, Object], Any] = globals()[f"use_{widget['spec']['use']}"]
        if "status" not in widget:
            cx.set_status({"result": use(cx, widget["spec"])})

    return made
