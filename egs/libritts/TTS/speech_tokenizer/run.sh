#!/usr/bin/env bash
# Train, export, resynthesise and score. Arguments after -- go to train.py.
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
epoch= # export epoch-E.pt, and not the newest checkpoint
iter=  # or checkpoint-N.pt
avg=   # average over this many epochs or checkpoints, up to that one
# shellcheck disable=SC2034 # prepare_data reads it by its name
parts= # empty for all, or some of: "train-clean-100 train-clean-360 train-other-500"
world_size=1
device=auto
asr=openai/whisper-large-v3
parse_options "$@"

if stage 1 "Prepare"; then
  prepare_data dl_dir parts
fi

if stage 2 "Train" gpu; then
  launch train.py --exp-dir "$exp_dir" --manifest-dir "$data_dir/teacher" \
    --world-size "$world_size" --device "$device" ${rest[@]+"${rest[@]}"}
fi

if stage 3 "Export the model with the lowest mel error"; then
  export_run --checkpoint "$exp_dir/best-valid-loss.pt"
fi

if stage 4 "Resynthesise the test set" gpu; then
  launch infer_dist.py --model "$exp_dir/export" --input "$data_dir/cuts/cuts_test.jsonl.gz" \
    --output-dir "$exp_dir/infer/test" --world-size "$world_size" --device "$device"
fi

if stage 5 "Score" gpu; then
  tts-core score "$exp_dir/infer/test" --asr "$asr" --language en --device "$device"
  tts-core score-codes --model "$exp_dir/export" --manifest-dir "$data_dir/teacher" \
    --output "$exp_dir/infer/test/codes.json" --device "$device"
fi
