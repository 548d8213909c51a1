"""The one way from text to speech: read the text, plan its parts, speak them in batches, and join them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Self

import torch
from torch import Generator

from tts_core.audio.loudness import at_loudness, levelled
from tts_core.audio.writing import limit_peak
from tts_core.base.errors import UserError
from tts_core.data.manifests import language_of
from tts_core.infer.loop import run_seeded
from tts_core.infer.request import Piece, Request, Result
from tts_core.speaking.jobs import Director, Job
from tts_core.speaking.joining import as_piece, joined
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.kinds import load_model, read_model
from tts_core.synthesizers.model import Model
from tts_core.text.markup.spans import Part
from tts_core.text.pieces import with_short_start, within_limit
from tts_core.text.reader import Reader
from tts_core.text.script import Script, packed
from tts_core.text.tokenizer import check_speakable

_MIN_PARTS_AT_ONCE = 4


@dataclass(frozen=True)
class Pipeline:
    """A model with its settings. It is the `Synthesizer` of the inference loop."""

    model: Model
    config: SpeakConfig
    digest: str = ""
    """Of the bundle, by which the inference loop skips finished outputs. One text is spared the hashing."""

    def __post_init__(self) -> None:
        self.model.abilities.check(self.config)

    @classmethod
    def load(
        cls, name: str | Path, config: SpeakConfig, device: torch.device, hashed: bool = False, own: str | None = None
    ) -> Self:
        """`own` is the class of a model of the user's own."""
        bundle = read_model(name)
        return cls(load_model(bundle, config, device, own), config, bundle.digest() if hashed else "")

    @property
    def reads(self) -> frozenset[str]:
        """The settings that the model follows, and the one that needs nothing of it."""
        return self.model.abilities.reads | {"loudness"}

    @property
    def fingerprint(self) -> str:
        return f"{self.digest} {self.model.fingerprint} {self.config.fingerprint(self.reads)}"

    def cost(self, request: Request) -> float:
        return self.model.cost(request)

    def __call__(self, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        """Each request of a file is one utterance, as in a corpus, so its sentences are spoken together."""
        seeds = (generator.initial_seed() for generator in generators)
        plans = [self._plan(*each, is_utterance=True) for each in zip(requests, seeds, strict=True)]
        pieces = self.speak((job for plan in plans for job in plan), max(len(requests), _MIN_PARTS_AT_ONCE))
        return [joined(islice(pieces, len(plan))) for plan in plans]

    def plan(self, request: Request, seed: int) -> list[Job]:
        """Returns a job for each sentence of a whole text. A duration is left to the model to share among them."""
        return self._plan(*request.seeded(seed), is_utterance=request.duration_s is not None)

    def speak(self, jobs: Iterable[Job], batch_size: int = 1, start_s: float = 0.0) -> Iterator[Piece]:
        """Yields the speech of each job. A batch is made only when its first piece is asked for."""
        for (config, _), alike in groupby(jobs, lambda job: (job.config, job.request.source_audio is None)):
            while batch := list(islice(alike, batch_size)):
                requests, seeds = [job.request for job in batch], [job.seed for job in batch]
                results = run_seeded(partial(self.model.speak, config), requests, seeds)
                for job, result in zip(batch, results, strict=True):
                    start_s = 0.0 if job.is_first else start_s
                    piece = as_piece(self._finished(result, job), job.part, start_s, job.min_end_s)
                    start_s = piece.start_s + piece.duration_s
                    yield piece

    def config_for(self, request: Request) -> SpeakConfig:
        """Returns the settings with the request's own in their place. It refuses what the model cannot follow."""
        own = {name: value for name in ("speaker", "speed", "pitch") if (value := getattr(request, name)) is not None}
        self.model.abilities.check(config := replace(self.config, **own), request)
        return config

    def _finished(self, result: Result, job: Job) -> Result:
        """Returns the model's result with its level set, and with its speaker's name."""
        audio, name = result.audio, self.model.speaker(job.config, job.request)
        if job.config.loudness is not None:
            audio = at_loudness(audio, result.sample_rate, job.config.loudness)
        elif self.model.matches_levels(job.config, job.request):
            audio = levelled(audio)
        return replace(result, audio=audio, speaker=name if self.model.abilities.has_names else None)

    def _plan(self, request: Request, seed: int, is_utterance: bool) -> list[Job]:
        abilities, config = self.model.abilities, self.config_for(request)
        is_recording = request.reference_audio is not None and not request.text and "reference_audio" in abilities.reads
        if request.source_audio is not None or is_recording or not abilities.reader:
            return [Job(Part(), request, config, seed, is_first=True)]
        if is_utterance:
            check_speakable(request.text)
        director = Director(self.model, config, request, seed)
        if not config.language and (code := _language_of_cut(request, abilities.reader, director.reader())):
            director = Director(self.model, replace(config, language=code), request, seed)
        parts = Script(director.reader(), director.reader).feed(request.text, is_last=True)
        parts = packed(parts) if is_utterance else parts
        jobs = [
            director.job(part, number, duration_s)
            for number, (part, duration_s) in enumerate(zip(parts, _durations(parts, request.duration_s), strict=True))
        ]
        if request.duration_s and any(part.has_pause for part in parts):
            jobs[-1] = jobs[-1]._replace(min_end_s=request.duration_s)
        return jobs


class Stream:
    """The speech of a text that may still be arriving, in pieces that can be played as they are.

    `request` gives all but the text. No work is done until a piece is asked for.
    """

    def __init__(self, pipeline: Pipeline, request: Request, seed: int) -> None:
        self._director = Director(pipeline.model, pipeline.config_for(request), *request.seeded(seed))
        self._pipeline, self._num_pieces, self._end_s = pipeline, 0, 0.0
        self.reader = self._director.reader()
        self.reader_of = self._director.reader
        """Gives the reader of a speaker whom the text names."""

    def speak(self, text: str | Iterable[str]) -> Iterator[Piece]:
        """A fault anywhere in a whole text is raised before its first piece is spoken."""
        script = Script(self.reader, self.reader_of)
        if not isinstance(text, str):
            for fragment in text:
                yield from self.pieces(script.feed(fragment or ""))  # a chat model's stream has None among its deltas
        yield from self.pieces(script.feed(text if isinstance(text, str) else "", is_last=True))

    def pieces(self, sentences: list[Part]) -> Iterator[Piece]:
        """Speaks the next sentences, which have been read."""
        for piece in self._pipeline.speak(self._jobs(sentences), start_s=self._end_s):
            self._end_s = piece.start_s + piece.duration_s
            yield replace(piece, audio=limit_peak(piece.audio))

    def _jobs(self, sentences: list[Part]) -> Iterator[Job]:
        if sentences and not self._num_pieces:
            sentences[:1] = with_short_start(sentences[0], self.reader_of(sentences[0].prosody.speaker))
        for sentence in sentences:
            for part in within_limit(sentence, self.reader_of(sentence.prosody.speaker)):
                self._num_pieces += 1
                yield self._director.job(part, self._num_pieces - 1)


def _language_of_cut(request: Request, own: Reader, chosen: Reader) -> str | None:
    """Returns the language that training would read the request's cut in, unless that is the chosen one."""
    if request.cut is None or not own.tokenizer or not (language := language_of(request.cut)):
        return None
    voice = own.tokenizer.in_language(language).config.espeak_voice
    code = voice.partition("+")[0]
    return None if voice == chosen.config.espeak_voice else "en-GB" if code == "en" else code  # espeak's en is British


def _durations(parts: list[Part], total_s: float | None) -> Sequence[float | None]:
    """Shares what the pauses leave of a request's duration among its parts, by their length."""
    if total_s is None or (len(parts) == 1 and not parts[0].has_pause):
        return [total_s] * len(parts)
    pauses_s = sum((part.pause_before_s or 0) + (part.pause_after_s or 0) for part in parts)
    if not total_s > pauses_s:
        raise UserError(f"the text's pauses last {pauses_s:g} s, so its duration must be more than that, not {total_s}")
    weights = [(len(part.text) + 5) / part.prosody.rate for part in parts]
    return [(total_s - pauses_s) * weight / sum(weights) for weight in weights]
