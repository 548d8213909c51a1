#!/usr/bin/env bash
# Make a corpus of synthetic digit strings. A vocoder computes its mels as it trains, so the cuts are all it needs.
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
num_utterances=800
num_valid=20
num_test=50
parse_options "$@"
remember_options dl_dir num_utterances num_valid num_test

if stage 0 "Speak $num_utterances digit strings in two Piper voices"; then
  make_digit_corpus "$num_utterances"
fi

if stage 1 "Hold out the validation and test strings"; then
  split_corpus --num-valid "$num_valid" --num-test "$num_test"
fi
