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
# shellcheck disable=SC2034 # prepare_data reads it by its name
parts=Basic          # Basic (7,226 hours), or the smaller Standard or Premium (945 hours)
conditioning=padded  # or aligned
world_size=1         # the published settings are for 8 GPUs
device=auto
vocoder=             # overrides the bundle's vocoder: mel-fit, a folder or a hub name
num_steps=           # overrides the bundle's number of ODE steps
seed_tts_list=       # such as seedtts_testset/zh/meta.lst
librispeech_pc_list= # F5-TTS's librispeech_pc_test_clean_cross_sentence.lst
librispeech_dir=     # its audio: LibriSpeech/test-clean
asr=openai/whisper-large-v3
speaker_model=       # an x-vector model, for speaker similarity
distill_steps=       # distil the model to sample in this many steps, such as 1
distill_flags=       # further flags of tts-core distill, such as "--max-steps 2000"
parse_options "$@"
remember_run_options conditioning distill_steps distill_flags

check_test_lists
case $conditioning in
  padded) manifest_dir=$data_dir/fbank ;;
  aligned) manifest_dir=$data_dir/aligned ;;
  *) die "--conditioning must be padded or aligned" ;;
esac

if stage 1 "Prepare"; then
  prepare_data dl_dir parts conditioning
fi

if stage 2 "Train" gpu; then
  launch train.py --exp-dir "$exp_dir" --manifest-dir "$manifest_dir" --conditioning "$conditioning" \
    --world-size "$world_size" --device "$device" ${rest[@]+"${rest[@]}"}
fi

if stage 3 "Average and export" ${distill_steps:+gpu}; then
  export_run --avg 14
  distill_voice "$manifest_dir"
fi

if stage 4 "Speak the test sets" gpu; then
  speak_test_sets ${num_steps:+--num-steps "$num_steps"} ${vocoder:+--vocoder "$vocoder"} \
    --world-size "$world_size" --device "$device"
fi

if stage 5 "Score" gpu; then
  score_test_sets zh --asr "$asr" ${speaker_model:+--speaker-model "$speaker_model"} --device "$device"
  show_next_steps "今天的天气很好，我们去公园走走吧。"
fi
