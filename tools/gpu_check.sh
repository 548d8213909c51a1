#!/usr/bin/env bash
# Test and measure the CUDA paths on this machine, in resumable parts: see docs/performance.md, or --help.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

PATH=$PATH:$root/.venv/bin # the checkout's environment, unless one is active
program=$(command -v tts-core) || {
  echo "error: tts-core is not installed: activate its environment, or run $root/tools/install.sh --dev" >&2
  exit 1
}
PATH=$(dirname "$(readlink -f "$program")"):$PATH # for the python that it was installed with
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
exec python -P -m tools.gpu_check "$@"
