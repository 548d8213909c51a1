#!/usr/bin/env bash
# Fetch the Dutch dialogue of Fish Fillets NG from Debian, and prepare it as the custom recipe would.
set -euo pipefail
PATH=$PATH:../../../../.venv/bin # the checkout's environment, unless one is active
library=$(tts-core recipe-library) || { echo "error: run this in its folder, with tts-core installed" >&2 && exit 1; }
# shellcheck source=tts_core/shell/recipe.sh
source "$library"

# Options
stage=0
stop_stage=100
minutes=None # train on only this many minutes of the training set
clean=       # auto takes noise and echo out where they are measured, True everywhere, and False nowhere
dl_dir=../download
data_dir=../data
num_valid=20
num_test=24
num_jobs=1
aligner_steps=     # by default, as many as suit the speech
train_anyway=False # go on even if the corpus is judged hopeless
parse_options "$@"
remember_options dl_dir minutes clean num_valid num_test aligner_steps train_anyway

[[ $minutes != None ]] || minutes=
mel=vocos
game=$dl_dir/fillets/usr/share/games/fillets-ng

if stage 0 "Download the game's data and its Dutch voices (103 MB)"; then
  [[ -d $game ]] || unpack_debian_packages "$dl_dir/fillets" \
    f/fillets-ng-data/fillets-ng-data_1.0.1-1.1_all.deb 25de89afd8b1adf7bcace8290248a6a22c89cd42300317e69000e162c032cf84 \
    f/fillets-ng-data/fillets-ng-data-nl_1.0.1-1.1_all.deb afb4443fda9ab507dee578b75be857d121718a1cd6017a474f30e0eb13dc9d10
fi

if stage 1 "Make the manifests, and take the echo out"; then
  python local/list_dialogue.py --game-dir "$game" --output "$data_dir/metadata.csv"
  tts-core once --needs "$data_dir/metadata.csv" --makes "$data_dir/corpus/cuts.jsonl.gz" -- \
    tts-core import-corpus "$data_dir/metadata.csv" --output-dir "$data_dir/corpus"
  choose_starting_point --language nl
  split_voice --num-valid "$num_valid" --num-test "$num_test" ${minutes:+--train-minutes "$minutes"}
fi

if stage 2 "Compute the mel spectrograms" array; then
  choose_starting_point --language nl
  compute_voice_features --num-jobs "$num_jobs" --pretrained-model-path "$pretrained_model_path"
fi

if stage 3 "List the tokens"; then
  choose_starting_point --language nl
  make_vocabulary --language nl --skip-unreadable True --pretrained-model-path "$pretrained_model_path"
fi

if stage 4 "Train the aligner, and align the corpus" gpu; then
  choose_starting_point --language nl
  align_voice "$aligner_steps"
fi

if stage 5 "Train the vocoder" gpu; then
  choose_starting_point --language nl
  train_voice_vocoder ""
fi
