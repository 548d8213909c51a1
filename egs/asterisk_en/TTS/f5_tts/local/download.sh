#!/usr/bin/env bash
# Unpack Debian's packages of Asterisk's English prompts into $1/asterisk-en, without installing them.
set -euo pipefail
library=$(PATH=$PATH:$(dirname "$0")/../../../../../.venv/bin tts-core recipe-library)
# shellcheck source=tts_core/shell/debian.sh
source "${library%/*}/debian.sh"

pool=a/asterisk-core-sounds
unpack_debian_packages "$1/asterisk-en" \
  $pool/asterisk-core-sounds-en_1.6.1-1_all.deb 973e797d28e37fa6ca3c0a9d6fa717e77cf1268ae916bf09fd3503113cdffa50 \
  $pool/asterisk-core-sounds-en-g722_1.6.1-1_all.deb 38c5261820b406dcb0ecb37675720da2b0864850690690352ca52707eb623806
