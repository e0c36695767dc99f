import json
from collections.abc import Iterator
from typing import Any

import pytest
from servers import Server, ServerSpec, module, set_defaults, validate
from widgets import config_map, run

from trimtab import (
    AdmissionError,
    AdmissionRequest,
    Allow,
    ApiError,
    Error,
    Metadata,
    Module,
    Object,
    UserInfo,
    Violation,
    WebhookContext,
    descriptor,
    kinds,
)
from trimtab._dispatch import Dispatcher
from trimtab.raw import Guest, Host, Verdict, Webhooks
from trimtab.testing import Harness

LARGEST = 2**63 - 1
TEXT = "größe 日本語 🚀"
GUEST: Webhooks = Dispatcher(module, None)


@pytest.fixture
def host() -> Host | None:
    return run(lambda cx: cx.host).result


def request(spec: Object, old: Object | None = None) -> str:
    objects = {"object": {"spec": spec}, "oldObject": old and {"spec": old}}
    return json.dumps({"operation": "UPDATE" if old else "CREATE", **objects}, ensure_ascii=False)


def nothing(_cx: WebhookContext[Any], _subject: object) -> None:
    pass


def test_a_validator_refuses_several_fields_at_once_and_warns() -> None:
    old, new = Server(ServerSpec("a")), Server(ServerSpec("b", port=80, secret="tls"))

    answer = Harness().validate(validate, new, old=old)

    assert [one.field for one in answer.violations] == ["spec.host", "spec.secret"]
    assert answer.warnings == ["port 80 is not encrypted"]


@pytest.mark.parametrize(("namespace", "refusals"), [("home", 0), ("away", 1)])
def test_reads_are_in_the_requests_namespace(namespace: str, refusals: int) -> None:
    secret = config_map("tls", namespace="home") | {"kind": "Secret"}
    server = Server(ServerSpec("a", secret="tls"), metadata=Metadata(namespace=namespace))
    assert len(Harness([secret]).validate(validate, server).violations) == refusals


def test_a_failed_read_is_no_verdict() -> None:
    harness = Harness().fail("Unavailable", lambda call: call.function == "get")
    with pytest.raises(ApiError):
        harness.validate(validate, Server(ServerSpec("a", secret="tls")))


def test_a_delete_has_no_new_object_and_judges_the_stored_one() -> None:
    seen: list[object] = []
    old, user = config_map("a", namespace="home"), UserInfo("ann", ["ops"], "1", {"k": ["v"]})

    def note(cx: WebhookContext[Object], subject: Object) -> None:
        seen.extend([cx.request, subject, cx.config(dict), cx.list(kinds.ConfigMap)])

    Harness([old], config={"a": 1}).validate(note, None, old=old, user=user, dry_run=True)

    expected = AdmissionRequest("DELETE", None, old, user, True, "home", "a")
    assert seen == [expected, old, {"a": 1}, [old]]


def test_an_admission_error_refuses_and_keeps_what_came_before() -> None:
    def refuse(cx: WebhookContext[Object], _subject: Object) -> Iterator[Violation]:
        cx.warn("careful")
        yield Violation("data", "first")
        raise AdmissionError("second", field="metadata.name")

    answer = Harness().validate(refuse, config_map("a"))

    assert answer.violations == [Violation("data", "first"), Violation("metadata.name", "second")]
    assert answer.warnings == ["careful"]


@pytest.mark.parametrize("result", [False, "", "no", ["no"]])
def test_a_stray_result_is_not_consent(result: Any) -> None:
    with pytest.raises(TypeError, match="must yield Violations"):
        Harness().validate(lambda _cx, _subject: result, config_map("a"))


def test_an_object_that_does_not_fit_names_the_field(host: Host) -> None:
    bad, good = {"host": "a", "port": "http"}, {"host": "a"}
    violation = Violation("spec.port", "expected an integer, found a string")

    assert GUEST.validate(host, "server", request(bad), "{}") == Verdict([violation])
    with pytest.raises(Error, match=r"oldObject\.spec\.port: expected an integer"):
        GUEST.validate(host, "server", request(good, old=bad), "{}")
    with pytest.raises(Error, match=r" object\.spec\.port: expected an integer"):
        GUEST.mutate(host, "server", request(bad), "{}")


def test_a_mutator_changes_a_copy() -> None:
    server = Server(ServerSpec("a"))
    assert Harness().mutate(set_defaults, server).object.spec.port == 443
    assert server.spec.port is None


def test_a_typed_mutation_differs_only_by_the_change(host: Host) -> None:
    known = {"host": TEXT, "quota": LARGEST}

    mutation = GUEST.mutate(host, "server", request(known | {"unknown": 1}), "{}")

    before, after = json.loads(mutation.before or ""), json.loads(mutation.after)
    assert before["spec"] == known
    assert after == before | {"spec": known | {"port": 443}}


def test_a_dict_is_compared_with_the_request(host: Host) -> None:
    untyped, spec = Module("m"), {"text": TEXT, "least": -LARGEST - 1, "null": None}

    @untyped.on.mutate(kinds.Pod)
    def add(cx: WebhookContext[Object], pod: Object) -> None:
        pod["spec"]["most"] = LARGEST
        cx.warn(TEXT)

    mutation = Dispatcher(untyped, None).mutate(host, "pod", request(spec), "{}")

    assert (mutation.before, mutation.warnings) == (None, [TEXT])
    assert json.loads(mutation.after) == {"spec": spec | {"most": LARGEST}}


def test_a_mutator_that_returns_its_change_is_told_so() -> None:
    def returns(_cx: WebhookContext[Object], subject: Object) -> Any:
        return subject | {"data": {}}

    with pytest.raises(TypeError, match="in place"):
        Harness().mutate(returns, config_map("a"))


def test_webhooks_ask_only_for_what_they_read() -> None:
    pods = Module("m")
    pods.on.mutate(kinds.Pod, reads=[kinds.Secret])(nothing)
    pods.on.validate(
        kinds.Pod,
        name="keep",
        operations=["DELETE"],
        failure_policy="Ignore",
        allows=[Allow(kinds.Node, "get")],
    )(nothing)

    subject = {"for": {"apiVersion": "v1", "kind": "Pod", "resource": "pods"}}
    options = {"operations": ["DELETE"], "failurePolicy": "Ignore"}
    assert descriptor(pods) == {
        "name": "m",
        "controllers": [],
        "webhooks": [
            {"name": "pod", "type": "mutating", **subject},
            {"name": "keep", "type": "validating", **subject, **options},
        ],
        "rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]}],
        "clusterRules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}],
    }


@pytest.mark.parametrize(
    ("options", "function", "problem"),
    [
        ({"operations": ["DELETE"]}, nothing, "needs operations"),
        ({"operations": "CREATE"}, nothing, "needs operations"),
        ({"operations": []}, nothing, "needs operations"),
        ({"failure_policy": "ignore"}, nothing, "needs the failure_policy"),
        ({}, validate, "must be a plain function"),
        ({}, lambda spec, **_: None, "two arguments"),
    ],
)
def test_a_bad_declaration_fails_the_build(options: Object, function: Any, problem: str) -> None:
    pods = Module("m")
    pods.on.mutate(kinds.Pod, **options)(function)
    with pytest.raises(Error, match=problem):
        Dispatcher(pods, None)


def test_a_name_belongs_to_one_webhook_of_a_type(host: Host) -> None:
    with pytest.raises(ValueError, match="two validating webhooks are called 'server'"):
        module.on.validate(Server)(nothing)
    with pytest.raises(Error, match="has no mutating webhook 'other'"):
        GUEST.mutate(host, "other", request({}), "{}")


def test_a_raw_guest_needs_no_webhooks() -> None:
    methods = dict.fromkeys(["describe", "reconcile", "finalize"], nothing)
    assert isinstance(type("Plain", (), methods)(), Guest)
