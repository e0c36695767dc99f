a request keeps its method, path, query, headers and body:
  - reconcile:
      - op: http
        url: http://$granted/a%20b?c=d&e=%C3%A9
        ok: {status: 200, headers: {x-request: "GET http /a%20b?c=d&e=%C3%A9"}, body: ""}
      - op: http
        method: POST
        url: http://$granted/
        headers: {X-Token: a b}
        body: é☃😀
        ok: {headers: {x-request: POST http /, x-token: a b}, body: é☃😀}

every method goes out as it is:
  - reconcile:
      - {op: http, method: PUT, url: &root "http://$granted/", body: x, ok: {headers: {x-request: PUT http /}}}
      - {op: http, method: PATCH, url: *root, body: x, ok: {headers: {x-request: PATCH http /}}}
      - {op: http, method: DELETE, url: *root, ok: {headers: {x-request: DELETE http /}}}
      - {op: http, method: HEAD, url: *root, ok: {headers: {x-request: HEAD http /}, body: ""}}
      - {op: http, method: OPTIONS, url: *root, ok: {headers: {x-request: OPTIONS http /}}}
      - {op: http, method: LIST, url: *root, ok: {headers: {x-request: LIST http /}}}

HTTPS trusts the handler's CA:
  - reconcile: [{op: http, url: "https://$granted/", ok: {status: 200, headers: {x-request: GET https /}}}]

any status is a reply, and the host follows no redirect:
  - reconcile:
      - {op: http, url: "http://$granted/status/204", ok: {status: 204, body: ""}}
      - {op: http, url: "http://$granted/status/302", ok: {status: 302, headers: {location: /elsewhere}}}
      - {op: http, url: "http://$granted/status/503", ok: {status: 503}}

a body of 1 MiB goes out and comes back:
  - primary: {spec: {text: $mebibyte}}
  - reconcile: [{op: http, method: POST, url: *root, body: "${/object/spec/text}", ok: {body: $checksum}}]

a refusal has the host's reason and message:
  - reconcile:
      - {op: http, url: "http://$undeclared/", error: {reason: NotDeclared, message: {$has: $undeclared}}}
      - {op: http, url: "http://$ungranted/", error: {reason: Forbidden, message: {$has: $ungranted}}}
      - {op: http, method: POST, url: "http://$undeclared/", body: x, error: NotDeclared}

a connection that breaks is Unavailable:
  - reconcile: [{op: http, url: "http://$granted/hang-up", error: Unavailable}]

too large a body is LimitExceeded, in either direction:
  - reconcile:
      - {op: http, url: "http://$granted/bytes/9000000", error: LimitExceeded}
      - {op: text, value: "0123456789", times: 500000, quiet: true}
      - {op: http, method: POST, url: *root, body: "${/results/1/ok}", error: LimitExceeded}
