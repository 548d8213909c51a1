#!/usr/bin/env bash
# Unpack Debian's festvox-ru package into $1/festvox-ru, without installing it.
set -euo pipefail
library=$(PATH=$PATH:$(dirname "$0")/../../../../../.venv/bin tts-core recipe-library)
# shellcheck source=tts_core/shell/debian.sh
source "${library%/*}/debian.sh"

unpack_debian_packages "$1/festvox-ru" \
  f/festvox-ru/festvox-ru_0.5+dfsg-6_all.deb 21ef3f0f2978ecf2e2eddb367cb0ff4a72572196d28dc69feb84f4177af5e6c4
