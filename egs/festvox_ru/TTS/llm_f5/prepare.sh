#!/usr/bin/env bash
# Fetch 100 minutes of Russian recordings from Debian's festvox-ru package, and give them semantic tokens.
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
mel=vocos          # or bigvgan
aligner_steps=1000
keep_misfits=False # train on transcripts that the aligner finds not to fit their audio
encoder=openai/whisper-small
layer=6 # the hidden state that is clustered
num_codes=300
phrase_duration=4 # in seconds
parse_options "$@"
remember_options dl_dir num_valid num_test mel aligner_steps keep_misfits encoder layer num_codes phrase_duration

if stage 0 "Download festvox-ru (180 MB)"; then
  download_festvox_ru "$dl_dir"
fi

if stage 1 "Make the manifests"; then
  import_festvox_ru
  split_corpus --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Compute the mel spectrograms" array; then
  compute_features --mel "$mel"
fi

if stage 3 "List the letters, for the aligner and for the LM"; then
  make_vocabulary --lowercase True
  # A vocabulary this small has little but single letters, each of which occurs often enough to be learned.
  tts-core once --needs "$data_dir/cuts" --makes "$data_dir/lang_subwords/tokens.txt" -- \
    tts-core vocabulary "$data_dir"/cuts/cuts_{train,valid,test}.jsonl.gz --output-dir "$data_dir/lang_subwords" \
    --frontend sentencepiece --lowercase True --vocab-size 48
fi

if stage 4 "Train the aligner, and align the corpus" gpu; then
  align_corpus --max-steps "$aligner_steps"
fi

if stage 5 "Cluster the encoder's features into a tokenizer" gpu; then
  tts-core once --needs "$data_dir/cuts/cuts_train.jsonl.gz" "$encoder" --makes "$data_dir/semantic_tokenizer" -- \
    tts-core kmeans-tokenizer --manifest-dir "$data_dir/cuts" --output-dir "$data_dir/semantic_tokenizer" \
    --encoder "$encoder" --layer "$layer" --pad-to-window False --num-codes "$num_codes" --audio-minutes 30
fi

if stage 6 "Give the aligned cuts their semantic tokens" gpu array; then
  tokenize_cuts aligned
fi

if stage 7 "Cut the sentences into phrases, for the LM"; then
  tts-core once --needs "$data_dir"/tokens/cuts_*.jsonl.gz --makes "$data_dir"/token_phrases/cuts_{train,valid,test}.jsonl.gz -- \
    tts-core phrases --manifest-dir "$data_dir/tokens" --aligner "$data_dir/aligned/aligner" \
    --output-dir "$data_dir/token_phrases" --max-duration "$phrase_duration"
fi
