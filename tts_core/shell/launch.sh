# shellcheck shell=bash
# Launching the ranks, stopping on a signal, and requeueing after preemption.

_INTERRUPTED=75  # the exit status of train/loop.py when rerunning the same command will resume it
_stop_status=    # set by a signal
_launched=       # the pid that `launch` waits for
_resumable=      # set if the current work can resume after being killed
_stage_began_s=0 # the value of $SECONDS when the stage began

# launch SCRIPT ARGS...: runs python, or in a Slurm allocation one python per task. Returns only if the script finished.
launch() {
  local command=(python "$@") status=0
  if _in_batch_job || _in_salloc; then
    # A job that was submitted from another inherits that one's memory and CPU binding, which srun would refuse.
    # Without them, the ranks get all that this job has.
    unset SLURM_MEM_PER_{CPU,GPU,NODE}
    [[ -z ${SLURM_CPU_BIND_LIST:-} ]] || unset SLURM_CPU_BIND{,_LIST,_TYPE,_VERBOSE}
    # When one rank exits, the others get time to close their files and say why, and are then killed.
    command=(srun --export=ALL --kill-on-bad-exit=0 --wait=30
      ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} "${command[@]}")
  fi
  _stop_if_signalled
  # Run in the background, since bash runs no trap until a foreground command ends. Resetting INT keeps Ctrl-C working.
  (trap - INT && exec "${command[@]}") <&0 &
  _launched=$! _resumable=yes
  until wait "$_launched"; do
    status=$?
    kill -0 "$_launched" 2>/dev/null || break # if it is still alive, a signal only interrupted the wait
  done
  _launched=
  _stop_if_signalled
  ((status == 0)) || exit "$status"
  _resumable=
}

# _enter_stage [gpu] [array]
_enter_stage() {
  _stop_if_signalled
  _stage_began_s=$SECONDS _resumable=
  [[ $* != *array* ]] || _resumable=yes
}

_note_signal() {
  _stop_status=$1
  # USR1 is the only stop signal that srun forwards unchanged.
  [[ -z $_launched ]] || kill -USR1 "$_launched" 2>/dev/null || true
}

_stop_if_signalled() {
  [[ -z $_stop_status ]] || exit "$_stop_status"
}

_in_batch_job() {
  [[ ${SLURM_JOB_ID:-} && ${ENVIRONMENT:-} == BATCH ]]
}

# Succeeds in salloc's shell, but not in a job step such as `srun --pty`, which holds the resources that a nested srun
# would wait for.
_in_salloc() {
  local interactive=4294967290 # the step in which some clusters run salloc's shell. It holds no resources
  [[ ${SLURM_JOB_ID:-} && ${SLURM_STEP_ID:-$interactive} == "$interactive" ]]
}

# _was_interrupted JOB STATUS: succeeds if Slurm or a signal stopped the job, as opposed to a failure or scancel.
_was_interrupted() {
  local job preempted_at
  job=$(SLURM_TIME_FORMAT=%s scontrol --oneliner show job "$1") || return
  if [[ $job == *" JobState=RUNNING "* ]]; then
    (($2 == _INTERRUPTED || $2 == 128 + $(kill -l USR1) || $2 == 128 + $(kill -l TERM)))
  elif [[ $job == *" Reason=TimeLimit "* ]]; then
    # Do not requeue a stage that cannot resume and had most of the job's time: it would time out again and again.
    [[ $_resumable ]] || ((2 * _stage_began_s > SECONDS))
  else
    # Slurm shows a preempted job and a cancelled one alike as COMPLETING: only the times tell them apart.
    [[ $job =~ \ PreemptTime=([0-9]+) ]] && preempted_at=${BASH_REMATCH[1]} &&
      [[ $job =~ \ EndTime=([0-9]+) ]] && ((BASH_REMATCH[1] - preempted_at <= 1))
  fi
}

_requeue_if_interrupted() {
  local status=$? job
  trap '' TERM USR1 # requeueing itself sends these signals
  ((status != 0)) && _in_batch_job || return 0
  job=$SLURM_JOB_ID
  # For one task of an array, SLURM_JOB_ID is the id of the whole array, so name the task explicitly.
  [[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
  if _was_interrupted "$job" "$status"; then
    log "Interrupted: requeueing job $job"
    scontrol requeue "$job" || log "Slurm will not requeue job $job: submit it again, and it goes on from here"
  fi
}

# USR1 warns of the time limit, so outside `launch` the stage may finish first.
trap '_note_signal $_INTERRUPTED' USR1
trap '_note_signal $_INTERRUPTED; [[ $_launched ]] || _stop_if_signalled' TERM
trap '_note_signal 130; [[ $_launched ]] || _stop_if_signalled' INT
trap _requeue_if_interrupted EXIT
