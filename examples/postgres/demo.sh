#!/usr/bin/env bash
# A fail-over of real PostgreSQL processes, on the stand-in for a node. `make demo-postgres` builds it all and runs this.
set -euo pipefail
cd "$(dirname "$0")/../.."
demo=demo-postgres
source examples/demo-steps.sh

step "Starting a local control plane, the operator and a node"
start_dev target/modules/postgres.wasm
rm -rf "$dir/node" && mkdir -m 700 "$dir/node"
kubectl config view --raw -o json >"$dir/node/kubeconfig"
target/tools/bin/node-stand-in -kubeconfig "$dir/node/kubeconfig" -dir "$dir/node" \
  -image "postgres:17.9=$PWD/target/tools/postgres-17.9/bin" -image "postgres:17.10=$PWD/target/tools/postgres-17.10/bin" \
  </dev/null >"$dir/node.log" 2>&1 &
node=$!
trap 'kill "$node" 2>/dev/null; stop; rm -rf "$dir/node"' EXIT
expect node/stand-in-default '.status.addresses[0].type' InternalIP

ready='.status.conditions[?(@.type=="Ready")]'
pods() { show kubectl get pods -L postgres.example.com/role; }
# sql POD STATEMENT
sql() {
  printf '%s=# %s\n' "$1" "$2"
  kubectl exec "$1" -- bash -c 'psql -h "$BIND_ADDRESS" -XAtc "$0"' "$2"
}

step "A primary and two replicas"
show kubectl apply -f examples/postgres/sample.yaml
expect postgrescluster/main "$ready.status" True
expect postgresdatabase/orders "$ready.status" True
pods
sql main-0 'create table sales as select generate_series(1, 1000) as id'

step "The primary's node is lost, and its PostgreSQL runs on"
show kubectl annotate pod main-0 stand-in.trimtab.dev/unreachable=true
began=$SECONDS
expect postgrescluster/main .status.topology.term 2
primary=$(kubectl get postgrescluster/main -o 'jsonpath={.status.topology.primary}')
until [[ $(sql "$primary" 'select pg_is_in_recovery()' | tail -n 1) == f ]]; do
  ((SECONDS < began + 120)) || fail "$primary was not promoted. See $log."
  sleep 0.2
done
sql "$primary" 'insert into sales values (1001)'
echo "$primary has taken over, within $((SECONDS - began + 1)) s."
pods

step "The old primary is back, and rejoins with every row"
show kubectl annotate pod main-0 stand-in.trimtab.dev/unreachable-
expect postgrescluster/main "$ready.message" "$primary is the primary, with 2 replicas"
expect pod/main-0 '.metadata.labels.postgres\.example\.com/role' replica
pods
sql main-0 'select count(*) from sales' | tee "$dir/count"
[[ $(tail -n 1 "$dir/count") == 1001 ]] || fail "rows were lost."

hand_over 'kubectl get postgresclusters --watch' "kubectl delete pod $primary" \
  "kubectl patch postgrescluster main --type merge -p '{\"spec\":{\"version\":\"17.10\"}}'"
