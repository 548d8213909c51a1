# shellcheck shell=bash
# shellcheck disable=SC2154 # exp_dir and the like are options of the recipe
# Stage 3 of run.sh: making $exp_dir/export.

# export_run [FLAGS...]: exports $exp_dir. FLAGS are the recipe's choice of weights, for a run whose user has made none.
export_run() {
  if [[ ${epoch:-}${iter:-}${avg:-} || -f $exp_dir/chosen.json ]] ||
    grep -qsE '"(weights|avg)": [^n]' "$exp_dir/export.json"; then
    set --
  fi
  tts-core export --exp-dir "$exp_dir" ${epoch:+--epoch "$epoch"} ${iter:+--iter "$iter"} ${avg:+--avg "$avg"} "$@"
}

export_voice() {
  tts-core export --exp-dir "$exp_dir" "$@"
}

# Exports the flow model and the speech LM of an llm_f5 recipe, and joins them into $exp_dir/export.
# shellcheck disable=SC2119
export_llm_f5() {
  exp_dir=$exp_dir/flow export_run
  tts-core export --exp-dir "$exp_dir/lm"
  tts-core export --llm "$exp_dir/lm/export" --flow "$exp_dir/flow/export" --output-dir "$exp_dir/export"
}

# distill_voice MANIFEST_DIR: with --distill-steps, replaces the bundle in $exp_dir/export by one that samples in that
# many steps, and keeps the original in $exp_dir/teacher. Only --distill-steps "" undoes that.
distill_voice() {
  local teacher=$exp_dir/teacher sum flags
  local export_teacher=(tts-core export --exp-dir "$exp_dir" --student False)
  if [[ $distill_steps ]]; then
    read -ra flags <<<"$distill_flags"
    "${export_teacher[@]}" --output-dir "$teacher"
    sum=$(cat "$teacher"/{config.json,model.safetensors} | cksum) # another teacher gets a run of its own
    launch -m tts_core distill --teacher "$teacher" --num-steps "$distill_steps" --manifest-dir "$1" \
      --exp-dir "$exp_dir/distill/$distill_steps-${sum%% *}" --output-dir "$exp_dir/export" \
      --world-size "$world_size" --device "$device" ${flags[@]+"${flags[@]}"}
  elif grep -qsx distill_steps= "$exp_dir/options.txt"; then
    "${export_teacher[@]}"
    # Exporting over the teacher first sets it aside, if it is not this run's own.
    [[ ! -d $teacher ]] || { "${export_teacher[@]}" --output-dir "$teacher" && rm -r "$teacher"; }
    forget_run_option distill_steps
  fi
}
