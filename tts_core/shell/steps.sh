# shellcheck shell=bash
# shellcheck disable=SC2154 # data_dir, dl_dir, exp_dir and the like are options of the recipe
# The steps that recipes share. A preparation step reads the folder of the one before it, under $data_dir, and is
# skipped while its inputs, flags and code stay the same. Further arguments go to the tts-core command.

# make_digit_corpus COUNT: synthesizes the digit corpus into $dl_dir/digits/, and imports it into corpus/.
make_digit_corpus() {
  tts-core once --makes "$dl_dir/digits/metadata.csv" -- \
    tts-core make-digits --output-dir "$dl_dir/digits" --num-utterances "$1"
  tts-core once --needs "$dl_dir"/digits/{metadata.csv,wavs} --makes "$data_dir/corpus/cuts.jsonl.gz" -- \
    tts-core import-corpus "$dl_dir/digits/metadata.csv" --output-dir "$data_dir/corpus"
}

# Imports festvox-ru from $dl_dir into corpus/.
import_festvox_ru() {
  local voice
  voice=$(festvox_ru_folder "$dl_dir")
  # ( ru_0001 "text" ) becomes ru_0001|text. The + marks a stress in a few words, and users would not type it.
  mkdir -p "$data_dir/corpus"
  sed -E 's/^\( *([^ ]+) +"(.*)" *\) *$/\1|\2/; s/\+//g' "$voice/etc/txt.done.data" >"$data_dir/corpus/metadata.csv"
  tts-core once --needs "$data_dir/corpus/metadata.csv" "$voice/wav" --makes "$data_dir/corpus/cuts.jsonl.gz" -- \
    tts-core import-corpus "$data_dir/corpus/metadata.csv" --audio-dir "$voice/wav" --output-dir "$data_dir/corpus"
}

# Splits corpus/ into the train, valid and test manifests in cuts/.
split_corpus() {
  _split_corpus "$@"
  describe_corpus
}

_split_corpus() {
  tts-core once --needs "$data_dir/corpus/cuts.jsonl.gz" --makes "$data_dir"/cuts/cuts_{train,valid,test}.jsonl.gz -- \
    tts-core split "$data_dir/corpus/cuts.jsonl.gz" --output-dir "$data_dir/cuts" "$@"
}

# Writes corpus.html and the verdict, from what the steps so far have found. The steps that find something call this themselves.
describe_corpus() {
  [[ -f $data_dir/cuts/cuts_test.jsonl.gz ]] || return 0 # a recipe may keep its manifests elsewhere
  tts-core once --needs "$data_dir"/{cuts,cleaned/cuts_train.jsonl.gz,corpus/rejected.tsv,aligned/suspects.tsv,start.json} \
    --makes "$data_dir"/{corpus.html,verdict.json} -- \
    tts-core corpus-page --data-dir "$data_dir" ${train_anyway:+--train-anyway "$train_anyway"}
  echo "To see the corpus, and hear its clips, open $(cd "$data_dir" && pwd)/corpus.html"
}

# Computes the mel spectrograms of cuts/ into fbank/.
compute_features() {
  _compute_features cuts "$@"
}

_compute_features() {
  tts-core once --needs "$data_dir/$1"/cuts_*.jsonl.gz "${pretrained_model_path:-/dev/null}" \
    --makes "$data_dir"/fbank/cuts_{train,valid,test}.jsonl.gz -- \
    tts-core features --manifest-dir "$data_dir/$1" --output-dir "$data_dir/fbank" "${@:2}"
}

# Builds the token vocabulary of cuts/ in lang/.
make_vocabulary() {
  _resumable=yes
  set -- ${num_jobs:+--num-jobs "$num_jobs"} "$@"
  tts-core once --needs "$data_dir/cuts" "${pretrained_model_path:-/dev/null}" --makes "$data_dir/lang/tokens.txt" -- \
    tts-core vocabulary "$data_dir"/cuts/cuts_{train,valid,test}.jsonl.gz --output-dir "$data_dir/lang" "$@"
}

# Trains the aligner on fbank/ and lang/, and writes cuts with token durations to aligned/.
align_corpus() {
  tts-core once --needs "$data_dir"/fbank/cuts_*.jsonl.gz "$data_dir/lang" "${pretrained_model_path:-/dev/null}" \
    --makes "$data_dir"/aligned/{cuts_{train,valid,test}.jsonl.gz,aligner,suspects.tsv} -- \
    tts-core align --manifest-dir "$data_dir/fbank" --tokens "$data_dir/lang/tokens.txt" \
    --output-dir "$data_dir/aligned" ${keep_misfits:+--keep-misfits "$keep_misfits"} "$@"
  describe_corpus
}

# train_corpus_vocoder STEPS: trains the small vocoder on fbank/, into vocoder/. With 0 steps, there is none.
train_corpus_vocoder() {
  if [[ $1 == 0 ]]; then
    [[ ! -f $data_dir/.vocoder.done ]] || rm -rf "$data_dir"/{vocoder,.vocoder.done} # which an earlier call trained
    return 0
  fi
  tts-core once --needs "$data_dir"/fbank/cuts_*.jsonl.gz --makes "$data_dir/vocoder" -- \
    tts-core train-vocoder --manifest-dir "$data_dir/fbank" --output-dir "$data_dir/vocoder" --max-steps "$@"
}

# show_next_steps TEXT [SET]: prints the path of the listening report of SET, by default test, if there is one, and a
# command that synthesizes TEXT.
show_next_steps() {
  local exp report
  exp=$(cd "$exp_dir" && pwd)
  report=$exp/infer/${2:-test}/report.html
  echo
  [[ ! -f $report ]] || printf 'To listen, open:\n  %s\n' "$report"
  echo "To speak your own text:"
  printf '  %q synthesize --model %q --text "%s" --output out.wav\n' "$(command -v tts-core)" "$exp/export" "$1"
}

# download_public_corpus NAME [--parts PARTS]: downloads whatever $dl_dir lacks of ljspeech, libritts or
# wenetspeech4tts.
download_public_corpus() {
  _resumable=yes
  tts-core public-corpus download "$@" --dl-dir "$dl_dir"
}

# prepare_public_corpus NAME [--parts PARTS] [--num-valid N] [--num-test N]: writes the corpus's manifests to cuts/.
prepare_public_corpus() {
  _resumable=yes
  mkdir -p "$data_dir"
  tts-core public-corpus stamp "$@" --dl-dir "$dl_dir" >"$data_dir/.download-stamp"
  tts-core once --needs "$data_dir/.download-stamp" --makes "$data_dir"/cuts/cuts_{train,valid,test}.jsonl.gz -- \
    tts-core public-corpus prepare "$@" --dl-dir "$dl_dir" --output-dir "$data_dir/cuts" ${num_jobs:+--num-jobs "$num_jobs"}
}

# Checks the optional test lists, $seed_tts_list and $librispeech_pc_list, which are used besides the held-out cuts.

check_test_lists() {
  [[ -z $seed_tts_list || -f $seed_tts_list ]] || die "--seed-tts-list $seed_tts_list is not a file"
  [[ -z $librispeech_pc_list || -f $librispeech_pc_list ]] || die "--librispeech-pc-list $librispeech_pc_list is not a file"
  [[ -z $librispeech_pc_list || -d $librispeech_dir ]] ||
    die "--librispeech-pc-list needs --librispeech-dir, the folder test-clean of LibriSpeech"
}

# Synthesizes each test set into $exp_dir/infer/NAME. Arguments go to infer_dist.py.
speak_test_sets() {
  local speak=(launch infer_dist.py --model "$exp_dir/export" "$@")
  "${speak[@]}" --input "$data_dir/cuts/cuts_test.jsonl.gz" --output-dir "$exp_dir/infer/test"
  if [[ $seed_tts_list ]]; then
    "${speak[@]}" --input "$seed_tts_list" --output-dir "$exp_dir/infer/seed_tts"
  fi
  if [[ $librispeech_pc_list ]]; then
    "${speak[@]}" --input "$librispeech_pc_list" --audio-dir "$librispeech_dir" --output-dir "$exp_dir/infer/librispeech_pc"
  fi
}

# score_test_sets LANGUAGE: scores the outputs of speak_test_sets. Further arguments go to tts-core score.
score_test_sets() {
  local name
  for name in test ${seed_tts_list:+seed_tts}; do
    tts-core score "$exp_dir/infer/$name" --language "$@"
  done
  if [[ $librispeech_pc_list ]]; then
    tts-core score "$exp_dir/infer/librispeech_pc" --language en "${@:2}"
  fi
}

# compute_teacher_features MODEL LAYER LISTS: extracts the teacher features of cuts/ into teacher/. If LISTS names lists
# of precomputed features, joined by colons, those are attached instead.
compute_teacher_features() {
  local lists
  IFS=: read -ra lists <<<"$3"
  tts-core once --needs "$data_dir/cuts" "$1" ${lists[@]+"${lists[@]}"} \
    --makes "$data_dir"/teacher/cuts_{train,valid,test}.jsonl.gz -- \
    tts-core teacher-features --manifest-dir "$data_dir/cuts" --output-dir "$data_dir/teacher" \
    --teacher "$1" --layer "$2" "${@:4}" --feature-lists ${lists[@]+"${lists[@]}"}
}

# tokenize_cuts FOLDER: tokenizes the cuts of that folder with semantic_tokenizer/, and writes them to tokens/.
tokenize_cuts() {
  tts-core once --needs "$data_dir/$1"/cuts_*.jsonl.gz "$data_dir/semantic_tokenizer" \
    --makes "$data_dir"/tokens/cuts_{train,valid,test}.jsonl.gz -- \
    tts-core semantic-tokens --manifest-dir "$data_dir/$1" --output-dir "$data_dir/tokens" \
    --semantic-tokenizer "$data_dir/semantic_tokenizer" "${@:2}"
}

compute_semantic_tokens() {
  tokenize_cuts fbank "$@"
}
