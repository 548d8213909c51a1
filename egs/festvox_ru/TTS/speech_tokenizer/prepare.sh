#!/usr/bin/env bash
# Fetch 100 minutes of Russian recordings from Debian's festvox-ru package, and extract the teacher's features.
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
num_valid=20
num_test=30
teacher=openai/whisper-small # it must know the language
teacher_layer=6              # the number of one hidden state, or avg
parse_options "$@"
remember_options dl_dir num_valid num_test teacher teacher_layer

if stage 0 "Download festvox-ru (180 MB)"; then
  download_festvox_ru "$dl_dir"
fi

if stage 1 "Make the manifests"; then
  import_festvox_ru
  split_corpus --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Extract the teacher's features" gpu array; then
  compute_teacher_features "$teacher" "$teacher_layer" "" --pad-to-window False
fi
