# The admission policies of a host. `trimtab install` and the Helm chart fill in its namespace and nest schema-walk.cel.
# They must compile on Kubernetes 1.30. deploy/chart/files holds a copy of both files.

# What many namespaces depend on is deleted only on purpose: CRDs, the parts of a platform's converter, and the
# host's namespace, which holds those.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trimtab-deletion.HOST_NAMESPACE
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  failurePolicy: Fail
  matchConstraints:
    # This matches if the old object or the new one has the label.
    objectSelector:
      matchLabels: {trimtab.dev/protected: "true"}
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE, DELETE]
      - {apiGroups: [trimtab.dev], apiVersions: ["*"], resources: [handlers], operations: [UPDATE, DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps, serviceaccounts], operations: [UPDATE, DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [UPDATE, DELETE]}
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        resources: [roles, rolebindings, clusterroles, clusterrolebindings]
        operations: [UPDATE, DELETE]
  variables:
    - name: annotations
      expression: dyn(oldObject).metadata.?annotations.orValue({})
    - name: terminating
      expression: namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp)
    - name: allowed
      expression: |-
        variables.terminating || variables.annotations[?'trimtab.dev/allow-delete'].orValue('') == 'true'
    - name: isCRD
      expression: request.kind.kind == 'CustomResourceDefinition'
    - name: isNamespace
      expression: request.kind.kind == 'Namespace'
    # The object, as kubectl takes it.
    - name: target
      expression: |-
        (variables.isCRD ? 'crd' : request.kind.kind.lowerAscii()) + ' ' + oldObject.metadata.name
          + (variables.isNamespace || namespaceObject == null ? '' : ' -n ' + request.namespace)
    - name: installation
      expression: |-
        variables.annotations[?'trimtab.dev/installation'].orValue('').split('/')
    - name: uninstall
      expression: |-
        'trimtab uninstall ' + (size(variables.installation) == 2
          ? variables.installation[1] + ' -n ' + variables.installation[0]
          : 'NAME -n NAMESPACE')
    - name: cause
      expression: |-
        variables.isCRD
          ? "this CRD is shared, and deleting it deletes every namespace's " + dyn(oldObject).spec.names.kind + ' objects'
          : variables.isNamespace ? 'this namespace holds the converters of shared CRDs, which every namespace depends on'
          : 'this ' + request.kind.kind + " belongs to the platform's converter, which every namespace depends on"
    - name: allow
      expression: |-
        'run `kubectl annotate ' + variables.target + ' trimtab.dev/allow-delete=true --overwrite` and try again'
  validations:
    - expression: request.operation != 'DELETE' || variables.allowed
      reason: Forbidden
      messageExpression: |-
        variables.cause + '. '
          + (variables.isCRD || variables.isNamespace ? 'To delete it all the same, '
            : 'To remove the converter, run `' + variables.uninstall + '`. To delete only this, ')
          + variables.allow
    # For an update the reason stays Invalid: with any other, `kubectl apply` prints the whole patch.
    - expression: |-
        request.operation != 'UPDATE' || variables.allowed
          || dyn(object).metadata.?labels[?'trimtab.dev/protected'].orValue('') == 'true'
      messageExpression: |-
        'the label trimtab.dev/protected must stay: ' + variables.cause
          + '. Print the manifests again with the current trimtab. To remove the label all the same, ' + variables.allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trimtab-deletion.HOST_NAMESPACE
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  policyName: trimtab-deletion.HOST_NAMESPACE
  validationActions: [Deny]
---
# One tenant's manifests must not take away what another's objects and controllers rely on.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trimtab-crd-changes.HOST_NAMESPACE
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {trimtab.dev/protected: "true"}
    resourceRules:
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: [v1]
        resources: [customresourcedefinitions]
        operations: [UPDATE]
  matchConditions:
    - name: spec-changes
      expression: object.spec != oldObject.spec
    # A change of the spec raises the generation, which uses the permission up.
    - name: not-allowed
      expression: |-
        oldObject.metadata.?annotations[?'trimtab.dev/allow-change'].orValue('') != string(oldObject.metadata.generation)
  variables:
    - name: was
      expression: dyn(oldObject).spec
    - name: now
      expression: dyn(object).spec
    # The versions that both have.
    - name: versions
      expression: |-
        variables.was.versions.map(was, variables.now.versions.exists(now, now.name == was.name),
          {'was': was, 'now': variables.now.versions.filter(now, now.name == was.name)[0]})

    # Each loss is a line that starts with "\n".
    - name: versionLosses
      expression: |-
        variables.was.versions.map(was, !variables.now.versions.exists(now, now.name == was.name),
          '\n' + was.name + ' is dropped').join()
        + variables.versions.map(v, v.was.served && !v.now.served, '\n' + v.was.name + ' is no longer served').join()
        + variables.was.versions.map(was, was.storage,
          variables.now.versions.map(now, now.storage && now.name != was.name,
            '\nthe storage version changes from ' + was.name + ' to ' + now.name).join()).join()
        + variables.versions.map(v,
          ['status', 'scale'].map(name, v.was.?subresources[?name].hasValue() && !v.now.?subresources[?name].hasValue(),
            '\n' + v.was.name + ' loses the ' + name + ' subresource').join()
          + v.was.?selectableFields.orValue([]).map(field, !(field in v.now.?selectableFields.orValue([])),
            '\n' + v.was.name + ' loses the selectable field ' + field.jsonPath).join()).join()
        + (variables.was.?preserveUnknownFields.orValue(false) && !variables.now.?preserveUnknownFields.orValue(false)
          ? '\npreserveUnknownFields is lost' : '')
    # The old conversion and the new, without caBundle. The API server has filled in the strategy and the port.
    - name: conversions
      expression: |-
        [variables.was, variables.now].map(spec, spec.?conversion.?webhook.orValue({})).map(webhook,
          !has(webhook.clientConfig) ? 'none' :
            (has(webhook.clientConfig.service)
              ? [webhook.clientConfig.service].map(service, service['namespace'] + '/' + service.name
                + ':' + string(service.?port.orValue(443)) + service.?path.orValue(''))[0]
              : webhook.clientConfig.?url.orValue(''))
            + ' (' + webhook.?conversionReviewVersions.orValue([]).map(version, string(version)).join(', ') + ')')
    - name: conversionLosses
      expression: |-
        variables.conversions[0] == variables.conversions[1] ? ''
          : '\nthe conversion webhook changes from ' + variables.conversions[0] + ' to ' + variables.conversions[1]

    # The tables of schema-walk.cel.
    # Keywords that may come or change: notes, those that only allow more, and those that are walked.
    - name: harmless
      expression: |-
        {'description': true, 'title': true, 'example': true, 'externalDocs': true, 'properties': true, 'items': true,
          'nullable': true, 'x-kubernetes-preserve-unknown-fields': true, 'x-kubernetes-int-or-string': true}
    # Keywords that may not go.
    - name: needed
      expression: |-
        ['type', 'default', 'nullable', 'additionalProperties', 'x-kubernetes-preserve-unknown-fields',
          'x-kubernetes-int-or-string', 'x-kubernetes-embedded-resource', 'x-kubernetes-list-type', 'x-kubernetes-map-type']
    # Values that say the same as no keyword.
    - name: implied
      expression: |-
        {'x-kubernetes-list-type': dyn('atomic'), 'x-kubernetes-map-type': dyn('granular'),
          'additionalProperties': dyn(false), 'minLength': dyn(0), 'minItems': dyn(0), 'minProperties': dyn(0)}
    - name: signs
      expression: |-
        {'maximum': 1.0, 'maxLength': 1.0, 'maxItems': 1.0, 'maxProperties': 1.0,
          'minimum': -1.0, 'minLength': -1.0, 'minItems': -1.0, 'minProperties': -1.0}
    - name: exclusive
      expression: |-
        {'exclusiveMaximum': 'maximum', 'exclusiveMinimum': 'minimum'}
    # A bound is a double, so the 64-bit ones are the last doubles inside int64, beyond which no integer is stored.
    - name: ranges
      expression: |-
        {
          'int8': {'minimum': -128.0, 'maximum': 127.0},
          'int16': {'minimum': -32768.0, 'maximum': 32767.0},
          'int32': {'minimum': -2147483648.0, 'maximum': 2147483647.0},
          'int': {'minimum': -2147483648.0, 'maximum': 2147483647.0},
          'int64': {'minimum': -9223372036854774784.0, 'maximum': 9223372036854774784.0},
          'uint8': {'minimum': 0.0, 'maximum': 255.0},
          'uint16': {'minimum': 0.0, 'maximum': 65535.0},
          'uint32': {'minimum': 0.0, 'maximum': 4294967295.0},
          'uint': {'minimum': 0.0, 'maximum': 4294967295.0},
          'uint64': {'minimum': 0.0, 'maximum': 9223372036854774784.0},
          'uint128': {'minimum': 0.0}
        }
    - name: widerFormats
      expression: |-
        {
          'int8': ['int16', 'int32', 'int64'],
          'int16': ['int32', 'int64'],
          'int32': ['int64'],
          'uint8': ['uint16', 'uint32', 'uint64', 'int16', 'int32', 'int64'],
          'uint16': ['uint32', 'uint64', 'int32', 'int64'],
          'uint32': ['uint64', 'int64'],
          'float': ['double']
        }
    # What `trimtab manifests` adds to a string of this format.
    - name: dateTime
      expression: |-
        '^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$'
    - name: tooDeep
      expression: |-
        '\n changes, and is too deep to compare'
    - name: schemaLosses
      expression: |-
        variables.versions.map(v, v.was.schema != v.now.schema,
          {'version': v.was.name, 'was': v.was.schema.openAPIV3Schema, 'now': v.now.schema.openAPIV3Schema}
        ).map(n, (
          SCHEMA_WALK
        ).replace('\n ', '\n. ').replace('\n', '\n' + n.version + ' ')).join()

    - name: losses
      expression: |-
        (variables.versionLosses + variables.conversionLosses + variables.schemaLosses).split('\n').filter(loss, loss != '')
    - name: firstLosses
      expression: |-
        [0, 1, 2, 3, 4].map(i, i < size(variables.losses), variables.losses[i])
          .map(loss, size(loss) > 200 ? loss.substring(0, 80) + '...' + loss.substring(size(loss) - 117) : loss).join('; ')
          + (size(variables.losses) > 5 ? '; and ' + string(size(variables.losses) - 5) + ' more' : '')
    - name: remedy
      expression: |-
        'Print the manifests with --no-crds or, as administrator, run `kubectl annotate crd ' + oldObject.metadata.name
          + ' trimtab.dev/allow-change=' + string(oldObject.metadata.generation) + ' --overwrite` and apply again'
  validations:
    # Past its cost limit the API server quotes the expression in place of the message, so the expression has the remedy.
    - expression: >-
        size(variables.losses) == 0
        // If the change is too large to compare, print the manifests with --no-crds or, as administrator, run
        `kubectl annotate crd NAME trimtab.dev/allow-change=$(kubectl get crd NAME -o jsonpath={.metadata.generation})
        --overwrite` and apply again
      messageExpression: |-
        'this CRD is shared, and the change could break other namespaces: ' + variables.firstLosses + '. ' + variables.remedy
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trimtab-crd-changes.HOST_NAMESPACE
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  policyName: trimtab-crd-changes.HOST_NAMESPACE
  validationActions: [Deny]
---
# A namespace's deletion takes everything at once, so a module would go before its finalizers had run.
# The namespace controller tries again after a refusal, and writes what each pass found in the namespace's conditions.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trimtab-namespace-deletion.HOST_NAMESPACE
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels: {trimtab.dev/outlasts-finalizers: "true"}
    resourceRules:
      - {apiGroups: [trimtab.dev], apiVersions: ["*"], resources: [handlers], operations: [DELETE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps, serviceaccounts], operations: [DELETE]}
      - {apiGroups: [rbac.authorization.k8s.io], apiVersions: [v1], resources: [roles, rolebindings], operations: [DELETE]}
  variables:
    - name: annotations
      expression: dyn(oldObject).metadata.?annotations.orValue({})
    - name: terminating
      expression: namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp)
    - name: finalizers
      expression: |-
        variables.annotations[?'trimtab.dev/finalizers'].orValue('').split(',').map(name, name.trim() != '', name.trim())
    - name: conditions
      expression: dyn(namespaceObject).status.?conditions.orValue([]).filter(c, c.status == 'True')
    # "Failed to delete all resource types, N remaining: ", then one error for each kind.
    - name: errors
      expression: |-
        variables.conditions.map(c, c.type == 'NamespaceDeletionContentFailure', string(c.?message.orValue(''))).join()
    # "Some content in the namespace has finalizers remaining: NAME in N resource instances, ..."
    - name: remaining
      expression: |-
        variables.conditions.map(c, c.type == 'NamespaceFinalizersRemaining', string(c.?message.orValue(''))).join()
    # Starts each refusal. Every host's policy counts the others' refusals too, so it must never change.
    - name: marker
      expression: |-
        'trimtab keeps this '
    # The last pass reached every kind, and met no error but these refusals. A pass that ends at the Pods meets none.
    - name: fullPass
      expression: |-
        variables.errors.contains(variables.marker)
          && variables.errors.find('[0-9]+') == string(size(variables.errors.split(variables.marker)) - 1)
          && !variables.conditions.exists(c,
            c.type in ['NamespaceDeletionDiscoveryFailure', 'NamespaceDeletionGroupVersionParsingFailure'])
    - name: finalized
      expression: |-
        !variables.finalizers.exists(name, variables.remaining.contains(' ' + name + ' in '))
    # A refusal hides the other objects of its kind, and their finalizers. So ConfigMaps go first, then Handlers,
    # and last the rights that Handlers use.
    - name: hasTurn
      expression: |-
        (request.kind.kind == 'ConfigMap' ? [] : request.kind.kind == 'Handler' ? ['ConfigMap'] : ['ConfigMap', 'Handler'])
          .all(kind, !variables.errors.contains(variables.marker + kind + ' '))
    - name: holdsNamespace
      expression: dyn(oldObject).?status.?holdsNamespace.orValue(false) == true
    - name: installation
      expression: |-
        variables.annotations[?'trimtab.dev/installation'].orValue('').split('/')
    - name: uninstall
      expression: |-
        'trimtab uninstall ' + (size(variables.installation) == 2
          ? variables.installation[1] + ' -n ' + variables.installation[0]
          : 'NAME -n NAMESPACE')
  validations:
    - expression: |-
        !variables.terminating
          || variables.fullPass && variables.finalized && variables.hasTurn && !variables.holdsNamespace
      reason: Forbidden
      messageExpression: |-
        variables.marker + request.kind.kind + ' until the finalizers ' + variables.finalizers.join(', ') + ' have run'
          + (variables.holdsNamespace ? ', in other namespaces too' : '')
          + '. If the deletion is stuck, `' + variables.uninstall + '` ends it. To let only this go, run `kubectl label '
          + request.kind.kind.lowerAscii() + ' ' + oldObject.metadata.name + ' -n ' + request.namespace
          + ' trimtab.dev/outlasts-finalizers-`'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trimtab-namespace-deletion.HOST_NAMESPACE
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  policyName: trimtab-namespace-deletion.HOST_NAMESPACE
  validationActions: [Deny]
---
# Warns whoever deletes a Handler that objects may still wait for.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: trimtab-handler-finalizers.HOST_NAMESPACE
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [trimtab.dev], apiVersions: ["*"], resources: [handlers], operations: [DELETE]}
  variables:
    - name: annotations
      expression: dyn(oldObject).metadata.?annotations.orValue({})
    - name: terminating
      expression: namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp)
    - name: finalizers
      expression: dyn(oldObject).?status.?finalizers.orValue([]).map(finalizer, string(finalizer.name))
    # A finalizer may be listed for several kinds.
    - name: names
      expression: |-
        [0, 1, 2, 3, 4, 5, 6, 7].map(i,
          i < size(variables.finalizers) && variables.finalizers.indexOf(variables.finalizers[i]) == i,
          variables.finalizers[i]).join(', ') + (size(variables.finalizers) > 8 ? ', ...' : '')
    - name: installation
      expression: |-
        variables.annotations[?'trimtab.dev/installation'].orValue('').split('/')
    - name: uninstall
      expression: |-
        'trimtab uninstall ' + (size(variables.installation) == 2
          ? variables.installation[1] + ' -n ' + variables.installation[0]
          : oldObject.metadata.name + ' -n ' + request.namespace)
  validations:
    - expression: variables.terminating || size(variables.finalizers) == 0
      messageExpression: |-
        'objects that carry the finalizers ' + variables.names + ' cannot be deleted until this Handler is back. `'
          + variables.uninstall + '` finds and frees them'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: trimtab-handler-finalizers.HOST_NAMESPACE
  labels:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/part-of: trimtab
spec:
  policyName: trimtab-handler-finalizers.HOST_NAMESPACE
  validationActions: [Warn]
