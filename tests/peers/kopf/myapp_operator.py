"""The MyApp controller on kopf. Its arguments are the namespaces to work in.

It uses event handlers alone. kopf's create and update handlers would store their progress in
annotations, which costs writes that the other sides do not make. With its indices, each listed
object wakes all the others, and a start over 5,000 MyApps takes many minutes.
"""

import asyncio
import collections
import datetime
import itertools
import json
import os
import ssl
import sys
from base64 import b64decode
from pathlib import Path
from typing import Any

import aiohttp
import kopf

Json = dict[str, Any]
Key = tuple[str, str]

APPS = ("myapp.mycompany.com", "v1", "myapps")
DATABASES = ("acme.io", "v1alpha1", "databases")
DEPLOYMENTS = ("apps", "v1", "deployments")
SERVICES = ("", "v1", "services")
WORKERS = 8
PORT = 5678

# The newest state that a watch or a reply has shown, by plural.
known: dict[str, dict[Key, Json]] = collections.defaultdict(dict)
busy: set[Key] = set()
woken: set[Key] = set()
listed = asyncio.Event()
workers = asyncio.Semaphore(WORKERS)
progress = itertools.count(1)


def remember(plural: str, body: Json) -> Json:
    metadata = {name: value for name, value in body["metadata"].items() if name != "managedFields"}
    key = (metadata["namespace"], metadata["name"])
    held = known[plural].get(key)
    if not held or int(held["metadata"]["resourceVersion"]) < int(metadata["resourceVersion"]):
        known[plural][key] = {**body, "metadata": metadata}
    return known[plural][key]


def covers(live: Any, intent: Any) -> bool:
    """Whether every field that we set is as we would set it."""
    if isinstance(intent, dict):
        return isinstance(live, dict) and all(covers(live.get(k), v) for k, v in intent.items())
    if isinstance(intent, list):
        return (
            isinstance(live, list) and len(live) == len(intent) and all(map(covers, live, intent))
        )
    return bool(live == intent)


def collection(resource: tuple[str, str, str], namespace: str) -> str:
    group, version, plural = resource
    root = f"/apis/{group}" if group else "/api"
    return f"{root}/{version}/namespaces/{namespace}/{plural}"


async def apply(
    api: aiohttp.ClientSession, resource: tuple[str, str, str], key: Key, intent: Json
) -> Json:
    plural = resource[2]
    live = known[plural].get(key)
    if live and covers(live, {k: v for k, v in intent.items() if k not in ("apiVersion", "kind")}):
        return live
    part = "/status" if "status" in intent else ""
    async with api.patch(
        f"{collection(resource, key[0])}/{key[1]}{part}?fieldManager=kopf&force=true",
        data=json.dumps(intent),
        headers={"Content-Type": "application/apply-patch+yaml"},
    ) as reply:
        return remember(plural, await reply.json())


def children(app: Json) -> tuple[Json, Json]:
    name, uid = app["metadata"]["name"], app["metadata"]["uid"]
    labels = {"app.kubernetes.io/name": "myapp", "app.kubernetes.io/instance": name}
    owner = {"apiVersion": "myapp.mycompany.com/v1", "kind": "MyApp", "name": name, "uid": uid}
    metadata = {"name": name, "labels": labels, "ownerReferences": [{**owner, "controller": True}]}
    container = {
        "name": "web",
        "image": "hashicorp/http-echo:1.0.0",
        "args": [f"-listen=:{PORT}", "-text=" + app["spec"]["message"].replace("$", "$$")],
        "ports": [{"containerPort": PORT}],
    }
    deployment = {
        "replicas": app["spec"]["replicas"],
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }
    service = {"selector": labels, "ports": [{"port": 80, "targetPort": PORT}]}
    return (
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
    )


def ready_condition(body: Json) -> Json:
    conditions = body.get("status", {}).get("conditions", [])
    return next((condition for condition in conditions if condition["type"] == "Ready"), {})


def status_of(app: Json, is_ready: bool, reason: str, message: str) -> Json:
    held, observed = ready_condition(app), {"observedGeneration": app["metadata"]["generation"]}
    condition = {"type": "Ready", "status": str(is_ready), "reason": reason, "message": message}
    if held.get("status") == condition["status"]:
        since = held["lastTransitionTime"]
    else:
        since = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {**observed, "conditions": [{**condition, **observed, "lastTransitionTime": since}]}


async def converge(api: aiohttp.ClientSession, key: Key, app: Json) -> Json:
    if name := app["spec"].get("database"):
        database = known["databases"].get((key[0], name), {})
        if ready_condition(database).get("status") != "True":
            message = f"Database {name} is missing or not Ready"
            return status_of(app, False, "WaitingForDatabase", message)
    deployment, service = children(app)
    deployment = await apply(api, DEPLOYMENTS, key, deployment)
    await apply(api, SERVICES, key, service)
    seen, wanted = deployment.get("status", {}), app["spec"]["replicas"]
    ready = seen.get("readyReplicas", 0)
    is_ready = (
        seen.get("observedGeneration") == deployment["metadata"]["generation"]
        and seen.get("updatedReplicas") == seen.get("replicas")
        and ready >= wanted
    )
    reason = "Available" if is_ready else "Progressing"
    message = f"{ready} of {wanted} Pods are ready"
    return {**status_of(app, is_ready, reason, message), "readyReplicas": ready}


async def reconcile(api: aiohttp.ClientSession, key: Key) -> None:
    """kopf serialises the events of one object, but not those of an owner and its children."""
    woken.add(key)
    if key in busy:
        return
    busy.add(key)
    try:
        while key in woken:
            async with workers:
                woken.discard(key)
                app = known["myapps"].get(key)
                if not app or "deletionTimestamp" in app["metadata"]:
                    return
                status = await converge(api, key, app)
                kind = {"apiVersion": "myapp.mycompany.com/v1", "kind": "MyApp"}
                await apply(api, APPS, key, {**kind, "status": status})
            if (done := next(progress)) % 10 == 0:
                print(json.dumps({"progress": done}), file=sys.stderr)
    finally:
        busy.discard(key)


async def count(api: aiohttp.ClientSession, resource: tuple[str, str, str], namespace: str) -> int:
    async with api.get(collection(resource, namespace) + "?limit=1") as reply:
        page = await reply.json()
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))


async def on_event(
    resource: kopf.Resource, event: kopf.RawEvent, memo: kopf.Memo, **_: Any
) -> None:
    metadata: Any = event["object"]["metadata"]
    namespace, name = key = (metadata["namespace"], metadata["name"])
    remember(resource.plural, dict(event["object"]))
    if event["type"] == "DELETED":
        known[resource.plural].pop(key, None)
    if sum(map(len, known.values())) >= memo.expected:
        listed.set()
    if resource.plural == "myapps":
        await listed.wait()
        await reconcile(memo.api, key)
    elif event["type"] is None:
        return  # The first list: each MyApp has an event of its own.
    elif resource.plural == "databases":
        users = [k for k, app in known["myapps"].items() if app["spec"].get("database") == name]
        await asyncio.gather(*(reconcile(memo.api, k) for k in users if k[0] == namespace))
    else:
        for owner in metadata.get("ownerReferences", []):
            if owner["kind"] == "MyApp":
                await reconcile(memo.api, (namespace, owner["name"]))


async def main() -> None:
    resources, namespaces = (APPS, DATABASES, DEPLOYMENTS, SERVICES), sys.argv[1:]
    for resource in resources:
        kopf.on.event(*resource, id=resource[2])(on_event)
    kopf.on.login()(kopf.login_with_kubeconfig)
    kopf.configure(quiet=True)
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False

    # kopf has no client for a handler's own requests. The benchmark's kubeconfig is JSON.
    config = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    authority = b64decode(cluster["certificate-authority-data"]).decode()
    async with aiohttp.ClientSession(
        cluster["server"],
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=authority)),
        headers={"Authorization": f"Bearer {user['token']}"},
        raise_for_status=True,
    ) as api:
        # kopf does not say when its first lists have ended.
        counts = [await count(api, *each) for each in itertools.product(resources, namespaces)]
        memo = kopf.Memo(api=api, expected=sum(counts))
        await kopf.operator(standalone=True, namespaces=namespaces, settings=settings, memo=memo)


if __name__ == "__main__":
    asyncio.run(main())
