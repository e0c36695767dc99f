a connection carries bytes both ways, until the peer closes it:
  - reconcile:
      - &connect {op: connect, host: 127.0.0.1, port: $open, options: {timeoutMs: 60000}}
      - &ask {op: send, connection: "${/results/0/ok}", data: "GET /status/204 HTTP/1.1\r\nconnection: close\r\n\r\n"}
      - {op: receive, connection: "${/results/0/ok}", most: 12, ok: HTTP/1.1 204}
      - &plain {op: receive, connection: "${/results/0/ok}", ok: {$has: "GET http /status/204"}}
      - &ended {op: receive, connection: "${/results/0/ok}", ok: ""}

a Pod is reached by its name:
  - reconcile: [{op: connect, host: web.$other.pod, port: $podport}, *ask, *plain, *ended]

a Service leads to its target port:
  - reconcile: [{op: connect, host: web.$other.svc.cluster.local, port: 80}, *ask, *plain]

a name in the cluster says what it lacks:
  - reconcile:
      - {op: connect, host: absent.$other.pod, port: 80, error: NotFound}
      - {op: connect, host: absent.$other.svc, port: 80, error: NotFound}
      - {op: connect, host: web.$other.svc, port: 81, error: {reason: NotFound, message: {$has: port 81}}}
      - {op: connect, host: web.kube-system.pod, port: 80, error: OutOfScope}

a Pod's closed port shows at the first read:
  - reconcile:
      - {op: connect, host: web.$other.pod, port: 1}
      - {op: receive, connection: "${/results/0/ok}", error: {reason: Unavailable, message: {$has: refused}}}

an outside endpoint must be declared and granted:
  - reconcile:
      - {op: connect, host: 127.0.0.1, port: $shut, error: {reason: Forbidden, message: {$has: $ungranted}}}
      - {op: connect, host: localhost, port: $open, error: NotDeclared}

a read that times out leaves the connection good:
  - reconcile: [*connect, {op: receive, connection: "${/results/0/ok}", timeout: 50, error: Timeout}, *ask, *plain]

a closed connection is gone:
  - reconcile:
      - *connect
      - {op: close, connection: "${/results/0/ok}"}
      - {op: send, connection: "${/results/0/ok}", data: x, error: Invalid}
      - {op: receive, connection: 999, error: Invalid}

a run has only so many connections at once:
  - reconcile:
      - {op: connect, host: 127.0.0.1, port: $open, repeat: 16}
      - {op: connect, host: 127.0.0.1, port: $open, error: LimitExceeded}
      - {op: close, connection: "${/results/0/ok}"}
      - *connect

TLS begins in mid-stream, with the handler's CA:
  - reconcile:
      - *connect
      - {op: send, connection: "${/results/0/ok}", data: "?"}
      - {op: receive, connection: "${/results/0/ok}", ok: "?"}
      - {op: start-tls, connection: "${/results/0/ok}", ok: {$not: 0}}
      - *ask
      - &secured {op: receive, connection: "${/results/0/ok}", ok: {$has: "GET https /status/204"}}

TLS to a Pod takes a name and a CA:
  - reconcile:
      - {op: connect, host: web.$other.svc, port: 80}
      - {op: start-tls, connection: "${/results/0/ok}", options: {serverName: web.test, ca: $podca}}
      - *ask
      - *secured

a server that fails the check gets nothing:
  - reconcile:
      - *connect
      - {op: start-tls, connection: "${/results/0/ok}", options: {serverName: other.test}, error: {message: {$has: other.test}}}
      - {op: send, connection: "${/results/0/ok}", data: secret, error: Unavailable}
      - *connect
      - {op: start-tls, connection: "${/results/3/ok}", options: {ca: $podca}, error: Unavailable}

a client certificate comes from a Secret:
  - reconcile:
      - *connect
      - {op: start-tls, connection: "${/results/0/ok}", options: {clientCertificate: other}, error: Forbidden}
      - {op: start-tls, connection: "${/results/0/ok}", options: {clientCertificate: client}}
      - *ask
      - {op: receive, connection: "${/results/0/ok}", ok: {$has: "GET mutual /status/204"}}
      - op: http
        url: https://$granted/
        headers: {trimtab-client-certificate: client}
        ok: {headers: {x-request: GET mutual /, trimtab-client-certificate: null}}
      - {op: http, url: "https://$granted/", ok: {headers: {x-request: GET https /}}}
