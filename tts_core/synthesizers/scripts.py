"""Speaking a text that has pauses or prosody: part by part, joined by exact silences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from tts_core.base.errors import UserError
from tts_core.base.seeds import derive_seed
from tts_core.infer.request import Request, Result, Word
from tts_core.synthesizers.config import MAX_PITCH_SHIFT, SPEED_RANGE, SpeakConfig
from tts_core.text.markup import Prosody
from tts_core.text.reader import Reader
from tts_core.text.script import Part, passages

_MIN_PARTS_AT_ONCE = 4
_SILENT_DB = 35.0  # below the loudest window
_WINDOW_S = 0.005
_FADE_S = 0.01  # the part of a pause in which the speech beside it fades


class _Job(NamedTuple):
    request: Request
    generator: Generator
    config: SpeakConfig


@dataclass(frozen=True)
class ScriptSpeaker:
    """Makes a function that speaks plain sentences follow the markup and layout of any text."""

    speak: Callable[[SpeakConfig, Sequence[Request], Sequence[Generator]], Sequence[Result]]
    config: SpeakConfig
    reader: Reader
    has_rate: bool = True
    has_pitch: bool = False

    def __call__(self, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        scripts = [[] if request.source_audio is not None else passages(request.text) for request in requests]
        jobs = [self._jobs(*each) for each in zip(requests, generators, scripts, strict=True)]
        made = iter(self._results([job for own in jobs for job in own], max(len(requests), _MIN_PARTS_AT_ONCE)))
        return [
            _joined(parts, [next(made) for _ in own], request.duration_s)
            for request, parts, own in zip(requests, scripts, jobs, strict=True)
        ]

    def _jobs(self, request: Request, generator: Generator, parts: list[Part]) -> list[_Job]:
        if _is_plain(parts):
            return [_Job(request, generator, self.config)]
        self.reader.read(request.text)  # so that a fault in the last part shows before the first is spoken
        seed = int(torch.randint(2**62, (), generator=generator))
        return [
            _Job(
                replace(request, text=part.bare().request_text, duration_s=duration_s),
                torch.Generator().manual_seed(derive_seed(seed, number)),
                self._config(part.prosody),
            )
            for number, (part, duration_s) in enumerate(zip(parts, _durations(parts, request.duration_s), strict=True))
        ]

    def _config(self, prosody: Prosody) -> SpeakConfig:
        config = self.config
        if self.has_rate:
            config = replace(config, speed=min(max(config.speed * prosody.rate, SPEED_RANGE[0]), SPEED_RANGE[1]))
        elif prosody.rate != 1:
            self.reader.warn("this model sets its own pace, so SSML's <prosody rate> has no effect")
        if self.has_pitch:
            config = replace(config, pitch=min(max(config.pitch + prosody.pitch, -MAX_PITCH_SHIFT), MAX_PITCH_SHIFT))
        elif prosody.pitch:
            self.reader.warn("this model was not trained with pitch, so SSML's <prosody pitch> has no effect")
        return config

    def _results(self, jobs: list[_Job], batch_size: int) -> list[Result]:
        results: dict[int, Result] = {}
        for setting in dict.fromkeys((job.config.speed, job.config.pitch) for job in jobs):
            alike = [index for index, job in enumerate(jobs) if (job.config.speed, job.config.pitch) == setting]
            for first in range(0, len(alike), batch_size):
                batch = alike[first : first + batch_size]
                requests, generators, configs = zip(*(jobs[index] for index in batch), strict=True)
                results.update(zip(batch, self.speak(configs[0], requests, generators), strict=True))
        return [results[index] for index in range(len(jobs))]


def _is_plain(parts: list[Part]) -> bool:
    return len(parts) <= 1 and all(part == part.bare() for part in parts)


def _durations(parts: list[Part], total_s: float | None) -> Sequence[float | None]:
    """Shares what the pauses leave of a request's duration among its parts, by their length."""
    if total_s is None:
        return [None] * len(parts)
    pauses_s = sum((part.pause_before_s or 0) + (part.pause_after_s or 0) for part in parts)
    if not total_s > pauses_s:
        raise UserError(f"the text's pauses last {pauses_s:g} s, so its duration must be more than that, not {total_s}")
    weights = [(len(part.text) + 5) / part.prosody.rate for part in parts]
    return [(total_s - pauses_s) * weight / sum(weights) for weight in weights]


def _joined(parts: list[Part], results: list[Result], duration_s: float | None) -> Result:
    if _is_plain(parts):
        return results[0]
    rate = results[0].sample_rate
    pieces, words, offset = [], [], 0
    for part, result in zip(parts, results, strict=True):
        audio, shift = _with_pauses(result.audio, part, rate)
        first, last = (part.pause_before_s or 0) * rate, len(audio) - (part.pause_after_s or 0) * rate
        for text, *times in result.words:
            places = (offset + min(max(time * rate + shift, first), last) for time in times)
            words.append(Word(text, *(round(place / rate, 3) for place in places)))
        pieces.append(audio * part.prosody.volume)
        offset += len(audio)
    if duration_s is not None:  # the model's own silences were cut off
        pieces.append(torch.zeros(max(0, round(duration_s * rate) - offset)))
    return replace(
        results[0],
        audio=torch.cat(pieces),
        status="truncated" if any(result.status == "truncated" for result in results) else "ok",
        words=words,
        arrays={name: torch.cat([result.arrays[name] for result in results]) for name in results[0].arrays},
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
    loud = (~(power < power.max() * 10 ** (-_SILENT_DB / 10))).nonzero()  # NaN counts as loud, to be reported later
    return int(loud[0]) * window, min((int(loud[-1]) + 1) * window, len(audio))


def _fade_out(audio: Tensor, length: int) -> Tensor:
    return audio * (torch.arange(len(audio), 0, -1) / length).clamp(max=1)
