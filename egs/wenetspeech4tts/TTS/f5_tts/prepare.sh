#!/usr/bin/env bash
# Download WenetSpeech4TTS unless it is there, and prepare it for training.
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
parts=Basic         # Basic (7,226 hours), or the smaller Standard or Premium (945 hours)
num_valid=400
num_test=400
mel=bigvgan         # or vocos
num_jobs=8          # processes that read the corpus and compute the mels
conditioning=padded # or aligned
aligner_steps=2000
keep_misfits=False # train on transcripts that the aligner finds not to fit their audio
parse_options "$@"
[[ $conditioning == padded || $conditioning == aligned ]] || die "--conditioning must be padded or aligned"
remember_options dl_dir parts num_valid num_test mel conditioning aligner_steps keep_misfits

if stage 0 "Download WenetSpeech4TTS"; then
  download_public_corpus wenetspeech4tts --parts "$parts"
fi

if stage 1 "Make the manifests"; then
  prepare_public_corpus wenetspeech4tts --parts "$parts" --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Compute the mel spectrograms" array; then
  compute_features --mel "$mel" --num-jobs "$num_jobs"
fi

if stage 3 "List the tokens"; then
  make_vocabulary --frontend pinyin
fi

if [[ $conditioning == aligned ]] && stage 4 "Train the aligner, and align the corpus" gpu; then
  align_corpus --max-steps "$aligner_steps"
fi
