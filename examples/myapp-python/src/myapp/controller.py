"""A `MyApp` gets a Deployment and a Service that serve its message, once its Database is ready."""

from myapp.children import deployment_for, service_for
from myapp.resources import Database, MyApp, MyAppStatus
from trimtab import Condition, Context, Module, Object, kinds

module = Module("myapp")


@module.on.reconcile(
    MyApp, failure_condition="Ready", reads=[Database], owns=[kinds.Deployment, kinds.Service]
)
def reconcile(cx: Context, app: MyApp) -> None:
    if (name := app.spec.database) is not None:
        # No watch to set up: this read brings us back when the Database appears or changes.
        database = cx.get(Database, name)
        if database is None or not Condition.is_true(database.status.conditions, "Ready"):
            cx.set_status(waiting_for(name))
            return
    deployment = cx.apply(deployment_for(app))
    cx.apply(service_for(app))
    cx.set_status(status_of(app, deployment))


def waiting_for(database: str) -> MyAppStatus:
    message = f"Database {database} is missing or not Ready"
    return MyAppStatus(conditions=[Condition.not_ready("WaitingForDatabase", message)])


def status_of(app: MyApp, deployment: Object) -> MyAppStatus:
    seen = deployment.get("status", {})
    ready, wanted = seen.get("readyReplicas", 0), app.spec.replicas
    # Pods of an older template are ready too, but serve the old message.
    observed = seen.get("observedGeneration") == deployment["metadata"].get("generation")
    rolled_out = observed and seen.get("updatedReplicas") == seen.get("replicas")
    message = f"{ready} of {wanted} Pods are ready"
    if rolled_out and ready >= wanted:
        condition = Condition.ready("Available", message)
    else:
        condition = Condition.not_ready("Progressing", message)
    return MyAppStatus(ready_replicas=ready, conditions=[condition])
