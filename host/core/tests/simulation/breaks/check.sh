#!/usr/bin/env bash
# Shows that the simulation can fail. Applies each patch (by default, all that are here) to the working tree in
# turn, expects a failure that names the patch's rule, and takes the patch out again.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
[ $# -gt 0 ] || set -- "$here"/*.patch
mapfile -t patches < <(realpath "$@")
cd "$(git -C "$here" rev-parse --show-toplevel)"

for patch in "${patches[@]}"; do
  name=$(basename "$patch" .patch)
  rule=$(cut -d- -f2 <<<"$name")
  git apply "$patch"
  trap 'git apply --reverse "$patch"' EXIT
  output=$(cargo test --workspace --test simulation rules 2>&1) || true
  git apply --reverse "$patch"
  trap - EXIT
  if ! found=$(grep -E -m1 "rule (. or )?$rule( or .)?:" <<<"$output"); then
    printf '%s\n%s was not caught as a breach of rule %s\n' "$output" "$name" "$rule" >&2
    exit 1
  fi
  printf '%s: %s\n  %s\n' "$name" "$(grep -E -o -m1 'seed [0-9]+ fails at step [0-9]+' <<<"$output")" "$found"
done
