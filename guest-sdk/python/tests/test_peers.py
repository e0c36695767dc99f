"""Exec, logs, subresources and connections, and their stand-ins."""

import hashlib

import pytest

from trimtab import Context, Module, Object, Output, SocketError, descriptor, kinds
from trimtab._component.hashes import pbkdf2_hmac
from trimtab.testing import Harness

POD: Object = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}}


def test_exec_logs_and_subresources_are_answered_and_recorded() -> None:
    def visit(cx: Context, _: Object) -> object:
        output = cx.exec("db", ["cat"], stdin="in", timeout=2)
        return output, cx.logs("db", tail_lines=3), cx.get_subresource(kinds.Pod, "db", "resize")

    harness = Harness(
        exec=lambda pod, command, stdin: Output(3, stdin),
        logs={"db": "started"},
        subresources={"db/resize": {"size": 1}},
    )
    run = harness.run(visit, POD)

    assert run.result == (Output(3, b"in"), "started", {"size": 1})
    assert [call.options for call in run.calls[:2]] == [{"timeoutMs": 2000}, {"tailLines": 3}]


def test_a_connection_is_a_socket_whose_errors_keep_the_hosts_reason() -> None:
    def talk(cx: Context, _: Object) -> object:
        with cx.connect("db.shop.svc", 1) as connection:
            connection.sendall(b"ping")
            file = connection.makefile("rb")
        return file.read()

    harness = Harness(servers={"db.shop.svc:1": lambda sent: b">" + sent})
    assert harness.run(talk, POD).result == b">>ping"

    with pytest.raises(OSError, match="Forbidden") as caught:
        harness.fail("Forbidden", lambda call: call.function == "connect").run(talk, POD)
    assert isinstance(caught.value, SocketError)


def test_egress_may_name_its_protocol() -> None:
    module = Module("m", egress=[("a", 443), ("b", 5432, "tcp")])
    module.on.reconcile(kinds.Pod)(lambda cx, pod: None)
    tcp = {"host": "b", "port": 5432, "protocol": "tcp"}
    assert descriptor(module)["egress"] == [{"host": "a", "port": 443}, tcp]


@pytest.mark.parametrize(("name", "length"), [("sha256", None), ("sha1", 50), ("sha512", 7)])
def test_pbkdf2_agrees_with_openssl(name: str, length: int | None) -> None:
    assert pbkdf2_hmac(name, b"pw", b"s", 9, length) == hashlib.pbkdf2_hmac(
        name, b"pw", b"s", 9, length
    )
