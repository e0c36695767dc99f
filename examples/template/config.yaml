name: website
for:
  apiVersion: web.example.com/v1
  kind: Website
  schema:
    type: object
    required: [html]
    properties:
      html: { type: string }
      replicas: { type: integer, minimum: 0, default: 1 }
      expose: { type: boolean, default: false }

children:
  - id: page
    template:
      apiVersion: v1
      kind: ConfigMap
      metadata: { name: "{{ object.metadata.name }}" }
      data:
        index.html: |
          <!doctype html>
          {{ object.spec.html }}

  - id: server
    template:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: "{{ object.metadata.name }}" }
      spec:
        replicas: "{{ object.spec.replicas }}"
        selector:
          matchLabels: { website: "{{ object.metadata.name }}" }
        template:
          metadata:
            labels: { website: "{{ object.metadata.name }}" }
          spec:
            containers:
              - name: nginx
                image: nginx:1.29
                volumeMounts: [{ name: page, mountPath: /usr/share/nginx/html }]
            volumes:
              - name: page
                configMap: { name: "{{ children.page.metadata.name }}" }

  - id: service
    when: object.spec.expose
    template:
      apiVersion: v1
      kind: Service
      metadata: { name: "{{ object.metadata.name }}" }
      spec:
        selector: { website: "{{ object.metadata.name }}" }
        ports: [{ port: 80 }]

status:
  readyReplicas: "{{ children.server.status.readyReplicas | default(0) }}"
  address: "{{ children.service.spec.clusterIP | default(none) }}"
readyWhen: children.server.status.readyReplicas | default(0) >= object.spec.replicas
