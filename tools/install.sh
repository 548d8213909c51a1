#!/usr/bin/env bash
# Make .venv/ in the checkout, with all that the recipes need. With --dev, also all that the tests need.
# Quick when there is nothing to do. PYTHON names the interpreter to start from.
# TORCH_INDEX_URL names the index of another build of torch, such as https://download.pytorch.org/whl/cu126.
set -euo pipefail
cd "$(dirname "$0")/.."

# once NAME COMMAND...: run the command unless it has succeeded for these requirements.
once() {
  local stamp=.venv/installed-$1 wanted
  shift
  wanted=$(cat pyproject.toml requirements.txt tools/install.sh tools/benchmarks/peers.txt tests/runtimes.txt | cksum)
  if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
    echo "Installing into $PWD/.venv. It takes minutes, and pip is silent while it unpacks."
    "$@"
    echo "$wanted" >"$stamp"
  fi
}

if [[ ! -x .venv/bin/pip ]]; then
  python=${PYTHON:-python3}
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11) and "error: set PYTHON to a Python of 3.11 or later")'
  "$python" -m venv .venv
fi

# pip takes one build of a release for any other, and torchaudio's must match torch's, so both are replaced.
# Later runs keep them, since they meet the requirements.
index_sum=$(cksum <<<"${TORCH_INDEX_URL:-}") # a mirror's address may hold a password
if [[ ${TORCH_INDEX_URL:-} && $(cat .venv/torch-index 2>/dev/null) != "$index_sum" ]]; then
  .venv/bin/pip install --force-reinstall --index-url "$TORCH_INDEX_URL" 'torch>=2.11' 'torchaudio>=2.11'
  rm -f .venv/installed-* # the index may have changed the releases of torch's own dependencies
  echo "$index_sum" >.venv/torch-index
fi

if [[ ${1:-} == --dev ]]; then
  # Compiling every module would take minutes. The tests compile those that they import.
  once dev .venv/bin/pip install --no-compile -r requirements.txt -e '.[dev]'
  once peers .venv/bin/pip install --no-deps --upgrade --target .venv/peers -r tools/benchmarks/peers.txt
  once runtimes .venv/bin/pip install --no-deps --upgrade --target .venv/runtimes -r tests/runtimes.txt
else
  once recipes .venv/bin/pip install -r requirements.txt
fi
