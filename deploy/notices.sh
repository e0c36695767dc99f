#!/usr/bin/env bash
# Prints the licences of the crates in the trimtab binary, most of which ask to be passed on with it.
set -euo pipefail
cd "$(dirname "$0")/.."
shopt -s nullglob nocaseglob

cargo tree --locked --package trimtab --edges normal,no-proc-macro --prefix none --format '{p} {l}' |
  sed -e 's/ (\*)$//' -e '/^trimtab/d' | sort -u |
  while read -r name version licence; do
    printf '\n======== %s %s: %s\n' "$name" "$version" "$licence"
    sources=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$name-${version#v}"/)
    [ ${#sources[@]} -gt 0 ] || { echo "the source of $name $version is not unpacked: build trimtab first" >&2; exit 1; }
    for file in "${sources[0]}"{licen[cs]e,copying,copyright,notice}*; do
      if [ -f "$file" ]; then printf '\n%s\n' "$(<"$file")"; fi
    done
  done
