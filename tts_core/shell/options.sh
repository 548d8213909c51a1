# shellcheck shell=bash
# shellcheck disable=SC2154 # data_dir, exp_dir and the like are options of the recipe
# Options that are recorded with the data or with the run, so that a later call does not undo an earlier one.

# remember_options NAME...: those of these options that are given are kept in $data_dir/options.txt, and those that are
# not get the value that they were given last, by any recipe of that folder. Call it in prepare.sh, after parse_options.
# NAME:OTHER is forgotten when the option OTHER, which must come before it, changes.
remember_options() {
  local assumed=
  # A voice's data without a record names only its language, and its runs need the held-out sets that they had.
  if _has_unrecorded_data && [[ ! -f $data_dir/start.json ]]; then
    assumed=max_held_out=None
    if [[ -f $data_dir/lang/tokens.txt ]]; then
      assumed+=$'\n'language=$(cat "$data_dir/lang/language.txt" 2>/dev/null || echo none)
    fi
  fi
  _remember "$data_dir/options.txt" "$assumed" "$@"
  [[ ${TTS_CORE_STAGE_LIST:-} || -f $data_dir/options.txt ]] || { mkdir -p "$data_dir" && touch "$data_dir/options.txt"; }
}

# remember_run_options NAME...: the same in run.sh, with $exp_dir/options.txt.
remember_run_options() {
  _remember "$exp_dir/options.txt" '' "$@"
}

forget_run_option() {
  local kept
  kept=$(grep -v "^$1=" "$exp_dir/options.txt") || true
  _write_options "$exp_dir/options.txt" "$kept"
}

# prepare_data NAME...: stage 1 of run.sh. Runs ./prepare.sh with its recorded options, and those of these that are given.
prepare_data() {
  local name options=() chooses=
  for name; do
    [[ $_given == *" $name "* ]] || continue
    options+=("--${name//_/-}" "${!name}")
    [[ $name == dl_dir || $name == device || $name == conditioning ]] || chooses=yes
  done
  if [[ -z $chooses ]] && _has_unrecorded_data; then
    echo "$data_dir was prepared with options that are not recorded, so it stays as it is. ./prepare.sh updates it."
  else
    ./prepare.sh --data-dir "$data_dir" ${options[@]+"${options[@]}"}
  fi
}

_has_unrecorded_data() {
  [[ ! -f $data_dir/options.txt && -f $data_dir/cuts/cuts_train.jsonl.gz ]]
}

# _remember FILE ASSUMED NAME...: ASSUMED stands for the lines of a FILE that does not exist.
_remember() {
  local file=$1 before=$2 stored='' after='' recalled='' name other line
  [[ ! -f $file ]] || before=$(<"$file") stored=$(<"$file")
  shift 2
  after=$stored
  for name; do
    other=${name#*:} name=${name%:*}
    after=$(grep -v "^$name=" <<<"$after") || true
    if [[ $_given != *" $name "* ]]; then
      [[ $other == "$name" ]] || grep -qxF -- "$other=${!other}" <<<"$before" || continue
      line=$(grep "^$name=" <<<"$before") || continue
      printf -v "$name" %s "${line#*=}"
      [[ -z ${!name} ]] || recalled+=" --${name//_/-} ${!name}"
    fi
    printf -v "$name" %s "$(_portable "${!name}")"
    after+=${after:+$'\n'}$name=${!name}
  done
  [[ -z ${TTS_CORE_STAGE_LIST:-} ]] || return 0
  [[ -z $recalled ]] || echo "As recorded in $file:$recalled"
  [[ $after == "$stored" ]] || _write_options "$file" "$after"
}

_write_options() {
  mkdir -p "${1%/*}" && printf '%s\n' "$2" >"$1.$$" && mv "$1.$$" "$1"
}

# Prints the value, with a path in the project made relative, so that the project can move.
_portable() {
  local project
  project=$(cd -P .. && pwd)
  if [[ $1 == "$project" || $1 == "$project"/* ]]; then printf %s "..${1#"$project"}"; else printf %s "$1"; fi
}
