#!/usr/bin/env bash
# Train, export, synthesize and score. Arguments after -- go to train.py.
#SBATCH --signal=B:USR1@120 --requeue --open-mode=append
set -euo pipefail
PATH=$PATH:../../../../.venv/bin # the checkout's environment, unless one is active
library=$(tts-core recipe-library) || { echo "error: run this in its folder, with tts-core installed" >&2 && exit 1; }
# shellcheck source=tts_core/shell/recipe.sh
source "$library"

# Options
stage=1
stop_stage=5
language=     # for stage 1: en or ru. By default what ./prepare.sh was told, or else en
# shellcheck disable=SC2034 # prepare_data reads it by its name
minutes=      # for stage 1: train on only this many minutes of the training set
from_scratch= # for stage 1: True trains a new model instead of adapting the base
dl_dir=../download
data_dir=../data
exp_dir=exp
epoch= # export epoch-E.pt, and not the newest checkpoint
iter=  # or checkpoint-N.pt
avg=   # average over this many epochs or checkpoints, up to that one
world_size=1
device=auto
asr=             # by default openai/whisper-base, and openai/whisper-small for Russian
sentences="test" # or valid, to choose settings: the held-out prompts and everyday sentences that are spoken and scored
distill_steps= # distil the model to sample in this many steps, such as 1
distill_flags= # further flags of tts-core distill, such as "--max-steps 2000"
parse_options "$@"
remember_run_options distill_steps distill_flags
[[ -f local/everyday_$sentences.txt ]] || die "--sentences must be test or valid, not $sentences"

# Sets the prepared language, and the everyday sentences, which only English has.
find_test_sets() {
  language=$(<"$data_dir/lang/language.txt") everyday=
  [[ $language != en ]] || everyday=everyday_$sentences
}

if stage 1 "Prepare"; then
  prepare_data language minutes from_scratch dl_dir
fi

if stage 2 "Train" gpu; then
  launch train.py --exp-dir "$exp_dir" --manifest-dir "$data_dir/aligned" \
    --world-size "$world_size" --device "$device" ${rest[@]+"${rest[@]}"}
fi

if stage 3 "Average and export" ${distill_steps:+gpu}; then
  export_run
  distill_voice "$data_dir/aligned"
fi

if stage 4 "Speak the held-out prompts and the everyday sentences" gpu; then
  find_test_sets
  speak=(launch infer_dist.py --model "$exp_dir/export" --world-size "$world_size" --device "$device")
  "${speak[@]}" --input "$data_dir/cuts/cuts_$sentences.jsonl.gz" --output-dir "$exp_dir/infer/$sentences"
  [[ -z $everyday ]] || "${speak[@]}" --input "local/$everyday.txt" --output-dir "$exp_dir/infer/$everyday"
fi

if stage 5 "Score" gpu; then
  find_test_sets
  case $language in
    en) asr=${asr:-openai/whisper-base} example="Would you like a cup of tea?" ;;
    *) asr=${asr:-openai/whisper-small} example="Хотите чашку чая?" ;;
  esac
  for name in "$sentences" ${everyday:+"$everyday"}; do
    tts-core score "$exp_dir/infer/$name" --asr "$asr" --language "$language" --device "$device" \
      --recordings "$data_dir/cuts/cuts_$sentences.jsonl.gz"
  done
  [[ $sentences == valid ]] || show_next_steps "$example"
fi
