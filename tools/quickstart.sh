#!/usr/bin/env bash
# From a fresh clone to scored speech: install, make a corpus of synthetic digits, train F5 on it, and score it.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh
export PATH=$PWD/.venv/bin:$PATH
cd egs/demo/TTS/f5_tts
./prepare.sh
./run.sh --stage 2 "$@"
