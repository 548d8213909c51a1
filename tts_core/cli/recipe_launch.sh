# shellcheck shell=bash
# Starting the ranks, stopping on a signal, and coming back after preemption. See docs/slurm.md.

_INTERRUPTED=75 # as in train/loop.py: the same command goes on from where this one stopped
_stop_status=   # set by a signal
_launched=      # the process that `launch` waits for
_resumable=     # whether what is running keeps its work when it is killed
_stage_began_s=0

_in_batch_job() {
  [[ ${SLURM_JOB_ID:-} && ${ENVIRONMENT:-} == BATCH ]]
}

# launch SCRIPT ARGS...: python, or in a Slurm allocation one python a task. Returns only if the script has finished.
launch() {
  local command=(python "$@") status=0
  # Not within a step, such as the shell of `srun --pty`, which holds the resources that srun would wait for.
  if _in_batch_job || [[ ${SLURM_JOB_ID:-} && -z ${SLURM_STEP_NUM_TASKS:-} ]]; then
    # When one rank exits, the others get time to close their files and say why, and are then killed.
    command=(srun --export=ALL --kill-on-bad-exit=0 --wait=30
      ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} "${command[@]}")
  fi
  _stop_if_signalled
  local _resumable=yes
  # In the background, since bash runs no trap until a foreground command ends, but still hearing Ctrl-C.
  (trap - INT && exec "${command[@]}") <&0 &
  _launched=$!
  until wait "$_launched"; do
    status=$?
    kill -0 "$_launched" 2>/dev/null || break # else a signal has only cut the wait short
  done
  _launched=
  _stop_if_signalled
  ((status == 0)) || exit "$status"
}

# USR1 is the one stop signal that srun hands on as it is.
_note_signal() {
  _stop_status=$1
  [[ -z $_launched ]] || kill -USR1 "$_launched" 2>/dev/null || true
}

_stop_if_signalled() {
  [[ -z $_stop_status ]] || exit "$_stop_status"
}

trap '_note_signal $_INTERRUPTED' USR1
trap '_note_signal $_INTERRUPTED; [[ $_launched ]] || _stop_if_signalled' TERM
trap '_note_signal 130; [[ $_launched ]] || _stop_if_signalled' INT
