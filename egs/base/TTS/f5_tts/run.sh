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
epoch= # export epoch-E.pt, and not the newest checkpoint
iter=  # or checkpoint-N.pt
avg=   # average over this many epochs or checkpoints, up to that one
world_size=1
device=auto
asr=openai/whisper-base
# The voices that exp/base keeps, as NAME=SPEAKER. The first is the default.
voices="heart=af_heart sarah=af_sarah emma=bf_emma michael=am_michael fenrir=am_fenrir george=bm_george"
parse_options "$@"
remember_run_options voices

if stage 1 "Prepare"; then
  prepare_data dl_dir
fi

if stage 2 "Train" gpu; then
  launch train.py --exp-dir "$exp_dir" --manifest-dir "$data_dir/aligned" \
    --world-size "$world_size" --device "$device" ${rest[@]+"${rest[@]}"}
fi

if stage 3 "Export all the voices, and pack a few as the base"; then
  export_run
  read -ra voices <<<"$voices"
  tts-core pack-base --model "$exp_dir/export" --voices "${voices[@]}" --output-dir "$exp_dir/base"
  [[ ! -d $data_dir/cleaner ]] || cp -R "$data_dir/cleaner" "$exp_dir/base/" # without one, voices use the one that ships
fi

if stage 4 "Speak the test set" gpu; then
  launch infer_dist.py --model "$exp_dir/export" --input "$data_dir/cuts/cuts_test.jsonl.gz" \
    --output-dir "$exp_dir/infer/test" --world-size "$world_size" --device "$device"
fi

if stage 5 "Score" gpu; then
  tts-core score "$exp_dir/infer/test" --asr "$asr" --device "$device"
  show_next_steps "Would you like a cup of tea?"
fi
