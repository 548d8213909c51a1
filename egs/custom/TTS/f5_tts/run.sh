#!/usr/bin/env bash
# Train, export, synthesize and score. Arguments after -- go to train.py.
set -euo pipefail
command -v tts-core >/dev/null || PATH=$(dirname "$0")/../../../../.venv/bin:$PATH
library=$(tts-core recipe-library) || { echo "error: activate an environment with tts-core, or run tools/install.sh" >&2 && exit 1; }
# shellcheck source=tts_core/cli/recipe.sh
source "$library"

# Options
stage=1
stop_stage=5
metadata=  # for stage 1. For its other options, run ./prepare.sh yourself
dl_dir=../download
data_dir=../data
exp_dir=exp
world_size=1
device=auto
asr=openai/whisper-small
language=  # of the speech, such as en. By default, the recogniser guesses
parse_options "$@"

if stage 1 "Prepare"; then
  ./prepare.sh --metadata "$metadata" --dl-dir "$dl_dir" --data-dir "$data_dir"
fi

if stage 2 "Train"; then
  python train.py --exp-dir "$exp_dir" --manifest-dir "$data_dir/aligned" \
    --world-size "$world_size" --device "$device" ${rest[@]+"${rest[@]}"}
fi

if stage 3 "Average and export"; then
  tts-core export --exp-dir "$exp_dir"
fi

if stage 4 "Speak the test set"; then
  python infer_dist.py --model "$exp_dir/export" --input "$data_dir/cuts/cuts_test.jsonl.gz" \
    --output-dir "$exp_dir/infer/test" --world-size "$world_size" --device "$device"
fi

if stage 5 "Score"; then
  tts-core score "$exp_dir/infer/test" --asr "$asr" ${language:+--language "$language"} --device "$device"
  show_next_steps "your text"
fi
