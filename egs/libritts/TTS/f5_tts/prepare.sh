#!/usr/bin/env bash
# Download LibriTTS unless it is there, and prepare it for training.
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
parts=              # empty for all, or some of: "train-clean-100 train-clean-360 train-other-500"
num_valid=200
num_test=500
mel=vocos           # or bigvgan
num_jobs=8          # processes that compute the mels
conditioning=padded # or aligned
aligner_steps=2000
keep_misfits=False # train on transcripts that the aligner finds not to fit their audio
parse_options "$@"
[[ $conditioning == padded || $conditioning == aligned ]] || die "--conditioning must be padded or aligned"
remember_options dl_dir parts num_valid num_test mel conditioning aligner_steps keep_misfits

if stage 0 "Download LibriTTS"; then
  download_public_corpus libritts --parts "$parts"
fi

if stage 1 "Make the manifests"; then
  prepare_public_corpus libritts --parts "$parts" --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Compute the mel spectrograms" array; then
  compute_features --mel "$mel" --num-jobs "$num_jobs"
fi

if stage 3 "List the tokens"; then
  make_vocabulary --frontend char
fi

if [[ $conditioning == aligned ]] && stage 4 "Train the aligner, and align the corpus" gpu; then
  align_corpus --max-steps "$aligner_steps"
fi
