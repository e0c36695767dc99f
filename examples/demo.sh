#!/usr/bin/env bash
# Two sandboxed controllers on a real local control plane. `make demo` builds them and runs this.
# On a terminal the cluster stays up until Ctrl-C. Without one, the steps are checked and it exits.
set -euo pipefail
cd "$(dirname "$0")/.."

demo=demo
source examples/demo-steps.sh

step "Starting a local control plane and two modules"
start_dev target/modules/database.wasm target/modules/myapp.wasm

ready='.status.conditions[?(@.type=="Ready")]'

step "A MyApp waits for its Database, and creates nothing"
show kubectl apply -f examples/myapp/sample.yaml
expect myapp/shop "$ready.reason" WaitingForDatabase
show kubectl get myapps,deployments
[[ -z $(kubectl get deployments -o name) ]] || fail "the MyApp did not wait."

step "Once the Database is Ready, the MyApp comes up"
show kubectl apply -f examples/database/sample.yaml
expect database/orders "$ready.status" True
expect myapp/shop "$ready.status" True
show kubectl get databases,myapps,statefulsets,deployments,services

step "A Deployment that is deleted under it comes back"
before=$(kubectl get deployment/shop -o 'jsonpath={.metadata.uid}')
show kubectl delete deployment/shop --wait=false
expect deployment/shop .status.readyReplicas 2
after=$(kubectl get deployment/shop -o 'jsonpath={.metadata.uid}')
[[ $after != "$before" ]] || fail "the Deployment was not replaced."
show kubectl get deployments
echo "The Deployment is back: its UID was $before and is now $after."

step "It can say why"
printf '$ trimtab why deployment/shop\n'
"$trimtab" why deployment/shop --server "$console"

hand_over 'kubectl get myapps,databases,pods' 'kubectl edit myapp shop'
