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
data_dir=../data
exp_dir=exp
epoch= # export the flow model's epoch-E.pt, and not the newest checkpoint
iter=  # or checkpoint-N.pt
avg=   # average over this many epochs or checkpoints, up to that one
train=both   # or flow, or lm
lm_flags=    # for train_lm.py, such as "--max-steps 500"
infer_flags= # for infer_dist.py, such as "--temperature 0.5"
world_size=1
device=auto
asr=openai/whisper-base
parse_options "$@"

[[ $train =~ ^(both|flow|lm)$ ]] || die "--train must be both, flow or lm"

if stage 1 "Prepare"; then
  prepare_data dl_dir
fi

if stage 2 "Train the flow model and the speech LM" gpu; then
  common=(--manifest-dir "$data_dir/tokens" --world-size "$world_size" --device "$device")
  read -ra lm_words <<<"$lm_flags"
  if [[ $train != lm ]]; then
    launch train.py --exp-dir "$exp_dir/flow" "${common[@]}" ${rest[@]+"${rest[@]}"}
  fi
  if [[ $train != flow ]]; then
    launch train_lm.py --exp-dir "$exp_dir/lm" "${common[@]}" --tokens "$data_dir/lang_subwords/tokens.txt" \
      ${lm_words[@]+"${lm_words[@]}"}
  fi
fi

if stage 3 "Average, export and join the two"; then
  export_llm_f5
fi

if stage 4 "Speak the test set: with prompts, without, and from its true tokens" gpu; then
  speak=(launch infer_dist.py --model "$exp_dir/export" --world-size "$world_size" --device "$device")
  read -ra infer_words <<<"$infer_flags"
  speak+=(${infer_words[@]+"${infer_words[@]}"})
  "${speak[@]}" --input "$data_dir/cuts/cuts_test.jsonl.gz" --output-dir "$exp_dir/infer/test"
  python local/list_requests.py "$data_dir/cuts/cuts_test.jsonl.gz" --prompt-dir "$exp_dir/infer/test/prompt" \
    --output-dir "$exp_dir/requests"
  "${speak[@]}" --input "$exp_dir/requests/no_prompt.jsonl" --output-dir "$exp_dir/infer/no_prompt" --default-prompt False
  "${speak[@]}" --input "$exp_dir/requests/true_tokens.jsonl" --output-dir "$exp_dir/infer/true_tokens"
fi

if stage 5 "Score" gpu; then
  for name in test no_prompt true_tokens; do
    tts-core score "$exp_dir/infer/$name" --asr "$asr" --language en --spell-digits True --device "$device"
  done
  show_next_steps "four two seven one"
fi
