#!/usr/bin/env bash
# Make the base's corpus: synthetic speech by Kokoro-82M in hundreds of voices, and festvox_ru's training set.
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
hours=2            # of the teacher's speech, which resizing makes four times as much
num_voices=120     # of the teacher, likewise
num_valid=100
num_test=50
aligner_steps=1200
vocoder_steps=2400 # 0 trains none
cleaner_steps=8000
device=auto
num_jobs=2
parse_options "$@"
remember_options dl_dir hours num_voices num_valid num_test aligner_steps vocoder_steps cleaner_steps

speech=$data_dir/speech

if stage 0 "Download the teacher and the sentences (360 MB)"; then
  local/download.sh "$dl_dir"
fi

if stage 1 "Download festvox-ru (180 MB), and resize the recordings of its training set"; then
  download_festvox_ru "$dl_dir"
  # This is the split of the festvox_ru recipe, so the base never hears what that recipe holds out.
  data_dir=$data_dir/festvox_ru import_festvox_ru
  cuts=$data_dir/festvox_ru/cuts
  tts-core once --needs "$data_dir/festvox_ru/corpus/cuts.jsonl.gz" --makes "$cuts/cuts_train.jsonl.gz" -- \
    tts-core split "$data_dir/festvox_ru/corpus/cuts.jsonl.gz" --output-dir "$cuts" --num-valid 20 --num-test 30
  tts-core once --needs "$cuts/cuts_train.jsonl.gz" local/{resize_recordings,clips}.py --makes "$speech/real.csv" -- \
    python local/resize_recordings.py --cuts "$cuts/cuts_train.jsonl.gz" --speaker ru_nsh --language ru \
    --output-dir "$speech" --num-jobs "$num_jobs"
fi

if stage 2 "Make the synthetic speech" gpu; then
  python local/plan.py --dl-dir "$dl_dir" --output "$speech/plan.json" --hours "$hours" --num-voices "$num_voices" \
    --num-jobs "$num_jobs"
  tts-core once --needs "$speech/plan.json" --makes "$speech/synthetic.csv" -- \
    python local/speak.py --plan "$speech/plan.json" --teacher-dir "$dl_dir/kokoro" --output-dir "$speech" \
    --device "$device" --num-jobs "$num_jobs"
  tts-core once --needs "$speech/synthetic.csv" local/{resize_synthetic,clips}.py --makes "$speech/resized.csv" -- \
    python local/resize_synthetic.py --speech-dir "$speech"
fi

if stage 3 "Make the manifests"; then
  { cat "$speech/synthetic.csv" && tail -q -n +2 "$speech"/{resized,real}.csv; } >"$speech/metadata.csv"
  tts-core once --needs "$speech" --makes "$data_dir/corpus/cuts.jsonl.gz" -- \
    tts-core import-corpus "$speech/metadata.csv" --output-dir "$data_dir/corpus"
  split_corpus --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 4 "Compute the mel spectrograms" array; then
  compute_features --mel vocos --num-jobs "$num_jobs"
fi

if stage 5 "List the tokens"; then
  make_vocabulary --language en --all-phonemes True --skip-unreadable True
fi

if stage 6 "Train the aligner, and align the corpus" gpu; then
  align_corpus --room-front-end True --max-steps "$aligner_steps" --device "$device" \
    --num-jobs "$num_jobs"
fi

if stage 7 "Train the vocoder" gpu; then
  train_corpus_vocoder "$vocoder_steps" --device "$device"
  describe_corpus
fi

if stage 8 "Train the cleaner" gpu; then
  tts-core once --needs "$data_dir"/cuts/cuts_*.jsonl.gz --makes "$data_dir/cleaner" -- \
    tts-core train-cleaner --manifest-dir "$data_dir/cuts" --output-dir "$data_dir/cleaner" \
    --max-steps "$cleaner_steps" --device "$device"
fi
