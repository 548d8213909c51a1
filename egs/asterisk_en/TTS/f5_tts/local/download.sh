#!/usr/bin/env bash
# Unpack Debian's packages of Asterisk's prompts in the language $2, en or ru, into $1/asterisk-$2, without installing them.
set -euo pipefail
library=$(PATH=$PATH:$(dirname "$0")/../../../../../.venv/bin tts-core recipe-library)
# shellcheck source=tts_core/shell/debian.sh
source "${library%/*}/debian.sh"

language=${2:-en}
case $language in
  en)
    transcripts=973e797d28e37fa6ca3c0a9d6fa717e77cf1268ae916bf09fd3503113cdffa50
    sounds=38c5261820b406dcb0ecb37675720da2b0864850690690352ca52707eb623806
    ;;
  ru)
    transcripts=28a61616bb0cd3345a7ea532dec4df9f071e5d0fa9f8c1a563ea9669002f39ab
    sounds=673b4238a6b8269960f055d868c6a11083f7a0d00979167cb01554046b48ed9b
    ;;
esac
package=a/asterisk-core-sounds/asterisk-core-sounds-$language
unpack_debian_packages "$1/asterisk-$language" \
  "${package}_1.6.1-1_all.deb" "$transcripts" "$package-g722_1.6.1-1_all.deb" "$sounds"
