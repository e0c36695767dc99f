#!/usr/bin/env bash
# image-root.sh BINARY DIR: makes the image's whole file system from a trimtab binary and this machine's libraries.
# It is apart from the Containerfile so that the tests can run the host in it with no container engine.
set -euo pipefail
binary=${1:?usage: image-root.sh BINARY DIR} root=${2:?usage: image-root.sh BINARY DIR}
here=$(dirname "$0")
umask 022

install -D "$binary" "$root/usr/bin/trimtab"
ldd "$binary" | grep -o '/[^ ]*' | while read -r library; do install -D "$library" "$root$library"; done
install -D -m 644 /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/ca-certificates.crt"
# The host refuses a --module-dir that does not exist, and a Pod need not mount one.
mkdir -p "$root/modules" "$root/var/cache/trimtab" "$root/usr/share/doc/trimtab"
echo 'trimtab:x:65532:65532::/nonexistent:/sbin/nologin' >"$root/etc/passwd"
echo 'trimtab:x:65532:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
cp "$here/../LICENSE" "$root/usr/share/doc/trimtab/"
"$here/notices.sh" >"$root/usr/share/doc/trimtab/THIRD-PARTY-NOTICES"

# Tells vulnerability scanners which packages the libraries came from.
if command -v dpkg-query >/dev/null; then
  mkdir -p "$root/var/lib/dpkg/status.d"
  cp /etc/os-release "$root/etc/"
  for package in libc6 libgcc-s1 ca-certificates; do
    dpkg-query --status "$package" >"$root/var/lib/dpkg/status.d/$package"
    copyright=/usr/share/doc/$package/copyright
    if [ -e "$copyright" ]; then install -D -m 644 "$copyright" "$root$copyright"; fi
  done
fi
