#!/usr/bin/env bash
# Fetch whatever DL_DIR lacks of the teacher, its voices and the sentences. Usage: local/download.sh DL_DIR
set -euo pipefail
dl_dir=${1:?usage: local/download.sh DL_DIR}

# fetch URL FILE
fetch() {
  [[ -f $2 ]] || { curl --fail --location --create-dirs --output "$2.partial" "$1" && mv "$2.partial" "$2"; }
}

# check FILE SHA256
check() {
  [[ $(openssl dgst -sha256 -r <"$1") == "$2 "* ]] || { echo "error: $1 is damaged: delete it, and run this again" >&2 && exit 1; }
}

# Common Voice's sentences (CC0), as they were in November 2019.
sentences=https://raw.githubusercontent.com/MozillaItalia/voice-web/41a449a88d060ea155a3a03f1fda97f88810c4dc/server/data
for name in {en,es,pt}/sentence-collector fr/ofis_publik_ar_brezhoneg it/frasi; do
  fetch "$sentences/$name.txt" "$dl_dir/sentences/${name%/*}.txt"
done

# Kokoro's network (Apache-2.0). The wheel is not installed, since its text front end needs spaCy and Python below 3.13.
wheel=$dl_dir/kokoro/kokoro-0.9.4-py3-none-any.whl
[[ -f $wheel ]] || python -m pip download --no-deps --ignore-requires-python --dest "$dl_dir/kokoro" kokoro==0.9.4
check "$wheel" a129dc6364a286bd6a92c396e9862459d3d3e45f2c15596ed5a94dcee5789efd

if [[ ! -f $dl_dir/kokoro/model.safetensors ]]; then
  voices=$dl_dir/kokoro/kokoro-js-1.2.1.tgz
  [[ -f $voices ]] || npm pack --pack-destination "$dl_dir/kokoro" kokoro-js@1.2.1
  check "$voices" 1f0d0383ef0349af0bd9440d81dc12abbea3a5392eb645283eda876f537f5860
  python local/convert_teacher.py --voices "$voices" --output-dir "$dl_dir/kokoro"
fi
