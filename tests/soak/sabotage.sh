#!/usr/bin/env bash
# Breaks the host on purpose, one patch at a time, and requires the fault harness to notice.
#
#   sabotage.sh [NAME...]   the patches in sabotage/, or those named, such as rule-2
#   sabotage.sh --check     only that each patch still applies
#
# A patch names the test that must fail, and what that failure must say.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD patches=$PWD/tests/soak/sabotage scratch=$PWD/target/sabotage

fail() { echo "$*" >&2; exit 1; }
field() { sed -n "s/^$1: //p" "$2"; }
# The ceiling keeps git from taking a scratch copy for a part of the checkout around it.
apply() { GIT_CEILING_DIRECTORIES=$(dirname "$PWD") git apply "$@"; }

if [ "${1:-}" = --check ]; then
  for patch in "$patches"/*.patch; do
    apply --check "$patch" || fail "$patch no longer applies. Make the same break in the code as it is now"
    test=$(field Test "$patch")
    grep -rq "fn ${test##*::}(" tests/blackbox/faults || fail "$patch names a test that is gone: $test"
    echo "$(basename "$patch" .patch) applies"
  done
  exit
fi

[ $# -gt 0 ] || set -- $(basename -s .patch "$patches"/*.patch)
for name; do [ -f "$patches/$name.patch" ] || fail "there is no $patches/$name.patch"; done

# The copy has a target folder of its own, so no broken binary can take the real one's place. It starts as
# a copy too, which spares building the dependencies again.
mkdir -p "$scratch/target"
[ -d "$scratch/target/debug" ] || cp -a target/debug "$scratch/target/"

for name; do
  patch=$patches/$name.patch log=$scratch/$name.log
  echo "$name: $(head -n 1 "$patch")"
  rm -rf "$scratch/source" && mkdir "$scratch/source"
  git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/source"
  (
    cd "$scratch/source"
    # Cargo goes by time stamps, and must also see that the last patch is undone.
    sed -n 's|^+++ b/||p' "$patches"/*.patch | xargs touch
    apply "$patch"
    CARGO_TARGET_DIR=$scratch/target cargo build --quiet --workspace --bin trimtab 2>"$log"
  ) || fail "it does not apply or build; see $log"

  if TRIMTAB_BIN=$scratch/target/debug/trimtab TRIMTAB_BOUND=${TRIMTAB_BOUND:-20} \
    cargo test --manifest-path "$root/Cargo.toml" --workspace --test blackbox -- --exact "$(field Test "$patch")" >"$log" 2>&1; then
    fail "  NOT CAUGHT; see $log"
  fi
  found=$(grep -m 1 -F "$(field Says "$patch")" "$log") || fail "  the test failed, but for another reason; see $log"
  echo "  caught: ${found:0:160}"
done
