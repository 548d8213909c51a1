#!/usr/bin/env bash
# Unpack Debian's festvox-ru package into $1/festvox-ru, without installing it.
set -euo pipefail
library=$(PATH=$PATH:$(dirname "$0")/../../../../../.venv/bin tts-core recipe-library)
# shellcheck source=tts_core/shell/debian.sh
source "${library%/*}/debian.sh"

download_festvox_ru "$1"
