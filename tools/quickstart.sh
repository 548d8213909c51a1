#!/usr/bin/env bash
# From a fresh clone to a scored voice: install, let the base speak, then adapt it to two minutes of a real speaker.
# Arguments go to the recipe's run.sh.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh
export PATH=$PWD/.venv/bin:$PATH
cd egs/asterisk_en/TTS/f5_tts

# Folders of its own, so that the recipe's data and runs stay as they are.
exp_dir=exp-quickstart
mkdir -p "$exp_dir"
tts-core synthesize --text "Hello! Give me two minutes of speech, and I will learn its voice." --output "$PWD/$exp_dir/base.wav"

./prepare.sh --minutes 2 --num-valid 2 --num-test 8 --data-dir "$exp_dir/data"
./run.sh --stage 2 --exp-dir "$exp_dir" --data-dir "$exp_dir/data" "$@"
printf 'The base, before adapting:\n  %s\n' "$PWD/$exp_dir/base.wav"
