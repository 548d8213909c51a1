"""How another project's model reads text, as far as its vocabulary and its optimizer show."""

import re
from pathlib import Path

import torch

from tts_core.base.errors import UserError
from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.flow import F5
from tts_core.pretrained.f5.adamw import named_moments
from tts_core.pretrained.f5.layouts import ForeignCheckpoint
from tts_core.text.tokenizer import BYTE_VOCABULARY, Frontend, TextConfig, Tokenizer
from tts_core.text.vocabulary import SPACE, Vocabulary

_TONED_SYLLABLE = re.compile(r"[a-z]+[1-4]")
_REPLACED_MARKS = ";“”‘’"  # by the pinyin front end
_EMBEDDING = "transformer.text_embed.text_embed.weight"


def foreign_tokenizer(
    vocab: Path, frontend: Frontend | None, foreign: ForeignCheckpoint, arch: F5Architecture, guess_reading: bool
) -> Tokenizer:
    """A text.json beside the vocabulary, as tts-core writes, takes the place of what is guessed."""
    theirs = Vocabulary.read_as_f5(vocab)
    is_untidy = bool(theirs.unheard) and SPACE in theirs and len(theirs) == arch.vocab_size
    vocabulary = theirs if is_untidy else Vocabulary.read(vocab)
    if frontend == "byte" and vocabulary != BYTE_VOCABULARY:
        raise UserError(f"--frontend byte has its own vocabulary, which is not {vocab}: leave out one of the two")
    has_syllables = any(map(_TONED_SYLLABLE.fullmatch, vocabulary.tokens))
    chosen = frontend or ("byte" if vocabulary == BYTE_VOCABULARY else "pinyin" if has_syllables else "char")
    config = TextConfig(chosen, spell_out="auto" if chosen == "pinyin" else "none")
    if guess_reading and chosen != "byte":
        is_converted = not frontend and _was_converted(vocabulary, foreign)
        is_lower_case = _is_lower_case(vocabulary, foreign, arch)
        config = TextConfig("pinyin" if is_converted else chosen, config.spell_out, is_lower_case)
    tokenizer = Tokenizer(config, vocabulary) if is_untidy else Tokenizer.load(vocab, config)
    if frontend not in (None, tokenizer.config.frontend):
        raise UserError(f"--frontend is {frontend}, but the text.json beside {vocab} says {tokenizer.config.frontend}")
    return tokenizer


def _was_converted(vocabulary: Vocabulary, foreign: ForeignCheckpoint) -> bool:
    """F5-TTS converts a corpus of any language as if for pinyin, which also adds some spaces and replaces some marks.

    Only its LJSpeech and LibriTTS stay as they are, and their vocabularies have those marks.
    """
    return foreign.trainer == "F5-TTS" and not any(mark in vocabulary for mark in _REPLACED_MARKS)


def _is_lower_case(vocabulary: Vocabulary, foreign: ForeignCheckpoint, arch: F5Architecture) -> bool:
    """A fine-tune keeps its base's capitals, but AdamW's moments are zero for the tokens that its corpus lacks."""
    with torch.device("meta"):
        model = F5(arch)
    try:
        moments = named_moments(foreign.optimizer, model, foreign.trainer)[_EMBEDDING]["exp_avg_sq"]
        is_trained = moments[1:].any(dim=1).tolist()  # the first row is the filler's
    except UserError:  # a file that holds only weights
        is_trained = [True] * len(vocabulary)
    pairs = zip(vocabulary.tokens, is_trained, strict=False)  # the caller reports a wrong size
    return "".join(token for token, trained in pairs if trained and len(token) == 1).islower()
