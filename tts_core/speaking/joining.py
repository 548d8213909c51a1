"""Giving the speech of each part its exact pauses and its volume, and joining the pieces."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.infer.request import Piece, Result, Word
from tts_core.text.markup.spans import Part

_SILENT_DB = 35.0  # below the loudest window
_WINDOW_S = 0.005
_FADE_S = 0.01  # the part of a pause in which the speech beside it fades


def as_piece(result: Result, part: Part, start_s: float, min_end_s: float) -> Piece:
    audio, words, rate = result.audio, result.words, result.sample_rate
    if part.has_pause:
        audio, shift = _with_pauses(audio, part, rate)
        first_s, last_s = part.pause_before_s or 0, len(audio) / rate - (part.pause_after_s or 0)
        words = [
            Word(text, *(round(min(max(time_s + shift / rate, first_s), last_s), 3) for time_s in times))
            for text, *times in words
        ]
    audio = F.pad(audio * part.prosody.volume, (0, max(0, round((min_end_s - start_s) * rate) - len(audio))))
    labels = result.status, words, result.companions, result.arrays
    return Piece(audio, rate, *labels, speaker=result.speaker, text=part.text, start_s=start_s)


def joined(pieces: Iterable[Piece]) -> Result:
    first, *_ = pieces = list(pieces)
    return Result(
        torch.cat([piece.audio for piece in pieces]),
        first.sample_rate,
        next((piece.status for piece in pieces if piece.status != "ok"), "ok"),
        [word for piece in pieces for word in piece.words_in_whole],
        first.companions,
        {name: torch.cat([piece.arrays[name] for piece in pieces]) for name in first.arrays},
        speaker=first.speaker if all(piece.speaker == first.speaker for piece in pieces) else None,
    )


def _with_pauses(audio: Tensor, part: Part, rate: int) -> tuple[Tensor, int]:
    """Puts the part's pauses in place of the model's own silences. Also returns how far the speech moved."""
    start, end = _speech_range(audio, rate)
    fade, shift = round(_FADE_S * rate), 0
    if part.pause_after_s is not None:
        audio = _fade_out(audio[: end + fade], fade)
        audio = F.pad(audio, (0, max(0, end + round(part.pause_after_s * rate) - len(audio))))
    if part.pause_before_s is not None:
        first = max(0, start - fade)
        silence = max(0, round(part.pause_before_s * rate) - (start - first))
        audio, shift = F.pad(_fade_out(audio[first:].flip(0), fade).flip(0), (silence, 0)), silence - first
    return audio, shift


def _speech_range(audio: Tensor, rate: int) -> tuple[int, int]:
    window = round(_WINDOW_S * rate)
    power = F.avg_pool1d(audio.square()[None], window, ceil_mode=True)[0]
    loud = (power >= power.max() * 10 ** (-_SILENT_DB / 10)).nonzero()
    return int(loud[0]) * window, min((int(loud[-1]) + 1) * window, len(audio))


def _fade_out(audio: Tensor, length: int) -> Tensor:
    return audio * (torch.arange(len(audio), 0, -1) / length).clamp(max=1)
