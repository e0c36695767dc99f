"""What a `MyApp` is made of. The host adds the namespace and the owner reference."""

from myapp.resources import MyApp
from trimtab import Object

PORT = 5678


def labels(app: MyApp) -> dict[str, str]:
    return {"app.kubernetes.io/name": "myapp", "app.kubernetes.io/instance": app.metadata.name}


def deployment_for(app: MyApp) -> Object:
    # The kubelet would expand `$(NAME)` in an argument.
    text = app.spec.message.replace("$", "$$")
    container = {
        "name": "web",
        "image": "hashicorp/http-echo:1.0.0",
        "args": [f"-listen=:{PORT}", f"-text={text}"],
        "ports": [{"containerPort": PORT}],
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": app.metadata.name, "labels": labels(app)},
        "spec": {
            "replicas": app.spec.replicas,
            "selector": {"matchLabels": labels(app)},
            "template": {"metadata": {"labels": labels(app)}, "spec": {"containers": [container]}},
        },
    }


def service_for(app: MyApp) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": app.metadata.name, "labels": labels(app)},
        "spec": {"selector": labels(app), "ports": [{"port": 80, "targetPort": PORT}]},
    }
