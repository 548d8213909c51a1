#!/usr/bin/env bash
# Download LJSpeech unless it is there, and prepare it for training.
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
num_valid=100
num_test=500
mel=vocos  # or bigvgan, or tacotron
num_jobs=8 # processes that compute the mels
parse_options "$@"
remember_options dl_dir num_valid num_test mel

if stage 0 "Download LJSpeech"; then
  download_public_corpus ljspeech
fi

if stage 1 "Make the manifests"; then
  prepare_public_corpus ljspeech --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Compute the mel spectrograms" array; then
  compute_features --mel "$mel" --num-jobs "$num_jobs"
fi

if stage 3 "List the tokens"; then
  # Not in lang/, where the F5 recipe keeps its own front end.
  tts-core once --needs "$data_dir/cuts" --makes "$data_dir/lang_spoken/tokens.txt" -- \
    tts-core vocabulary "$data_dir"/cuts/cuts_{train,valid,test}.jsonl.gz --output-dir "$data_dir/lang_spoken" \
    --frontend char --lowercase True --spell-out en
fi
