#!/usr/bin/env bash
# Links the programs that the tests and linters use into target/tools/bin, and installs those that the machine lacks.
# With the argument `postgres`, it installs only PostgreSQL.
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

# conda_install FOLDER PACKAGE...
conda_install() {
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    { echo "${*:2} must come from conda-forge. Install micromamba" >&2; exit 1; }
  [ -d "$1/conda-meta" ] && verb=install || verb=create
  "$installer" "$verb" --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}

# Two minor versions, for an upgrade.
for version in 17.9 17.10; do
  [ -x "$root/postgres-$version/bin/postgres" ] || conda_install "$root/postgres-$version" "postgresql==$version"
done
[ "${1-}" != postgres ] || exit 0

mapfile -t wanted < <(missing "${conda_forge[@]}")
if [ ${#wanted[@]} -gt 0 ]; then
  conda_install "$root/conda" "${wanted[@]}"
  link_from "$root/conda/bin" "${conda_forge[@]}"
fi

# Debian's packages are unpacked and not installed, with package lists of their own: that needs no root, and starts no service.
apt=(apt-get -qq -o "Dir::State::Lists=$root/debian/lists" -o "Dir::Cache=$root/debian" -o "APT::Sandbox::User=$(id -un)")
has_lists=
update_lists() {
  [ -z "$has_lists" ] || return 0
  command -v apt-get >/dev/null || { echo "the tests need $*. Put them on PATH" >&2; exit 1; }
  mkdir -p "$root/debian/lists/partial"
  "${apt[@]}" update
  has_lists=1
}

# unpack FOLDER PACKAGE...
unpack() {
  mkdir -p "$1"
  (cd "$1" && "${apt[@]}" download "${@:2}")
  for package in "$1"/*.deb; do dpkg-deb --extract "$package" "$1" && rm "$package"; done
}

mapfile -t wanted < <(missing "${debian[@]}")
if [ ${#wanted[@]} -gt 0 ]; then
  update_lists "${wanted[@]}"
  # Since Debian 13 promtool is a package of its own.
  if "${apt[@]}" --print-uris download promtool >/dev/null 2>&1; then wanted+=(promtool); fi
  unpack "$root/debian" "${wanted[@]}"
  link_from "$root/debian/usr/bin" "${debian[@]}"
fi

if [ -n "$(missing chromium=chromium)" ]; then
  update_lists chromium
  # With the libraries that the machine lacks, and a font, without which no text is laid out.
  plan=$("${apt[@]}" --simulate --no-install-recommends install chromium-headless-shell)
  mapfile -t wanted < <(awk '$1 == "Inst" && $2 ~ /^lib/ { print $2 }' <<<"$plan")
  home=$root/chromium
  unpack "$home" chromium-headless-shell chromium-common fonts-liberation "${wanted[@]}"
  echo "<fontconfig><dir>$home/usr/share/fonts</dir><cachedir>$home/font-cache</cachedir></fontconfig>" >"$home/fonts.conf"
  libraries=$(find "$home" -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:)
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q FONTCONFIG_FILE=%q exec %q "$@"\n' \
    "$libraries" "$home/fonts.conf" "$home/usr/lib/chromium/chromium-headless-shell" >"$home/run"
  chmod +x "$home/run"
  ln -sf "$home/run" "$root/bin/chromium"
fi
