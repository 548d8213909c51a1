#!/usr/bin/env bash
# Submit a recipe's stages as a chain of Slurm jobs: tts-core slurm, from the active environment or else the checkout's.
set -euo pipefail
PATH=$PATH:$(dirname "$0")/../.venv/bin
command -v tts-core >/dev/null || { echo "error: activate an environment with tts-core, or run tools/install.sh" >&2 && exit 1; }
exec tts-core slurm "$@"
