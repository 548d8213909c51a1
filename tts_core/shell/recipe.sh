# shellcheck shell=bash
# The library that every prepare.sh and run.sh sources. It is installed with the package, so a copied recipe still runs.

die() {
  echo "error: $*" >&2
  exit 1
}

log() {
  echo "$(date '+%Y-%m-%d %H:%M:%S') $*"
}

[[ -f prepare.sh && -f run.sh ]] || die "run this from the recipe's folder: cd $(dirname "$0")"

# Use the python that tts-core was installed with. pipx and uv put only a symlink to tts-core on the PATH.
PATH=$(dirname "$(readlink -f "$(command -v tts-core)")"):$PATH
command -v python >/dev/null || die "there is no python beside tts-core: install it into a virtual environment"

# Prints the lines of the running script that declare its options, with their comments.
_option_lines() {
  sed -n '/^# Options/,/^parse_options/p' "$0" | grep -E '^[a-z_]+='
}

# parse_options "$@": each --some-name VALUE sets the option some_name. What follows -- goes into the array `rest`.
parse_options() {
  local name value
  rest=() _given=" " _command=("./${0##*/}")
  while (($#)); do
    case $1 in
      --)
        shift
        (($# == 0)) || grep -qF '{rest[' "$0" || die "$0 takes nothing after --: see $0 --help"
        rest=("$@")
        break
        ;;
      -h | --help)
        sed -n '2,/^[^#]/s/^# //p' "$0"
        printf '\nOptions, with their defaults:\n'
        _option_lines | awk '{ split($0, parts, "="); name = parts[1]; gsub("_", "-", name); sub(/^[^=]*=/, ""); print "  --" name, $0 }'
        exit 0
        ;;
      --*=*) name=${1%%=*} value=${1#*=} ;;
      --*)
        (($# > 1)) || die "$1 needs a value"
        name=$1 value=$2
        shift
        ;;
      *) die "unexpected argument $1: see $0 --help" ;;
    esac
    shift
    local variable=${name#--}
    variable=${variable//-/_}
    [[ $variable =~ ^[a-z_]+$ && $'\n'$(_option_lines) == *$'\n'$variable=* ]] ||
      die "$0 has no option $name: see $0 --help. Flags of train.py go after --, as in ./run.sh -- $name $value"
    [[ $variable != *stage || $value =~ ^-?[0-9]+$ ]] || die "$name must be a number, not $value"
    printf -v "$variable" %s "$value"
    _given+="$variable "
    [[ $variable == *stage ]] || _command+=("$name" "$value")
  done
  # shellcheck disable=SC2154 # both are options of the recipe
  ((stage <= stop_stage)) || die "$0 has no stage to run from --stage $stage to --stop-stage $stop_stage"
  # What stage 4 speaks with is the export of stage 3.
  [[ $stage != 4 || ! $_given =~ \ (epoch|iter|avg)\  ]] || stage=3
}

# if stage 2 "Train" [gpu] [array]; then ...; fi
# gpu: the stage needs a GPU. array: its only work is one sharded extraction, which a Slurm job array can share.
stage() {
  ((stage <= $1 && $1 <= stop_stage)) || return 1
  if [[ ${TTS_CORE_STAGE_LIST:-} ]]; then
    _list_stage "$@"
  else
    _enter_stage "${@:3}"
    log "Stage $1: $2"
  fi
}

# Every run.sh numbers its stages alike: 1 prepare, 2 train, 3 export, 4 infer, 5 score.
_PREPARING_STAGE=1
_SCORING_STAGE=5

# For tts-core slurm: describe a stage instead of running it.
_list_stage() {
  local wants=${*:3} after=
  if [[ ${0##*/} == run.sh ]]; then
    (($1 != _PREPARING_STAGE)) || return 0 # run this stage, so that prepare.sh lists its own stages
    [[ $wants != *gpu* ]] || (($1 == _SCORING_STAGE)) || wants+=" ranks" # scoring runs in one process
  fi
  ((${#rest[@]} == 0)) || after=$(printf ' %q' -- "${rest[@]}")
  printf '%s\t%s\t%s\t%s\t%s\t%q\n' "$1" "$2" "$wants" "$(printf '%q ' "${_command[@]}")" "$after" "${num_jobs:-1}" \
    >>"$TTS_CORE_STAGE_LIST"
  return 1
}

# shellcheck source=tts_core/shell/launch.sh
source "${BASH_SOURCE[0]%/*}/launch.sh"
# shellcheck source=tts_core/shell/options.sh
source "${BASH_SOURCE[0]%/*}/options.sh"
# shellcheck source=tts_core/shell/debian.sh
source "${BASH_SOURCE[0]%/*}/debian.sh"
# shellcheck source=tts_core/shell/steps.sh
source "${BASH_SOURCE[0]%/*}/steps.sh"
# shellcheck source=tts_core/shell/export.sh
source "${BASH_SOURCE[0]%/*}/export.sh"
# shellcheck source=tts_core/shell/voice.sh
source "${BASH_SOURCE[0]%/*}/voice.sh"
