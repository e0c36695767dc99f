#!/usr/bin/env bash
# dist.sh BINARY DIR [IMAGE_REPOSITORY]: writes the files of a release into DIR.
set -euo pipefail
usage='usage: dist.sh BINARY DIR [IMAGE_REPOSITORY]'
binary=$(realpath -e "${1:?$usage}")
out=$(realpath -m "${2:?$usage}")
repository=${3:-localhost/trimtab}
cd "$(dirname "$0")/.."
PATH=$PWD/target/tools/bin:$PATH

version=$("$binary" --version | cut -d ' ' -f 2)
name=trimtab-$version-$(rustc --print host-tuple)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$out" "$stage/$name/completions"

install "$binary" "$stage/$name/trimtab"
cp -r CHANGELOG.md CHANGELOG.md LICENSE README.md docs "$stage/$name/"
deploy/notices.sh >"$stage/$name/THIRD-PARTY-NOTICES"
"$binary" completions bash >"$stage/$name/completions/trimtab.bash"
"$binary" completions zsh >"$stage/$name/completions/_trimtab"
"$binary" completions fish >"$stage/$name/completions/trimtab.fish"
# The same input gives the same archive.
tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=go-w \
  --mtime="@${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || echo 0)}" "$name" |
  gzip -n "-${GZIP_LEVEL:-9}" >"$out/$name.tar.gz"

"$binary" install --image "$repository:$version" >"$out/trimtab-$version.yaml"
cp -r deploy/chart "$stage/chart"
sed -i "s|repository: localhost/trimtab|repository: $repository|" "$stage/chart/values.yaml"
helm package "$stage/chart" --destination "$out" >/dev/null

cd "$out"
sha256sum "$name.tar.gz" "trimtab-$version.yaml" "trimtab-$version.tgz" | tee SHA256SUMS
