#!/usr/bin/env bash
# Links the programs that the tests and linters use into target/tools/bin, and installs those that the machine lacks.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/target/tools
mkdir -p "$root/bin"

# PROGRAM=PACKAGE
conda_forge=(helm=kubernetes-helm kustomize=kustomize 'cosign=cosign>=3' oras=oras actionlint=actionlint cargo-deny=cargo-deny)
debian=(docker-registry=docker-registry prometheus=prometheus promtool=prometheus)

# Prints the packages of those programs that are neither linked nor on PATH.
missing() {
  for entry in "$@"; do
    program=${entry%%=*}
    [ -x "$root/bin/$program" ] && continue
    if found=$(command -v "$program"); then ln -sf "$found" "$root/bin/$program"; else echo "${entry#*=}"; fi
  done
}

link_from() {
  folder=$1
  shift
  for entry in "$@"; do
    [ -x "$root/bin/${entry%%=*}" ] || ln -sf "$folder/${entry%%=*}" "$root/bin/"
  done
}

mapfile -t wanted < <(missing "${conda_forge[@]}")
if [ ${#wanted[@]} -gt 0 ]; then
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    { echo "the tests need ${wanted[*]}. Put them on PATH, or install micromamba" >&2; exit 1; }
  [ -d "$root/conda/conda-meta" ] && verb=install || verb=create
  "$installer" "$verb" --yes --quiet --prefix "$root/conda" --override-channels --channel conda-forge "${wanted[@]}"
  link_from "$root/conda/bin" "${conda_forge[@]}"
fi

mapfile -t wanted < <(missing "${debian[@]}")
if [ ${#wanted[@]} -gt 0 ]; then
  command -v apt-get >/dev/null || { echo "the tests need ${wanted[*]}. Put them on PATH" >&2; exit 1; }
  # Unpacked and not installed, with package lists of its own: that needs no root, and starts no service.
  mkdir -p "$root/debian/lists/partial"
  apt=(apt-get -qq -o "Dir::State::Lists=$root/debian/lists" -o "Dir::Cache=$root/debian" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  # Since Debian 13 promtool is a package of its own.
  if "${apt[@]}" --print-uris download promtool >/dev/null 2>&1; then wanted+=(promtool); fi
  (cd "$root/debian" && "${apt[@]}" download "${wanted[@]}")
  for package in "$root"/debian/*.deb; do dpkg-deb --extract "$package" "$root/debian" && rm "$package"; done
  link_from "$root/debian/usr/bin" "${debian[@]}"
fi
