#!/usr/bin/env bash
# Install what is missing, then run every check. With --quick first, run only the tests of tests/quick.txt.
# Other arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

# Many slow tests wait for other processes, so they get more workers than a small machine has cores.
options=(--numprocesses 3)
if [[ ${1:-} == --quick ]]; then
  options=(--numprocesses 2 -m "not slow" @tests/quick.txt)
  shift
fi

tools/install.sh --dev
export PATH=$PWD/.venv/bin:$PATH
unset PYTHONDONTWRITEBYTECODE # or each of the tests' processes would compile torch anew

ruff check .
ruff format --check .

slow_linters() {
  mypy --explicit-package-bases tts_core egs/*/TTS/*/*.py egs/*/TTS/*/local/*.py
  mypy --no-error-summary tools/benchmarks/*.py
  mypy --no-error-summary --explicit-package-bases tools/gpu_check
  shellcheck --external-sources .ci/run tools/*.sh tts_core/shell/*.sh egs/*/TTS/*/*.sh egs/*/TTS/*/local/*.sh
  lint-imports --no-logo
}

# They run beside pytest, and report after it.
report=$(mktemp)
trap 'rm "$report"' EXIT
slow_linters &>"$report" &
linters=$!

# The first time, compile torch and the like once, rather than in every worker at the same moment.
[[ -d tests/__pycache__ ]] || python -m tests.heavy_imports

# One thread a worker: torch's threads spin, and slow each other tenfold when they share a core.
status=0
OMP_NUM_THREADS=1 pytest --dist worksteal -ra "${options[@]}" "$@" || status=$?
wait "$linters" || status=$?
cat "$report"
if ((status)); then echo "Some checks failed."; else echo "All checks passed."; fi
exit "$status"
