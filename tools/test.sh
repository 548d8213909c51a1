#!/usr/bin/env bash
# Install what is missing, then run every check. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/install.sh --dev
export PATH=$PWD/.venv/bin:$PATH
unset PYTHONDONTWRITEBYTECODE # or each of the tests' processes would compile torch anew
python -m tests.heavy_imports & # compiles them once, on the core that the linters leave idle

ruff check .
ruff format --check .
mypy --explicit-package-bases tts_core egs/*/TTS/*/*.py egs/*/TTS/*/local/*.py
mypy --no-error-summary tools/benchmarks/*.py
mypy --no-error-summary --explicit-package-bases tools/gpu_check
shellcheck --external-sources .ci/run tools/*.sh tts_core/shell/*.sh egs/*/TTS/*/*.sh egs/*/TTS/*/local/*.sh
lint-imports --no-logo
wait
# One thread a worker: torch's threads spin, and slow each other tenfold when they share a core. Workers often wait
# for other processes, so there are more of them than a small machine has cores.
OMP_NUM_THREADS=1 pytest --numprocesses 3 --dist worksteal "$@"
