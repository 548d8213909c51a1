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
# shellcheck disable=SC2034 # prepare_data reads it by its name
metadata=     # for stage 1, unless ./prepare.sh has been told. For its other options, run it yourself
from_scratch= # for stage 1: True trains a new model instead of adapting the base
data_dir=../data
exp_dir=exp
epoch= # export epoch-E.pt, and not the newest checkpoint
iter=  # or checkpoint-N.pt
avg=   # average over this many epochs or checkpoints, up to that one
world_size=1
device=auto
asr=openai/whisper-small
language=      # a code such as en, or none, for stages 1, 4 and 5. By default prepare.sh's
sentences=     # a text file of sentences to speak and score, one a line. By default the language's in local/, or none
distill_steps= # distil the model to sample in this many steps, such as 1
distill_flags= # further flags of tts-core distill, such as "--max-steps 2000"
parse_options "$@"
remember_run_options distill_steps distill_flags
[[ -z $sentences || $sentences == none || -f $sentences ]] || die "--sentences $sentences is not a file"

# Sets the recogniser's language, the sentences, and the recordings that the speech is compared with.
find_test_sets() {
  [[ -z ${recordings:-} ]] || return 0
  [[ $language || ! -f $data_dir/lang/language.txt ]] || language=$(<"$data_dir/lang/language.txt")
  [[ $language != [Nn]one ]] || language=
  [[ -z $language ]] || language=$(tts-core asr-language "$language")
  [[ $sentences || ! -f local/sentences_$language.txt ]] || sentences=local/sentences_$language.txt
  [[ $sentences != none ]] || sentences=
  if has_cuts test; then recordings="test"; else recordings=train; fi
}

if stage 1 "Prepare"; then
  prepare_data metadata language from_scratch device
fi

if stage 2 "Train" gpu; then
  launch train.py --exp-dir "$exp_dir" --manifest-dir "$data_dir/aligned" \
    --world-size "$world_size" --device "$device" ${rest[@]+"${rest[@]}"}
fi

if stage 3 "Average and export" ${distill_steps:+gpu}; then
  export_run
  distill_voice "$data_dir/aligned"
fi

if stage 4 "Speak the test set and the sentences" gpu; then
  find_test_sets
  speak=(launch infer_dist.py --model "$exp_dir/export" --world-size "$world_size" --device "$device")
  [[ $recordings != test ]] || "${speak[@]}" --input "$data_dir/cuts/cuts_test.jsonl.gz" --output-dir "$exp_dir/infer/test"
  [[ -z $sentences ]] || "${speak[@]}" --input "$sentences" --output-dir "$exp_dir/infer/sentences"
fi

if stage 5 "Score" gpu; then
  find_test_sets
  score=(tts-core score --asr "$asr" ${language:+--language "$language"} --device "$device")
  score+=(--recordings "$data_dir/cuts/cuts_$recordings.jsonl.gz")
  [[ $recordings != test ]] || "${score[@]}" "$exp_dir/infer/test"
  if [[ $sentences ]]; then
    "${score[@]}" "$exp_dir/infer/sentences"
  else
    echo "To score sentences without recordings, put a dozen in a file, one a line: ./run.sh --stage 4 --sentences FILE"
  fi
  show_next_steps "your text" ${sentences:+sentences}
fi
