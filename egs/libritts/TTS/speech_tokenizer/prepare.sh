#!/usr/bin/env bash
# Download LibriTTS unless it is there, and extract the teacher's features.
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
parts=            # empty for all, or some of: "train-clean-100 train-clean-360 train-other-500"
num_valid=200
num_test=500
teacher=facebook/hubert-base-ls960
teacher_layer=avg # or the number of one hidden state
feature_lists=    # audio<TAB>feature.npy lists of precomputed features, joined by colons
num_jobs=1        # processes that extract the features, one a GPU
parse_options "$@"
remember_options dl_dir parts num_valid num_test teacher teacher_layer feature_lists

if stage 0 "Download LibriTTS"; then
  download_public_corpus libritts --parts "$parts"
fi

if stage 1 "Make the manifests"; then
  prepare_public_corpus libritts --parts "$parts" --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Extract the teacher's features" gpu array; then
  compute_teacher_features "$teacher" "$teacher_layer" "$feature_lists" --num-jobs "$num_jobs"
fi
