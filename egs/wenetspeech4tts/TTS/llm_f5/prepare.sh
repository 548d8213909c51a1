#!/usr/bin/env bash
# Download WenetSpeech4TTS unless it is there, and give it mels and semantic tokens.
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
parts=Basic # Basic (7,226 hours), or the smaller Standard or Premium (945 hours)
num_valid=400
num_test=400
mel=bigvgan # or vocos
num_jobs=8  # processes that read the corpus, and compute the mels and the tokens
semantic_tokenizer=speech_tokenizer_v2_25hz # the official name of an S3Tokenizer, or a copy of its .onnx file
parse_options "$@"
remember_options dl_dir parts num_valid num_test mel semantic_tokenizer

if stage 0 "Download WenetSpeech4TTS"; then
  download_public_corpus wenetspeech4tts --parts "$parts"
fi

if stage 1 "Make the manifests"; then
  prepare_public_corpus wenetspeech4tts --parts "$parts" --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Compute the mel spectrograms" array; then
  compute_features --mel "$mel" --num-jobs "$num_jobs"
fi

if stage 3 "Fetch the semantic tokenizer"; then
  tts-core once --needs "$semantic_tokenizer" --makes "$data_dir/semantic_tokenizer" -- \
    tts-core import-model "$semantic_tokenizer" --output-dir "$data_dir/semantic_tokenizer"
fi

if stage 4 "Give the cuts their semantic tokens" gpu array; then
  compute_semantic_tokens --num-jobs "$num_jobs"
fi
