#!/usr/bin/env bash
# Prepare your own recordings for training: ./prepare.sh --metadata FOLDER_OR_TABLE --language CODE
# What you choose is recorded with the data, so a later call needs only the options that change.
set -euo pipefail
PATH=$PATH:../../../../.venv/bin # the checkout's environment, unless one is active
library=$(tts-core recipe-library) || { echo "error: run this in its folder, with tts-core installed" >&2 && exit 1; }
# shellcheck source=tts_core/shell/recipe.sh
source "$library"

# Options
stage=0
stop_stage=100
metadata=              # a folder of recordings, with any .txt, .srt or .vtt files; a table; JSONL; or a Kaldi folder
language=              # required: a code such as en, de or pt-BR, or none to read the text as plain characters
audio_dir=             # where the recordings are, if not beside the metadata or in wavs/
encoding=utf-8-sig     # the text encoding of the metadata
folder_speakers=None   # whether subfolders name speakers. By default they do, unless they look like sessions or chapters
keep_non_speech=False  # keep nearly silent clips, and transcripts such as [laughter]
keep_clipped=False     # keep badly clipped recordings
clean=                 # auto takes noise and echo out where they are measured, True everywhere, and False nowhere
longer_than=30         # cut longer recordings into sentences, which needs the extra segment. inf cuts none
asr=                   # the recogniser for that. By default Whisper tiny follows a text, and Whisper small writes one
data_dir=../data
from_scratch=          # True trains a new model, and False adapts the base. By default the base, wherever it serves
pretrained_model_path= # a bundle to start from instead. It decides the mel, the front end and the case
device=auto            # the device that will train. With hours of speech, a GPU trains from scratch
mel=vocos              # or bigvgan
frontend=              # char, byte, sentencepiece, espeak or pinyin. By default the language's, or else char
spell_out=             # none, auto or a language code: write numbers as words. By default the language's, or none
lowercase=True         # with a language, espeak keeps the text's own case
espeak_voice=          # by default the language's, or else en-us
num_valid=None         # by default, one recording in 30
num_test=None          # by default, one in 20, and none of under five minutes of speech
max_held_out=0.1       # the largest share of the speech that those two defaults take
num_jobs=1
aligner_steps=     # by default 1000, or as many as suit the speech when adapting
keep_misfits=False # train on transcripts that the aligner finds not to fit their audio
train_anyway=False # go on even if the corpus is judged hopeless
vocoder_steps=     # by default 2400, or as many as suit the speech when adapting. 0 trains none
parse_options "$@"
remember_options metadata {audio_dir,encoding}:metadata language {frontend,spell_out,espeak_voice}:language lowercase \
  keep_non_speech keep_clipped clean longer_than asr mel num_valid num_test max_held_out \
  folder_speakers aligner_steps keep_misfits train_anyway vocoder_steps

code=$language
[[ $language != [Nn]one ]] || code=
[[ $max_held_out != None ]] || max_held_out=

check_language() {
  [[ $language ]] || die "say which language is spoken: --language CODE, such as en, de or pt-BR, or --language none"
}

choose_model() {
  check_language
  choose_starting_point ${code:+--language "$code"} ${frontend:+--frontend "$frontend"}
}

if stage 0 "Import the recordings, and cut the long ones into sentences"; then
  [[ $metadata ]] || die "say where your recordings are: ./prepare.sh --metadata FILE --language CODE"
  check_language
  # Always run, since a recording may have changed anywhere. The later stages are redone only if one has.
  tts-core segment "$metadata" ${audio_dir:+--audio-dir "$audio_dir"} --encoding "$encoding" \
    --longer-than "$longer_than" ${code:+--language "$code"} ${asr:+--asr "$asr"} --num-jobs "$num_jobs" \
    --keep-non-speech "$keep_non_speech" --keep-clipped "$keep_clipped" --folder-speakers "$folder_speakers" \
    --output-dir "$data_dir/corpus"
fi

if stage 1 "Choose the model to start from, hold out validation and test recordings, and clean what needs it"; then
  choose_model
  split_voice --num-valid "$num_valid" --num-test "$num_test" ${max_held_out:+--max-held-out "$max_held_out"}
fi

if stage 2 "Compute the mel spectrograms" array; then
  choose_model
  compute_voice_features --mel "$mel" --num-jobs "$num_jobs" --pretrained-model-path "$pretrained_model_path"
fi

if stage 3 "List the tokens"; then
  choose_model
  make_vocabulary ${code:+--language "$code"} ${frontend:+--frontend "$frontend"} \
    ${spell_out:+--spell-out "$spell_out"} ${espeak_voice:+--espeak-voice "$espeak_voice"} \
    --lowercase "$lowercase" --skip-unreadable True --pretrained-model-path "$pretrained_model_path"
fi

if stage 4 "Train the aligner, align the corpus, and list suspect transcripts" gpu; then
  choose_model
  align_voice "$aligner_steps"
fi

if stage 5 "Train the vocoder" gpu; then
  choose_model
  train_voice_vocoder "$vocoder_steps"
fi
