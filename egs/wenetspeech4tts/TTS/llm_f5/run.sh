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
# shellcheck disable=SC2034 # prepare_data reads it by its name
parts=Basic          # Basic (7,226 hours), or the smaller Standard or Premium (945 hours)
train=both           # or flow, or lm
llm=Qwen/Qwen2.5-0.5B-Instruct
lm_flags=            # for train_lm.py, such as "--num-epochs 1"
world_size=1         # the published settings are for 8 GPUs
device=auto
vocoder=             # overrides the bundle's vocoder: mel-fit, a folder or a hub name
infer_flags=         # for infer_dist.py, such as "--num-steps 32"
seed_tts_list=       # such as seedtts_testset/zh/meta.lst
librispeech_pc_list= # F5-TTS's librispeech_pc_test_clean_cross_sentence.lst
librispeech_dir=     # its audio: LibriSpeech/test-clean
asr=openai/whisper-large-v3
speaker_model=       # an x-vector model, for speaker similarity
parse_options "$@"

check_test_lists
[[ $train =~ ^(both|flow|lm)$ ]] || die "--train must be both, flow or lm"

if stage 1 "Prepare"; then
  prepare_data dl_dir parts
fi

if stage 2 "Train the flow model and the speech LM" gpu; then
  common=(--manifest-dir "$data_dir/tokens" --world-size "$world_size" --device "$device")
  read -ra lm_words <<<"$lm_flags"
  if [[ $train != lm ]]; then
    launch train.py --exp-dir "$exp_dir/flow" "${common[@]}" ${rest[@]+"${rest[@]}"}
  fi
  if [[ $train != flow ]]; then
    launch train_lm.py --exp-dir "$exp_dir/lm" "${common[@]}" --llm-model-name-or-path "$llm" \
      ${lm_words[@]+"${lm_words[@]}"}
  fi
fi

if stage 3 "Average, export and join the two"; then
  export_llm_f5
fi

if stage 4 "Speak the test sets" gpu; then
  read -ra infer_words <<<"$infer_flags"
  speak_test_sets ${vocoder:+--vocoder "$vocoder"} --world-size "$world_size" --device "$device" \
    ${infer_words[@]+"${infer_words[@]}"}
fi

if stage 5 "Score" gpu; then
  score_test_sets zh --asr "$asr" ${speaker_model:+--speaker-model "$speaker_model"} --device "$device"
  show_next_steps "今天的天气很好，我们去公园走走吧。"
fi
