#!/usr/bin/env bash
# pod.sh ROOT USER GROUP [SOURCE TARGET ro|rw]... -- COMMAND...
# Stands in for a container runtime, inside `unshare --map-root-user --mount`: runs COMMAND in a read-only ROOT
# with these mounts, as a user with no capabilities. The network is the machine's.
set -euo pipefail
root=$1 user=$2 group=$3
shift 3

mount --bind "$root" "$root"
mkdir -p "$root/proc"
mount --rbind /proc "$root/proc"
while [ "$1" != -- ]; do
  mkdir -p "$root$2"
  mount --bind -o "$3" "$1" "$root$2"
  shift 3
done
mount -o remount,bind,ro "$root"
exec unshare --map-user="$user" --map-group="$group" --root="$root" "$@"
