#!/usr/bin/env bash
# Fetch 25 minutes of English telephone prompts from Debian, and prepare them as the custom recipe would.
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
num_valid=None     # by default, one recording in 30
num_test=None      # by default, one in 20
mel=vocos          # or bigvgan
aligner_steps=1000
keep_misfits=False # train on transcripts that the aligner finds not to fit their audio
vocoder_steps=2400 # 0 trains none
parse_options "$@"

sounds=$dl_dir/asterisk-en/usr/share/asterisk/sounds/en_US_f_Allison
transcripts=$dl_dir/asterisk-en/usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz

if stage 0 "Download the prompts and their transcripts (11 MB)"; then
  [[ -d $sounds ]] || local/download.sh "$dl_dir"
fi

if stage 1 "Make the manifests"; then
  tts-core once --needs "$transcripts" "$sounds" --makes "$data_dir"/recordings/{metadata.csv,wavs} -- \
    python local/convert.py --sounds-dir "$sounds" --transcripts "$transcripts" --output-dir "$data_dir/recordings"
  tts-core once --needs "$data_dir"/recordings/{metadata.csv,wavs} --makes "$data_dir/corpus/cuts.jsonl.gz" -- \
    tts-core import-corpus "$data_dir/recordings/metadata.csv" --output-dir "$data_dir/corpus"
  split_corpus --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Compute the mel spectrograms" array; then
  compute_features --mel "$mel"
fi

if stage 3 "List the tokens"; then
  make_vocabulary --language en --lowercase True --skip-unreadable True
fi

if stage 4 "Train the aligner, and align the corpus" gpu; then
  align_corpus --max-steps "$aligner_steps" --track-pitch True
fi

if stage 5 "Train the vocoder" gpu; then
  train_corpus_vocoder "$vocoder_steps"
  describe_corpus
fi
