#!/usr/bin/env bash
# Train the flow model and the speech LM, export, synthesize and score. Arguments after -- go to train.py.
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
data_dir=../data/english
exp_dir=exp
epoch= # export the flow model's epoch-E.pt, and not the newest checkpoint
iter=  # or checkpoint-N.pt
avg=   # average over this many epochs or checkpoints, up to that one
train=both   # or flow, or lm
lm_flags=    # for train_lm.py, such as "--max-steps 500"
infer_flags= # for infer_dist.py, such as "--temperature 0.5"
world_size=1
device=auto
asr=facebook/wav2vec2-base-960h # which, unlike Whisper, had no part in making the tokens
sentences="test" # or valid, to choose settings
parse_options "$@"

[[ $train =~ ^(both|flow|lm)$ ]] || die "--train must be both, flow or lm"
[[ $sentences =~ ^(test|valid)$ ]] || die "--sentences must be test or valid, not $sentences"

if stage 1 "Prepare"; then
  prepare_data dl_dir
fi

if stage 2 "Train the flow model and the speech LM" gpu; then
  common=(--world-size "$world_size" --device "$device")
  read -ra lm_words <<<"$lm_flags"
  if [[ $train != lm ]]; then
    launch train.py --exp-dir "$exp_dir/flow" --manifest-dir "$data_dir/tokens" "${common[@]}" \
      --vocoder "$data_dir/pretrained/vocoder" ${rest[@]+"${rest[@]}"}
  fi
  if [[ $train != flow ]]; then
    launch train_lm.py --exp-dir "$exp_dir/lm" --manifest-dir "$data_dir/tokens" "${common[@]}" \
      --tokens "$data_dir/lang_lm/tokens.txt" ${lm_words[@]+"${lm_words[@]}"}
  fi
fi

if stage 3 "Average, export and join the two"; then
  export_llm_f5
fi

if stage 4 "Speak the everyday sentences, prompted by the teacher's unheard voices and by a real speaker" gpu; then
  read -ra infer_words <<<"$infer_flags"
  for name in "$sentences"_{teacher,real}; do
    launch infer_dist.py --model "$exp_dir/export" --input "$data_dir/requests/$name.jsonl" \
      --output-dir "$exp_dir/infer/$name" --world-size "$world_size" --device "$device" ${infer_words[@]+"${infer_words[@]}"}
  done
fi

if stage 5 "Score" gpu; then
  for name in "$sentences"_{teacher,real}; do
    tts-core score "$exp_dir/infer/$name" --asr "$asr" --language en --device "$device"
  done
  show_next_steps "Would you like a cup of tea?" "${sentences}_teacher"
fi
