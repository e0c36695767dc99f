import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import pytest
from widgets import Widget, WidgetSpec, WidgetStatus, config_map, run

from trimtab import Condition, Context, Error, Metadata, Object, kinds
from trimtab._logs import HostHandler
from trimtab.testing import Call, Harness

MAP = config_map("a")
KIND = kinds.ConfigMap


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (lambda cx: cx.get(KIND, "a"), {}),
        (
            lambda cx: cx.get(KIND, "a", live=True, subscribe=False, metadata_only=True),
            {"live": True, "subscribe": False, "metadataOnly": True},
        ),
        (lambda cx: cx.list(KIND, labels={}), {}),
        (
            lambda cx: cx.list(KIND, namespace="*", labels={"a": "b", "c/d": ""}, fields="x=1"),
            {"namespace": "*", "labels": "a=b,c/d=", "fields": "x=1"},
        ),
        (
            lambda cx: cx.list(KIND, children=True, live=True, subscribe=False, metadata_only=True),
            {"children": True, "live": True, "subscribe": False, "metadataOnly": True},
        ),
        (lambda cx: cx.apply(MAP), {}),
        (lambda cx: cx.apply(MAP, replace=True), {"replace": True}),
        (
            lambda cx: cx.apply(MAP, ownership="none", must_exist=True, subresource="status"),
            {"ownership": "none", "mustExist": True, "subresource": "status"},
        ),
        (lambda cx: cx.apply(MAP, adopt=True, force=False), {"adopt": True, "force": False}),
        (lambda cx: cx.create(MAP, ownership="tracked"), {"ownership": "tracked"}),
        (lambda cx: cx.patch(KIND, "a", {}), {}),
        (
            lambda cx: cx.patch(KIND, "a", [], type="json", subresource="scale"),
            {"type": "json", "subresource": "scale"},
        ),
        (lambda cx: cx.delete(KIND, "a"), {}),
        (
            lambda cx: cx.delete(KIND, "a", propagation="Orphan", grace_period_seconds=0, uid="u"),
            {"propagationPolicy": "Orphan", "gracePeriodSeconds": 0, "preconditions": {"uid": "u"}},
        ),
        (lambda cx: cx.post(kinds.Pod, "a", "eviction", {}), {"subresource": "eviction"}),
    ],
)
def test_keywords_become_the_contracts_options_and_defaults_are_left_out(
    call: Callable[[Context], object], options: Object
) -> None:
    [recorded] = run(call, Harness([MAP])).calls
    assert recorded.options == options


def test_a_label_value_cannot_add_terms_to_a_selector() -> None:
    with pytest.raises(ValueError, match="is no label"):
        run(lambda cx: cx.list(KIND, labels={"team": "a,tier!=x"}))


def test_a_typed_object_goes_out_with_its_kind_and_comes_back_typed() -> None:
    child = Widget(WidgetSpec(size=2**63 - 1), metadata=Metadata(name="größe-😀"))

    done = run(lambda cx: cx.apply(child))

    assert done.result == child
    assert done.calls[0].body == {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"name": "größe-😀"},
        "spec": {"size": 2**63 - 1},
    }


def test_an_object_that_does_not_fit_is_named_with_its_field_but_not_its_value() -> None:
    odd = config_map("odd") | {"apiVersion": "example.com/v1", "kind": "Widget"}

    with pytest.raises(Error) as caught:
        run(lambda cx: cx.get(Widget, "odd"), Harness([odd | {"spec": {"size": "secret"}}]))

    wanted = "InvalidObject: Widget odd: spec.size: expected an integer, found a string"
    assert str(caught.value) == wanted


def test_an_unset_observed_generation_becomes_the_primarys() -> None:
    older = Condition("Old", "True", observed_generation=3)
    status = WidgetStatus(conditions=[Condition.ready("Up"), older])

    sent = run(lambda cx: cx.set_status(status)).status

    assert [one["observedGeneration"] for one in [sent, *sent["conditions"]]] == [7, 7, 3]
    assert "phase" not in sent
    assert status.observed_generation is None


def test_a_dict_status_is_stamped_only_where_it_asks() -> None:
    assert run(lambda cx: cx.set_status({"a": 1})).status == {"a": 1}
    asking = {"observedGeneration": None}
    assert run(lambda cx: cx.set_status(asking)).status == {"observedGeneration": 7}


def test_a_built_in_kinds_condition_gets_no_generation() -> None:
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generation": 2}}
    done = Harness().run(lambda cx, _: cx.set_condition(Condition.ready("Up")), job)
    assert "observedGeneration" not in done.calls[0].body


@pytest.mark.parametrize(
    ("delay", "milliseconds"),
    [(1.1, 1100), (0.0001, 1), (-5, 0), (timedelta(microseconds=1001), 2), (float("inf"), 2**53)],
)
def test_a_delay_is_rounded_up_and_clamped(delay: float | timedelta, milliseconds: int) -> None:
    asked = run(lambda cx: cx.requeue_after(delay)).requeue_after
    assert asked == timedelta(milliseconds=milliseconds)


def test_events_and_metrics_reach_the_host() -> None:
    def report(cx: Context) -> None:
        cx.event("Slow", "it is slow", type="Warning")
        cx.count("runs", labels={"a": "b"})
        cx.gauge("size", 2.5)

    assert run(report).calls == [
        Call("event", name="Slow", body="it is slow", options={"type": "Warning"}),
        Call("count", name="runs", body=1, options={"a": "b"}),
        Call("gauge", name="size", body=2.5),
    ]


def test_the_standard_logging_reaches_the_host_with_extra_as_fields() -> None:
    def log(cx: Context) -> None:
        logger = logging.Logger("test")
        logger.addHandler(HostHandler(cx.host))
        logger.debug("%d%%", 5, extra={"size": 3})
        logger.warning("100%")
        logger.critical("over")

    assert run(log).calls == [
        Call("log", name="debug", body="5%", options={"size": "3"}),
        Call("log", name="warn", body="100%"),
        Call("log", name="error", body="over"),
    ]


def test_a_test_can_stop_the_clock() -> None:
    noon = datetime(2030, 1, 2, 12, tzinfo=UTC)
    assert run(lambda cx: cx.now(), Harness(now=noon)).result == noon
