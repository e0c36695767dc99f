"""Write Kubernetes controllers that trimtab runs as WebAssembly components.

A controller is one function and a declaration of what it touches. The host does the rest: watches,
caches, queues, retries, finalizers and leader election.

Every run gets a new instance, so a global does not outlive the run. Keep state in the cluster.
"""

from trimtab import http, kinds
from trimtab._admission import AdmissionRequest, UserInfo, WebhookContext
from trimtab._allow import Allow
from trimtab._condition import Condition
from trimtab._context import Context
from trimtab._crd import crd
from trimtab._descriptor import descriptor
from trimtab._errors import AdmissionError, ApiError, Error, PermanentError, TemporaryError
from trimtab._fields import Field, Object
from trimtab._module import Module
from trimtab._resources import Column, CustomResource, Kind, Metadata, ObjectRef, Resource
from trimtab._socket import Socket, SocketError
from trimtab.raw import Cleanup, Output, Violation

__all__ = [
    "AdmissionError",
    "AdmissionRequest",
    "Allow",
    "ApiError",
    "Cleanup",
    "Column",
    "Condition",
    "Context",
    "CustomResource",
    "Error",
    "Field",
    "Kind",
    "Metadata",
    "Module",
    "Object",
    "ObjectRef",
    "Output",
    "PermanentError",
    "Resource",
    "Socket",
    "SocketError",
    "TemporaryError",
    "UserInfo",
    "Violation",
    "WebhookContext",
    "crd",
    "descriptor",
    "http",
    "kinds",
]
