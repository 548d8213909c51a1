"""How long the speech will be, and for an aligned model, when each token comes."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.base.errors import UserError
from tts_core.checkpoint.weights import load_weights
from tts_core.models.aligner import Aligner
from tts_core.specs.f5 import AlignerSpec, F5Spec
from tts_core.text.silence import with_silence
from tts_core.text.tokenizer import SPACE, Tokenized

MAX_PROMPT_S = 12.0
_TEMPO_RANGE = (0.7, 1.4)
_SHORT_TEXT_BYTES = 8


@dataclass(frozen=True)
class Prompt:
    audio: Tensor
    """At its own level."""
    gain: float
    """What brought it to the model's level."""
    mel: Tensor
    """[frames, mels], at the model's level."""


@dataclass(frozen=True)
class TextPrompt(Prompt):
    text: Tokenized
    frames_per_byte: float
    durations: Tensor | None = None
    """Frames a token, for an aligned model."""
    tempo: float = 1.0
    """Its durations over those that the model would have predicted."""


class ChunkPlan(NamedTuple):
    """One pass of the model: the prompt, followed by a chunk of new speech."""

    ids: Tensor
    num_new_frames: int
    durations: Tensor | None = None
    words: tuple[tuple[str, int, int], ...] = ()
    """With their first and last frames, counted from the start of the new speech."""


class PaddedTiming:
    """The new speech takes as many frames a byte of text as the prompt does."""

    cross_fade_s = 0.15

    def __init__(self, spec: F5Spec) -> None:
        self._spec = spec

    def fit_prompt(self, prompt: TextPrompt, name: str) -> TextPrompt:
        if (duration_s := len(prompt.mel) * self._spec.mel.frame_shift_s) > MAX_PROMPT_S:
            raise UserError(
                f"{name} has {duration_s:.1f} s of speech, and a prompt may have {MAX_PROMPT_S:g} s: "
                "cut it and its transcript at the same word"
            )
        return prompt

    def natural_frames(self, chunk: str, prompt: TextPrompt | None) -> float:
        if prompt is None:
            raise UserError("this model needs a voice to follow: give --prompt-audio and --prompt-text")
        # Very short texts need more than their share. A smooth floor has no jump at any length.
        return prompt.frames_per_byte * math.hypot(len(chunk.encode()), _SHORT_TEXT_BYTES)

    def plan(self, chunk: str, prompt: TextPrompt | None, num_frames: int) -> ChunkPlan:
        assert prompt
        tokens = self._spec.tokenizer.split(chunk).tokens
        _check_room(tokens, num_frames)
        gap = [] if tokens[0] == SPACE or SPACE not in self._spec.tokenizer.vocabulary else [SPACE]
        return ChunkPlan(_ids(self._spec, [*prompt.text.tokens, *gap, *tokens]), num_frames)


class AlignedTiming:
    """The aligner times the prompt, and the duration model times the new text at the prompt's tempo."""

    cross_fade_s = 0.01  # each chunk starts and ends in its own predicted silence

    def __init__(self, spec: F5Spec) -> None:
        assert spec.aligner
        aligner = AlignerSpec.of(spec.aligner)
        self._hop, self._max_frames = spec.mel.hop_length, int(MAX_PROMPT_S / spec.mel.frame_shift_s)
        self._spec, self._tokenizer = spec, aligner.tokenizer
        self._aligner = Aligner(aligner.arch, aligner.tokenizer.vocabulary.tokens).eval()
        load_weights(self._aligner, spec.aligner.weights, spec.aligner.source)

    def fit_prompt(self, prompt: TextPrompt, name: str) -> TextPrompt:
        text = with_silence(prompt.text)
        alignment = self._aligner.align(prompt.mel[None], torch.tensor([len(prompt.mel)]), *self._inputs(text))
        durations = alignment.durations[0]
        spoken = torch.tensor([token != SPACE for token in text.tokens])  # pauses say little about the tempo
        tempo = float((durations[spoken].sum() / self._predict(text)[spoken].sum()).clamp(*_TEMPO_RANGE))
        prompt = replace(prompt, text=text, durations=durations, tempo=tempo)
        return prompt if len(prompt.mel) <= self._max_frames else self._shortened(prompt, durations, name)

    def natural_frames(self, chunk: str, prompt: TextPrompt | None) -> float:
        return float(self._predict(self._split(chunk)).sum()) * (prompt.tempo if prompt else 1)

    def plan(self, chunk: str, prompt: TextPrompt | None, num_frames: int) -> ChunkPlan:
        text = self._split(chunk)
        _check_room(text.tokens, num_frames)
        durations = whole_frames(self._predict(text), num_frames, minimum=1)
        bounds = F.pad(durations.cumsum(dim=0), (1, 0)).tolist()
        words = tuple((word.text, bounds[word.start], bounds[word.end]) for word in text.words)
        if prompt is None:
            return ChunkPlan(_ids(self._spec, text.tokens), num_frames, durations, words)
        assert prompt.durations is not None
        # One space stands for both the prompt's closing silence and the text's opening one.
        joined = torch.cat([prompt.durations[:-1], prompt.durations[-1:] + durations[:1], durations[1:]])
        return ChunkPlan(_ids(self._spec, [*prompt.text.tokens, *text.tokens[1:]]), num_frames, joined, words)

    def _shortened(self, prompt: TextPrompt, durations: Tensor, name: str) -> TextPrompt:
        """Cut audio and transcript after the same word: at the longest pause in the second half of the limit."""
        tokens, words = prompt.text.tokens, prompt.text.words
        ends = durations.cumsum(dim=0).tolist()
        fitting = [index for index, word in enumerate(words[:-1]) if ends[word.end - 1] < self._max_frames]
        if not fitting:
            raise UserError(f"no word of {name} ends within {MAX_PROMPT_S:g} s: does the transcript fit it?")

        def pause(index: int) -> int:
            return ends[words[index + 1].start - 1] - ends[words[index].end - 1]

        last = max(fitting, key=lambda i: (ends[words[i].end - 1] > self._max_frames / 2, pause(i), i))
        count, frames = words[last].end, ends[words[last].end - 1]
        silence = max(1, min(pause(last), self._max_frames - frames))
        return replace(
            prompt,
            audio=prompt.audio[: (frames + silence) * self._hop],
            mel=prompt.mel[: frames + silence],
            text=Tokenized([*tokens[:count], SPACE], words[: last + 1]),
            durations=F.pad(durations[:count], (0, 1), value=silence),
        )

    def _split(self, chunk: str) -> Tokenized:
        return with_silence(self._tokenizer.split(chunk))

    def _inputs(self, text: Tokenized) -> tuple[Tensor, Tensor]:
        return torch.tensor([self._tokenizer.vocabulary.ids(text.tokens)]), torch.tensor([len(text.tokens)])

    def _predict(self, text: Tokenized) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return self._aligner.log_durations(*self._inputs(text))[0].exp().clamp(min=1)


def whole_frames(shares: Tensor, total: int, minimum: int = 0) -> Tensor:
    """Whole numbers of at least `minimum` that add up to `total`, near the proportions of `shares`."""
    extra = (shares.double() * total / shares.sum() - minimum).clamp(min=1e-9)
    bounds = (extra.cumsum(dim=0) / extra.sum() * (total - minimum * len(shares))).round().long()
    return F.pad(bounds, (1, 0)).diff() + minimum


def _ids(spec: F5Spec, tokens: list[str]) -> Tensor:
    return torch.tensor(spec.tokenizer.vocabulary.ids(tokens))


def _check_room(tokens: list[str], num_frames: int) -> None:
    if num_frames < len(tokens):
        raise UserError(f"{len(tokens)} tokens do not fit in {num_frames} frames: raise --duration, or lower --speed")
