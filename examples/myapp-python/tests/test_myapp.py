import pytest

from myapp.controller import reconcile
from myapp.resources import Database, DatabaseStatus, MyApp, MyAppSpec
from trimtab import Condition, Metadata, kinds
from trimtab.testing import Harness


def app(message: str = "hello", database: str | None = None) -> MyApp:
    metadata = Metadata(name="web", namespace="shop", generation=7)
    return MyApp(MyAppSpec(message, replicas=2, database=database), metadata=metadata)


def orders(ready: Condition) -> Database:
    return Database(DatabaseStatus([ready]), metadata=Metadata(name="orders", namespace="shop"))


@pytest.mark.parametrize("databases", [[], [orders(Condition.not_ready("Starting"))]])
def test_nothing_is_created_until_the_database_is_ready(databases: list[Database]) -> None:
    run = Harness(databases).run(reconcile, app(database="orders"))

    assert run.writes == []
    assert run.condition("Ready").reason == "WaitingForDatabase"
    assert run.requeue_after is None


def test_a_ready_database_lets_the_app_come_up() -> None:
    run = Harness([orders(Condition.ready("Up"))]).run(reconcile, app(database="orders"))

    [deployment], [service] = run.applied(kinds.Deployment), run.applied(kinds.Service)
    assert deployment["spec"]["replicas"] == 2
    assert service["spec"]["selector"] == deployment["spec"]["template"]["metadata"]["labels"]


def test_the_message_is_served_as_it_was_written() -> None:
    [deployment] = Harness().run(reconcile, app("only $(PRICE)")).applied(kinds.Deployment)

    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert container["args"][1] == "-text=only $$(PRICE)"


@pytest.mark.parametrize(
    ("observed", "updated", "ready", "reason"),
    [
        (3, 2, 2, "Available"),
        (3, 2, 1, "Progressing"),
        (3, 1, 2, "Progressing"),
        (2, 2, 2, "Progressing"),
    ],
)
def test_the_app_is_ready_once_every_pod_is_new_and_ready(
    observed: int, updated: int, ready: int, reason: str
) -> None:
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "generation": 3},
        "status": {
            "observedGeneration": observed,
            "replicas": 2,
            "updatedReplicas": updated,
            "readyReplicas": ready,
        },
    }

    run = Harness([deployment]).run(reconcile, app())

    assert run.condition("Ready").reason == reason
    assert run.status["readyReplicas"] == ready
    assert run.status["observedGeneration"] == 7
