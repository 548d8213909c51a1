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
dl_dir=../download
data_dir=../data
exp_dir=exp
world_size=1
device=auto
asr=openai/whisper-base
sentences="test" # or valid, to choose settings: the held-out prompts and everyday sentences that are spoken and scored
distill_steps= # distil the model to sample in this many steps, such as 1
distill_flags= # further flags of tts-core distill, such as "--max-steps 2000"
parse_options "$@"
[[ -f local/everyday_$sentences.txt ]] || die "--sentences must be test or valid, not $sentences"

if stage 1 "Prepare"; then
  ./prepare.sh --dl-dir "$dl_dir" --data-dir "$data_dir"
fi

if stage 2 "Train" gpu; then
  launch train.py --exp-dir "$exp_dir" --manifest-dir "$data_dir/aligned" \
    --world-size "$world_size" --device "$device" ${rest[@]+"${rest[@]}"}
fi

if stage 3 "Average and export" ${distill_steps:+gpu}; then
  export_voice
  distill_voice "$data_dir/aligned"
fi

if stage 4 "Speak the held-out prompts and the everyday sentences" gpu; then
  speak=(launch infer_dist.py --model "$exp_dir/export" --world-size "$world_size" --device "$device")
  "${speak[@]}" --input "$data_dir/cuts/cuts_$sentences.jsonl.gz" --output-dir "$exp_dir/infer/$sentences"
  "${speak[@]}" --input "local/everyday_$sentences.txt" --output-dir "$exp_dir/infer/everyday_$sentences"
fi

if stage 5 "Score" gpu; then
  for name in "$sentences" "everyday_$sentences"; do
    tts-core score "$exp_dir/infer/$name" --asr "$asr" --language en --device "$device"
  done
  [[ $sentences == valid ]] || show_next_steps "Would you like a cup of tea?"
fi
