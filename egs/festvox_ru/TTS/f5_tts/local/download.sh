#!/usr/bin/env bash
# Unpack Debian's festvox-ru package into $1/festvox-ru, without installing it. Works on any Unix with ar and tar.
set -euo pipefail

package=festvox-ru_0.5+dfsg-6_all.deb
sha256=21ef3f0f2978ecf2e2eddb367cb0ff4a72572196d28dc69feb84f4177af5e6c4

mkdir -p "$1"
cd "$1"
if [[ ! -f $package ]]; then
  curl --fail --location --output "$package.partial" "http://deb.debian.org/debian/pool/main/f/festvox-ru/$package"
  mv "$package.partial" "$package"
fi
if [[ $(openssl dgst -sha256 -r "$package") != "$sha256 "* ]]; then
  echo "error: $PWD/$package is damaged: delete it, and run this again" >&2
  exit 1
fi
rm -rf festvox-ru.partial
mkdir festvox-ru.partial
ar p "$package" data.tar.xz | tar -xJf - -C festvox-ru.partial
mv festvox-ru.partial festvox-ru
