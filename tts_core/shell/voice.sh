# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # data_dir, language and the like are options of the recipe
# The steps of the recipes that make one voice, by adapting the base or from scratch.

# choose_starting_point ARGS...: decides between the base, $pretrained_model_path and $from_scratch, and points
# $pretrained_model_path at the result. Any stage may be the first, so each calls it, and only the first call works.
choose_starting_point() {
  [[ -z ${_has_chosen:-} ]] || return 0
  tts-core starting-point --data-dir "$data_dir" --mel "$mel" --device "${device:-auto}" \
    ${from_scratch:+--from-scratch "$from_scratch"} \
    ${pretrained_model_path:+--pretrained-model-path "$pretrained_model_path"} "$@"
  _has_chosen=yes pretrained_model_path=
  if grep -qE '"kind": "(base|bundle)"' "$data_dir/start.json"; then
    pretrained_model_path=$data_dir/pretrained
  fi
}

# As split_corpus, and then clean_voice.
split_voice() {
  _split_corpus "$@"
  clean_voice
}

# Takes noise and echo out of the cuts of cuts/ that need it, into cleaned/. $clean may be auto, True or False.
# corpus.html is left to align_voice, if that follows in stage 4.
clean_voice() {
  local base=$data_dir/pretrained every_clip=False
  [[ ${clean:-} =~ ^(|auto|[Tt]rue|[Ff]alse)$ ]] || die "--clean must be auto, True or False, not $clean"
  [[ ${clean:-} != [Tt]rue ]] || every_clip=True
  [[ -d $base/cleaner ]] || base= # the data's own copy gives the same cuts after an upgrade, so that runs resume
  if [[ ${clean:-} == [Ff]alse ]]; then
    rm -f "$data_dir"/cleaned/cuts_{train,valid,test}.jsonl.gz
  elif [[ -z ${clean:-} && -d $data_dir/fbank && ! -d $data_dir/cleaned ]]; then
    echo "$data_dir was prepared without cleaning, and stays so, for its runs to resume. --clean auto changes that."
  else
    tts-core once --needs "$data_dir"/cuts/cuts_*.jsonl.gz ${base:+"$base/cleaner" "$base/vocoder"} \
      --makes "$data_dir"/cleaned/cuts_{train,valid,test}.jsonl.gz -- \
      tts-core clean --manifest-dir "$data_dir/cuts" --output-dir "$data_dir/cleaned" --every-clip "$every_clip" \
      ${base:+--base "$base"} ${num_jobs:+--num-jobs "$num_jobs"}
  fi
  ((stop_stage >= 4)) || describe_corpus
}

# As compute_features, but of cleaned/ if clean_voice has made that.
compute_voice_features() {
  local source=cuts
  [[ ! -f $data_dir/cleaned/cuts_train.jsonl.gz ]] || source=cleaned
  _compute_features "$source" "$@"
}

# align_voice STEPS: as align_corpus. Without STEPS, a pretrained aligner gets as many as suit the corpus.
align_voice() {
  local steps=1000
  [[ -z $pretrained_model_path ]] || steps=None
  align_corpus --max-steps "${1:-$steps}" --pretrained-model-path "$pretrained_model_path"
}

# train_voice_vocoder STEPS: as train_corpus_vocoder, but from the pretrained model's vocoder if it has one.
train_voice_vocoder() {
  if [[ $pretrained_model_path && -d $pretrained_model_path/vocoder ]]; then
    grep -q '"guided-fit"' "$pretrained_model_path/vocoder/config.json" || set -- "${1:-0}" # a large one is only copied
    tts-core once --needs "$data_dir"/fbank/cuts_*.jsonl.gz "$pretrained_model_path/vocoder" --makes "$data_dir/vocoder" -- \
      tts-core train-vocoder --manifest-dir "$data_dir/fbank" --output-dir "$data_dir/vocoder" \
      --pretrained-model-path "$pretrained_model_path" --max-steps "${1:-None}"
  else
    train_corpus_vocoder "${1:-2400}"
  fi
}

# has_cuts SPLIT: succeeds unless that manifest of cuts/ is empty, as a small corpus's test set is.
has_cuts() {
  [[ $(gzip -dc "$data_dir/cuts/cuts_$1.jsonl.gz" | head -n 1) ]]
}
