#!/usr/bin/env bash
# Take the English of the base's synthetic corpus, and give it phonemes, pitch and semantic tokens.
set -euo pipefail
PATH=$PATH:../../../../.venv/bin # the checkout's environment, unless one is active
library=$(tts-core recipe-library) || { echo "error: run this in its folder, with tts-core installed" >&2 && exit 1; }
# shellcheck source=tts_core/shell/recipe.sh
source "$library"

# Options
stage=0
stop_stage=100
dl_dir=../download
data_dir=../data/english
base_data_dir=../data # the --data-dir of the base's F5 recipe, whose speech this one shares
num_valid=100
num_test=50
encoder=openai/whisper-base
layer=4 # the hidden state that is clustered
num_codes=500
device=auto
num_jobs=2
parse_options "$@"
remember_options dl_dir base_data_dir num_valid num_test encoder layer num_codes

# fresh_copy CORPUS: writes that corpus's F5 recipe into $recipe, so that a copy of this one needs no folder beside it.
fresh_copy() {
  recipe=$(mkdir -p "$data_dir" && absolute "$data_dir")/recipes/$1
  rm -rf "$recipe"
  tts-core new "$1/f5_tts" "$recipe" >/dev/null
}

absolute() {
  mkdir -p "$1" && (cd "$1" && pwd)
}

if stage 0 "Make the base's synthetic speech, if its own recipe has not" gpu; then
  fresh_copy base
  options=(--dl-dir "$(absolute "$dl_dir")" --data-dir "$(absolute "$base_data_dir")" --device "$device")
  for number in 0 2; do
    (cd "$recipe" && ./prepare.sh --stage $number --stop-stage $number "${options[@]}" --num-jobs "$num_jobs")
  done
fi

if stage 1 "Make the prompts of unheard voices: four of the teacher's, and Asterisk's real speaker" gpu; then
  fresh_copy base
  python "$recipe/local/speak.py" --plan local/prompts.json --teacher-dir "$dl_dir/kokoro" \
    --output-dir "$data_dir/prompts" --device "$device"
  fresh_copy asterisk_en
  options=(--dl-dir "$(absolute "$dl_dir")" --data-dir "$(absolute "$data_dir/asterisk_en")")
  (cd "$recipe" && ./prepare.sh --stop-stage 1 --clean False "${options[@]}")
  python local/make_requests.py --sentences-dir "$recipe/local" --teacher-dir "$data_dir/prompts" \
    --real-prompt "$data_dir/asterisk_en/recordings/wavs/agent-alreadyon.wav" --output-dir "$data_dir/requests"
fi

if stage 2 "Make the manifests"; then
  speech=$base_data_dir/speech
  mkdir -p "$data_dir/corpus"
  { head -n 1 "$speech/synthetic.csv" && grep -hE ',en(-GB)?$' "$speech"/{synthetic,resized}.csv; } >"$data_dir/corpus/metadata.csv"
  tts-core once --needs "$data_dir/corpus/metadata.csv" --makes "$data_dir/corpus/cuts.jsonl.gz" -- \
    tts-core import-corpus "$data_dir/corpus/metadata.csv" --audio-dir "$speech" --output-dir "$data_dir/corpus"
  split_corpus --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 3 "Compute the mel spectrograms" array; then
  compute_features --mel vocos --num-jobs "$num_jobs"
fi

if stage 4 "List the phonemes, and align them with the aligner of the base that ships" gpu; then
  mel=vocos from_scratch=False choose_starting_point --language en
  make_vocabulary --language en --pretrained-model-path "$data_dir/pretrained"
  # The LM gets only the phonemes that it will hear, so that any other is replaced by its nearest.
  tts-core once --needs "$data_dir/cuts" --makes "$data_dir/lang_lm/tokens.txt" -- \
    tts-core vocabulary "$data_dir"/cuts/cuts_{train,valid,test}.jsonl.gz --output-dir "$data_dir/lang_lm" --language en
  align_corpus --pretrained-model-path "$data_dir/pretrained" --max-steps 20 --device "$device" --num-jobs "$num_jobs"
fi

if stage 5 "Cluster the encoder's features into a tokenizer" gpu; then
  tts-core once --needs "$data_dir/aligned/cuts_train.jsonl.gz" "$encoder" --makes "$data_dir/semantic_tokenizer" -- \
    tts-core kmeans-tokenizer --manifest-dir "$data_dir/aligned" --output-dir "$data_dir/semantic_tokenizer" \
    --encoder "$encoder" --layer "$layer" --pad-to-window False --num-codes "$num_codes" --audio-minutes 40
fi

if stage 6 "Give the aligned cuts their semantic tokens" gpu array; then
  tokenize_cuts aligned --num-jobs "$num_jobs"
fi
