#!/usr/bin/env bash
# Install what is missing, then run every check. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh --dev
export PATH=$PWD/.venv/bin:$PATH

ruff check .
ruff format --check .
mypy tts_core
mypy --no-error-summary tools/benchmarks/*.py
for recipe in egs/*/TTS/*/train.py; do # one at a time, since their modules have the same names
  find "$(dirname "$recipe")" -maxdepth 2 -name '*.py' -exec mypy --no-error-summary {} +
done
find .ci/run tools egs tts_core \( -name download -o -name data -o -name 'exp*' \) -prune -o \
  \( -name '*.sh' -o -name run \) -exec shellcheck --external-sources {} +
lint-imports
# One thread a worker: torch's threads spin, and slow each other tenfold when they share a core.
OMP_NUM_THREADS=1 pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
