#!/usr/bin/env bash
# Download LibriTTS unless it is there. A vocoder computes its mels as it trains, so the cuts are all it needs.
set -euo pipefail
PATH=$PATH:../../../../.venv/bin # the checkout's environment, unless one is active
library=$(tts-core recipe-library) || { echo "error: run this in its folder, with tts-core installed" >&2 && exit 1; }
# shellcheck source=tts_core/shell/recipe.sh
source "$library"

# Options
stage=0
stop_stage=100
dl_dir=../download
data_dir=../data
parts= # empty for all, or some of: "train-clean-100 train-clean-360 train-other-500"
num_valid=200
num_test=500
parse_options "$@"
remember_options dl_dir parts num_valid num_test

if stage 0 "Download LibriTTS"; then
  download_public_corpus libritts --parts "$parts"
fi

if stage 1 "Make the manifests"; then
  prepare_public_corpus libritts --parts "$parts" --num-valid "$num_valid" --num-test "$num_test"
fi
