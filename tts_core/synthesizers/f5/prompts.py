"""Preparing a prompt's audio and transcript."""

import logging
from functools import cache, lru_cache

import torch
from torch import Tensor

from tts_core.audio.activity import dc_offset, speech_level, speech_range
from tts_core.audio.condition import measure_condition
from tts_core.audio.mel import log_mel
from tts_core.base.errors import UserError
from tts_core.pretrained.cleaner import RoomRemover, shows_a_room
from tts_core.specs.f5 import BaseF5Spec
from tts_core.synthesizers.f5.timing import Prompt
from tts_core.text.splitting.pauses import clauses
from tts_core.text.tokenizer import Tokenizer
from tts_core.text.words import is_spoken

MIN_PROMPT_S = 0.3
_SILENT_RMS = 1e-4
_FULL_STOPS = ".。।۔։።။។།"

_remover = cache(RoomRemover)

log = logging.getLogger(__name__)


def without_room(audio: Tensor, sample_rate: int) -> Tensor:
    """Takes the noise and the echo out of a prompt [samples] that has them, and returns any other as it is."""
    cleaned = _cleaned(audio.numpy().tobytes(), sample_rate)
    return audio if cleaned is None else cleaned.clone()


@lru_cache(maxsize=8)  # one prompt usually serves many requests
def _cleaned(samples: bytes, sample_rate: int) -> Tensor | None:
    audio = torch.frombuffer(bytearray(samples), dtype=torch.float32)
    if not shows_a_room(measure_condition(audio.numpy(), sample_rate), len(audio) / sample_rate):
        return None
    log.info("Taking the noise and the echo out of the prompt")
    return _remover()(audio, sample_rate)


def normalized_prompt(audio: Tensor, spec: BaseF5Spec, name: str) -> Prompt:
    """Returns all of `audio` as a prompt, without a DC offset, and with its speech at the training corpus's level."""
    rate = spec.mel.sample_rate
    spoken = speech_range(audio, rate)
    audio = audio - dc_offset(audio[spoken])
    level = speech_level(audio[spoken], rate)
    if not level >= _SILENT_RMS or len(audio[spoken]) < MIN_PROMPT_S * rate:
        raise UserError(f"{name} is silent, or has less than {MIN_PROMPT_S:g} s of sound: use another recording")
    gain = spec.prompt_rms / level
    return Prompt(audio, gain, log_mel(audio * gain, spec.mel))


def with_full_stop(transcript: str, tokenizer: Tokenizer) -> str:
    """Adds a full stop that the model knows, unless the transcript ends in a stop or a pause of any script.

    Otherwise the model would read the prompt and the new text as one sentence.
    """
    marks = [mark for clause, mark in clauses(transcript) if is_spoken(clause)]
    if marks and marks[-1]:
        return transcript
    return transcript + next((stop for stop in _FULL_STOPS if stop in tokenizer.vocabulary), "")
