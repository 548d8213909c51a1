#!/usr/bin/env bash
# Fetch 25 minutes of English or Russian telephone prompts from Debian, and prepare them as the custom recipe would.
set -euo pipefail
PATH=$PATH:../../../../.venv/bin # the checkout's environment, unless one is active
library=$(tts-core recipe-library) || { echo "error: run this in its folder, with tts-core installed" >&2 && exit 1; }
# shellcheck source=tts_core/shell/recipe.sh
source "$library"

# Options
stage=0
stop_stage=100
language=en        # or ru, for the Russian prompts of another speaker
minutes=None       # train on only this many minutes of the training set, such as 0.5 or 2
room=None          # train on the prompts as if recorded in living_room, noise, message, office or fan
clean=             # auto takes noise and echo out where they are measured, True everywhere, and False nowhere
dl_dir=../download
data_dir=../data
pretrained_model_path= # a bundle to start from instead of the base
from_scratch=      # True trains a new model, and False adapts the base. By default the base, wherever it serves
num_valid=None     # by default, one recording in 30
num_test=None      # by default, one in 20
mel=vocos          # or bigvgan
aligner_steps=     # by default 1000, or as many as suit the speech when adapting
keep_misfits=False # train on transcripts that the aligner finds not to fit their audio
vocoder_steps=     # by default 2400, or as many as suit the speech when adapting. 0 trains none
parse_options "$@"
[[ $language == en || $language == ru ]] || die "--language must be en or ru, not $language"
remember_options dl_dir language minutes room clean num_valid num_test mel aligner_steps keep_misfits vocoder_steps

speaker=en_US_f_Allison
[[ $language != ru ]] || speaker=ru_RU_f_IvrvoiceRU
[[ $minutes != None ]] || minutes=
sounds=$dl_dir/asterisk-$language/usr/share/asterisk/sounds/$speaker
transcripts=$dl_dir/asterisk-$language/usr/share/doc/asterisk-core-sounds-$language/core-sounds-$language.txt.gz

if stage 0 "Download the prompts and their transcripts (11 MB)"; then
  [[ -d $sounds ]] || local/download.sh "$dl_dir" "$language"
fi

if stage 1 "Make the manifests, and choose the model to start from"; then
  # Every prompt is imported, whatever --minutes is, since the held-out sets depend on all of them.
  tts-core once --needs "$transcripts" "$sounds" --makes "$data_dir"/recordings/{metadata.csv,wavs} -- \
    python local/convert.py --sounds-dir "$sounds" --transcripts "$transcripts" --output-dir "$data_dir/recordings"
  tts-core once --needs "$data_dir"/recordings/{metadata.csv,wavs} --makes "$data_dir/corpus/cuts.jsonl.gz" -- \
    tts-core import-corpus "$data_dir/recordings/metadata.csv" --output-dir "$data_dir/corpus"
  choose_starting_point --language "$language"
  sizes=(--num-valid "$num_valid" --num-test "$num_test" ${minutes:+--train-minutes "$minutes"})
  if [[ $room == None ]]; then
    split_voice "${sizes[@]}"
  else
    tts-core once --needs "$data_dir/corpus/cuts.jsonl.gz" --makes "$data_dir"/dry/cuts_{train,valid,test}.jsonl.gz -- \
      tts-core split "$data_dir/corpus/cuts.jsonl.gz" --output-dir "$data_dir/dry" "${sizes[@]}"
    tts-core once --needs "$data_dir/dry" --makes "$data_dir"/cuts/cuts_{train,valid,test}.jsonl.gz "$data_dir/room" -- \
      python local/simulate_room.py --room "$room" --manifest-dir "$data_dir/dry" --output-dir "$data_dir/cuts" \
      --audio-dir "$data_dir/room"
    clean_voice
  fi
fi

if stage 2 "Compute the mel spectrograms" array; then
  choose_starting_point --language "$language"
  compute_voice_features --mel "$mel" ${pretrained_model_path:+--pretrained-model-path "$pretrained_model_path"}
fi

if stage 3 "List the tokens"; then
  choose_starting_point --language "$language"
  make_vocabulary --language "$language" --lowercase True --skip-unreadable True \
    ${pretrained_model_path:+--pretrained-model-path "$pretrained_model_path"}
fi

if stage 4 "Train the aligner, and align the corpus" gpu; then
  choose_starting_point --language "$language"
  align_voice "$aligner_steps"
fi

if stage 5 "Train the vocoder" gpu; then
  choose_starting_point --language "$language"
  train_voice_vocoder "$vocoder_steps"
fi
