#!/usr/bin/env bash
# Fetch 100 minutes of Russian recordings from Debian's festvox-ru package, and prepare them for training.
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
vocoder_steps=2400 # 0 trains none
parse_options "$@"
remember_options dl_dir num_valid num_test mel aligner_steps keep_misfits vocoder_steps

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

if stage 3 "List the tokens"; then
  make_vocabulary --lowercase True
fi

if stage 4 "Train the aligner, and align the corpus" gpu; then
  align_corpus --max-steps "$aligner_steps"
fi

if stage 5 "Compare the alignment with the corpus's phone boundaries"; then
  python local/check_alignment.py --manifest-dir "$data_dir/aligned" --lab-dir "$(festvox_ru_folder "$dl_dir")/lab"
fi

if stage 6 "Train the vocoder" gpu; then
  train_corpus_vocoder "$vocoder_steps"
  describe_corpus
fi
