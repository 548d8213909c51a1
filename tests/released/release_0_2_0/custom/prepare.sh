#!/usr/bin/env bash
# Prepare your own recordings for training: ./prepare.sh --metadata FOLDER_OR_TABLE --language CODE
set -euo pipefail
PATH=$PATH:../../../../.venv/bin # the checkout's environment, unless one is active
library=$(tts-core recipe-library) || { echo "error: run this in its folder, with tts-core installed" >&2 && exit 1; }
# shellcheck source=tts_core/shell/recipe.sh
source "$library"

# Options
stage=0
stop_stage=100
metadata=              # a folder of recordings, with any .txt, .srt or .vtt files; a table; JSONL; or a Kaldi folder
audio_dir=             # where the recordings are, if not beside the metadata or in wavs/
encoding=utf-8-sig     # the text encoding of the metadata
keep_non_speech=False  # keep nearly silent clips, and transcripts such as [laughter]
keep_clipped=False     # keep badly clipped recordings
language=              # a code such as en, de or pt-BR. It picks the front end, and needs the extras text and piper
longer_than=30         # cut longer recordings into sentences, which needs the extra segment. inf cuts none
asr=                   # the recogniser for that. By default Whisper tiny follows a text, and Whisper small writes one
dl_dir=../download     # not used: no corpus is downloaded
data_dir=../data
pretrained_model_path= # a bundle that you will fine-tune. It decides the mel, the front end and the case
mel=vocos              # or bigvgan
frontend=              # char, byte, sentencepiece, espeak or pinyin. By default the language's, or else char
spell_out=             # none, auto or a language code: write numbers as words. By default the language's, or none
lowercase=True         # with --language, espeak keeps the text's own case
espeak_voice=          # by default the language's, or else en-us
num_valid=None         # by default, one recording in 30
num_test=None          # by default, one in 20
num_jobs=1
aligner_steps=1000
keep_misfits=False # train on transcripts that the aligner finds not to fit their audio
vocoder_steps=2400 # 0 trains none
parse_options "$@"

if stage 0 "Import the recordings, and cut the long ones into sentences"; then
  [[ $metadata ]] || die "say where your recordings are: ./prepare.sh --metadata FILE"
  # Always run, since a recording may have changed anywhere. The later stages are redone only if one has.
  tts-core segment "$metadata" ${audio_dir:+--audio-dir "$audio_dir"} --encoding "$encoding" \
    --longer-than "$longer_than" ${language:+--language "$language"} ${asr:+--asr "$asr"} --num-jobs "$num_jobs" \
    --keep-non-speech "$keep_non_speech" --keep-clipped "$keep_clipped" --output-dir "$data_dir/corpus"
fi

if stage 1 "Hold out validation and test recordings"; then
  split_corpus --num-valid "$num_valid" --num-test "$num_test"
fi

if stage 2 "Compute the mel spectrograms" array; then
  compute_features --mel "$mel" --num-jobs "$num_jobs" --pretrained-model-path "$pretrained_model_path"
fi

if stage 3 "List the tokens"; then
  make_vocabulary ${language:+--language "$language"} ${frontend:+--frontend "$frontend"} \
    ${spell_out:+--spell-out "$spell_out"} ${espeak_voice:+--espeak-voice "$espeak_voice"} \
    --lowercase "$lowercase" --skip-unreadable True --pretrained-model-path "$pretrained_model_path"
fi

if stage 4 "Train the aligner, align the corpus, and list suspect transcripts" gpu; then
  align_corpus --max-steps "$aligner_steps" --track-pitch True --pretrained-model-path "$pretrained_model_path"
fi

if stage 5 "Train the vocoder" gpu; then
  train_corpus_vocoder "$vocoder_steps"
  describe_corpus
fi
