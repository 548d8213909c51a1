#!/usr/bin/env bash
# Make a corpus of synthetic digit strings, a k-means tokenizer for it, and its semantic tokens.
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
mel=vocos # or bigvgan
encoder=facebook/wav2vec2-base-960h
layer=6   # the hidden state that is clustered
num_codes=100
num_jobs=1
parse_options "$@"
remember_options dl_dir num_utterances num_valid num_test mel encoder layer num_codes

if stage 0 "Speak $num_utterances digit strings in two Piper voices"; then
  make_digit_corpus "$num_utterances"
fi

if stage 1 "Hold out the validation and test strings"; then
  split_corpus --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Compute the mel spectrograms" array; then
  compute_features --mel "$mel"
fi

if stage 3 "List the LM's subwords"; then
  tts-core once --needs "$data_dir/cuts" --makes "$data_dir/lang_subwords/tokens.txt" -- \
    tts-core vocabulary "$data_dir/cuts/cuts_train.jsonl.gz" --output-dir "$data_dir/lang_subwords" \
    --frontend sentencepiece --lowercase True
fi

if stage 4 "Cluster the encoder's features into a tokenizer" gpu; then
  tts-core once --needs "$data_dir/cuts/cuts_train.jsonl.gz" "$encoder" --makes "$data_dir/semantic_tokenizer" -- \
    tts-core kmeans-tokenizer --manifest-dir "$data_dir/cuts" --output-dir "$data_dir/semantic_tokenizer" \
    --encoder "$encoder" --layer "$layer" --num-codes "$num_codes" --audio-minutes 4
fi

if stage 5 "Give the cuts their semantic tokens" gpu array; then
  compute_semantic_tokens --num-jobs "$num_jobs"
fi
