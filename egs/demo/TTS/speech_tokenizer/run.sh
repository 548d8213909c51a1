#!/usr/bin/env bash
# Train, export, resynthesise and score. Arguments after -- go to train.py.
set -euo pipefail
command -v tts-core >/dev/null || PATH=$(dirname "$0")/../../../../.venv/bin:$PATH
library=$(tts-core recipe-library) || { echo "error: activate an environment with tts-core, or run tools/install.sh" >&2 && exit 1; }
# shellcheck source=tts_core/cli/recipe.sh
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
parse_options "$@"

if stage 1 "Prepare"; then
  ./prepare.sh --dl-dir "$dl_dir" --data-dir "$data_dir"
fi

if stage 2 "Train"; then
  python train.py --exp-dir "$exp_dir" --manifest-dir "$data_dir/teacher" \
    --world-size "$world_size" --device "$device" ${rest[@]+"${rest[@]}"}
fi

if stage 3 "Average and export"; then
  tts-core export --exp-dir "$exp_dir"
fi

if stage 4 "Resynthesise the test set"; then
  python infer_dist.py --model "$exp_dir/export" --input "$data_dir/cuts/cuts_test.jsonl.gz" \
    --output-dir "$exp_dir/infer/test" --world-size "$world_size" --device "$device"
fi

if stage 5 "Score"; then
  tts-core score "$exp_dir/infer/test" --asr "$asr" --language en --spell-digits True --device "$device"
  tts-core score-codes --model "$exp_dir/export" --manifest-dir "$data_dir/teacher" \
    --output "$exp_dir/infer/test/codes.json" --device "$device"
fi
