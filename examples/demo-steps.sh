# What the demos share. Source it from the repository's root, with `demo` set to the name of the make target.

trimtab=${TRIMTAB_BIN:-target/release/trimtab}
dir=${TRIMTAB_DEMO_DIR:-$PWD/target/$demo}
log=$dir/trimtab.log
export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$dir/kubectl-cache PATH=$dir/bin:$PATH

fail() {
  printf '\nThe demo failed: %s\n' "$1" >&2
  exit 1
}

step() { printf '\n== %s\n' "$1"; }

show() {
  printf '$ %s\n' "$*"
  "$@"
}

# Prints the lines that trimtab has logged since the last call.
shown=0
show_log() {
  local total
  total=$(wc -l <"$log")
  if ((total > shown)); then sed -n "$((shown + 1)),$((total))s/^/  /p" "$log"; fi
  shown=$total
}

ensure_running() {
  kill -0 "$host" 2>/dev/null && return
  show_log >&2
  fail "trimtab ended."
}

# expect KIND/NAME JSONPATH VALUE waits until the object has that value.
expect() {
  local deadline=$((SECONDS + 120)) seen
  until seen=$(kubectl get "$1" -o "jsonpath={$2}" 2>&1) && [[ $seen == "$3" ]]; do
    ensure_running
    ((SECONDS < deadline)) || fail "$1 has \"$seen\" at $2, not \"$3\". See $log."
    sleep 0.5
  done
}

stop() {
  kill -TERM "$host" 2>/dev/null || true
  wait "$host" || true
}

# start_dev MODULE...
start_dev() {
  for file in "$trimtab" "$@"; do
    [[ -f $file ]] || fail "$file is not built. Run \`make $demo\`."
  done
  mkdir -p "$dir"
  : >"$log"
  # Job control gives trimtab its own process group, so that Ctrl-C reaches it once, through `stop`.
  set -m
  "$trimtab" dev "$@" --dir "$dir" \
    --metrics-bind-address 0 --health-probe-bind-address 0 </dev/null >>"$log" 2>&1 &
  host=$!
  set +m
  trap stop EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP
  # No deadline: the first start may download the control plane, and trimtab reports its own failures.
  until grep -q 'export KUBECONFIG=' "$log"; do
    ensure_running
    show_log
    sleep 0.2
  done
  show_log
  command -v kubectl >/dev/null || fail "kubectl was not found. Put it on PATH."
  console=$(sed -n 's/^The console is at //p' "$log")
}

# hand_over COMMAND... keeps the cluster up on a terminal, and suggests those commands.
hand_over() {
  if [[ ! -t 0 || ! -t 1 ]]; then
    step "Every step did as it should"
    exit 0
  fi

  step "Your turn. In another terminal:"
  printf '\n  export KUBECONFIG=%q PATH=%q:"$PATH"\n' "$KUBECONFIG" "$dir/bin"
  printf '  %s\n' "$@" ''
  echo "The console is at $console"
  echo "Ctrl-C stops everything. trimtab's log follows."
  trap 'exit 0' INT
  while ensure_running; do
    show_log
    sleep 0.5
  done
}
