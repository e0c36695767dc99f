from typing import Any

import pytest
from widgets import PRIMARY, Widget, WidgetStatus, config_map, run

from trimtab import ApiError, Condition, Context, kinds
from trimtab.testing import Harness

WORLD = Harness(
    [
        config_map("b", namespace="home", labels={"tier": "db"}) | {"immutable": True},
        config_map("a", namespace="home", labels={"tier": "web", "index": "1"}),
        config_map("c", namespace="away"),
    ],
    children=[config_map("d", namespace="away")],
)


@pytest.mark.parametrize(
    ("keywords", "names"),
    [
        ({}, "ab"),
        ({"namespace": "*"}, "cdab"),
        ({"children": True}, "d"),
        ({"labels": "tier in (web, x),index"}, "a"),
        ({"labels": "tier notin (web)"}, "b"),
        ({"labels": "!index,tier!=web"}, "b"),
        ({"fields": "immutable=true"}, "b"),
        ({"fields": "immutable=,metadata.name==a"}, "a"),
    ],
)
def test_a_list_is_selected_and_sorted(keywords: dict[str, Any], names: str) -> None:
    found = run(lambda cx: cx.list(kinds.ConfigMap, **keywords), WORLD).result or []
    assert "".join(one["metadata"]["name"] for one in found) == names


def test_a_get_looks_in_the_primarys_namespace_unless_told_otherwise() -> None:
    assert run(lambda cx: cx.get(kinds.ConfigMap, "c"), WORLD).result is None
    assert run(lambda cx: cx.get(kinds.ConfigMap, "c", namespace="away"), WORLD).result


def test_a_run_changes_neither_the_world_nor_the_primary() -> None:
    def meddle(cx: Context, widget: Widget) -> object:
        widget.spec.size = 9
        cx.create(config_map("new"))
        cx.delete(kinds.ConfigMap, "a")
        cx.prune(kinds.Secret)
        return len(cx.list(kinds.ConfigMap))

    done = WORLD.run(meddle, PRIMARY)

    assert (done.result, PRIMARY.spec.size) == (2, 1)
    assert done.created(kinds.ConfigMap) == [config_map("new")]
    assert done.deleted(kinds.ConfigMap) == ["a"]
    assert (done.pruned(kinds.Secret), done.pruned(kinds.ConfigMap)) == (True, False)


def test_a_refused_call_is_recorded_and_raises() -> None:
    harness = Harness().fail("Conflict", lambda call: call.name == "b")

    done = harness.try_run(lambda cx, _: [cx.apply(config_map(name)) for name in "abc"], PRIMARY)

    assert isinstance(done.error, ApiError)
    assert done.error.reason == "Conflict"
    assert [call.name for call in done.writes] == ["a", "b"]


def test_a_condition_is_as_the_run_left_it() -> None:
    def waver(cx: Context) -> None:
        cx.set_status(WidgetStatus(conditions=[Condition.ready("A"), Condition("Gone", "True")]))
        cx.set_condition(Condition.not_ready("B"))
        cx.remove_condition("Gone")

    done = run(waver)

    assert done.condition("Ready") == Condition("Ready", "False", "B", observed_generation=7)
    with pytest.raises(LookupError):
        done.condition("Gone")


def test_an_unexpected_request_fails_the_test() -> None:
    with pytest.raises(AssertionError, match="has no reply"):
        run(lambda cx: cx.http.get("https://example.com"))
