"""Duration planning: the total length of the speech and, for an aligned model, the duration of each token."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map_only

from tts_core.audio.pitch import pitch_of_mel_frames
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.weights import load_weights
from tts_core.models.aligner import Aligner
from tts_core.models.f5.architecture import ANY_SPEAKER
from tts_core.models.f5.intonation import Intonation
from tts_core.models.f5.prosody import Prosody
from tts_core.models.f5.text import Text
from tts_core.specs.f5 import AlignerSpec, F5Spec
from tts_core.synthesizers.f5.questions import Questions
from tts_core.synthesizers.f5.takes import Take
from tts_core.synthesizers.model import UnfitTiming
from tts_core.text.phrasing import QUESTION_MARKS, phrasing_features
from tts_core.text.silence import with_silence
from tts_core.text.splitting.length import spoken_length
from tts_core.text.tokenizer import Tokenizer
from tts_core.text.vocabulary import SPACE
from tts_core.text.words import Tokenized, word_ranges

MAX_PROMPT_S = 12.0
_TEMPO_RANGE = (0.7, 1.4)
_SHORT_TEXT_LETTERS = 8
_EMPHASIS_STRETCH = 1.3


@dataclass(frozen=True)
class Prompt:
    audio: Tensor
    """The waveform at its original level."""
    gain: float
    """The gain that scales `audio` to the RMS level of the training speech."""
    mel: Tensor
    """The log-mel spectrogram [frames, mels], after the gain."""
    pitch: Tensor | None = field(default=None, kw_only=True)
    """[frames], in Hz, for a model with pitch."""


@dataclass(frozen=True)
class TextPrompt(Prompt):
    text: Tokenized
    frames_per_letter: float
    """The speaking rate, with the text measured by `spoken_length`."""
    durations: Tensor | None = None
    """The number of frames of each token, for an aligned model."""
    tempo: float = 1.0
    """The ratio of the prompt's aligned durations to its predicted ones. Above 1, the prompt is slow."""


class Draft(NamedTuple):
    """A chunk at its natural pace."""

    text: Tokenized
    frames: Tensor
    """Those of each token, or for a padded model, of them all. They are not rounded."""
    take: Take
    emphasis: Tensor | None = None
    """[tokens]"""


class ChunkPlan(NamedTuple):
    """One pass of the model: the prompt, followed by a chunk of new speech."""

    ids: Tensor
    num_new_frames: int
    durations: Tensor | None = None
    words: tuple[tuple[str, int, int], ...] = ()
    """Each word with its start and end frame, counted from the start of the new speech."""
    new_text: Text | None = None
    """The chunk without the prompt, as a batch of one, for a model that predicts its pitch."""
    take: Take = Take()


class PaddedTiming:
    """Estimates the duration from the prompt's speaking rate and the length of the text."""

    cross_fade_s = 0.15

    def __init__(self, spec: F5Spec) -> None:
        self._spec = spec

    def fit_prompt(self, prompt: TextPrompt, name: str, speaker: int) -> TextPrompt:
        if (duration_s := len(prompt.mel) * self._spec.mel.frame_shift_s) > MAX_PROMPT_S:
            raise UserError(
                f"{name} has {duration_s:.1f} s of speech, and a prompt may have {MAX_PROMPT_S:g} s: "
                "cut it and its transcript at the same word"
            )
        return prompt

    def draft(self, chunk: str, prompt: TextPrompt | None, take: Take, emphasis: Iterator[float] | None) -> Draft:
        if prompt is None:
            raise UserError("this model needs a voice to follow: give --prompt-audio and --prompt-text")
        # Very short texts need more frames per letter. hypot gives a minimum length without a jump.
        frames = prompt.frames_per_letter * math.hypot(spoken_length(chunk), _SHORT_TEXT_LETTERS)
        return Draft(self._spec.tokenizer.split(chunk), torch.tensor([frames]), take)

    def plan(self, draft: Draft, prompt: TextPrompt | None, num_frames: int) -> ChunkPlan:
        assert prompt
        tokens = draft.text.tokens
        _check_room(tokens, num_frames)
        gap = [] if tokens[0] == SPACE or SPACE not in self._spec.tokenizer.vocabulary else [SPACE]
        return ChunkPlan(_ids(self._spec, [*prompt.text.tokens, *gap, *tokens]), num_frames)


class AlignedTiming:
    """Force-aligns the prompt, and predicts the durations of the new text, scaled to the prompt's tempo."""

    cross_fade_s = 0.01  # each chunk starts and ends in its own predicted silence

    def __init__(self, spec: F5Spec, prosody: Prosody | None = None) -> None:
        assert spec.aligner
        self._prosody = prosody
        self._aligner, tokenizer = load_aligner(spec.aligner)
        self._hop, self._max_frames = spec.mel.hop_length, int(MAX_PROMPT_S / spec.mel.frame_shift_s)
        self._spec, self._tokenizer = spec, replace(tokenizer, config=spec.tokenizer.config)
        self._last_fit: tuple[TextPrompt, TextPrompt, int] | None = None

    def fit_prompt(self, prompt: TextPrompt, name: str, speaker: int) -> TextPrompt:
        """The last prompt's fit is kept, since every piece of a stream has the same prompt."""
        last = self._last_fit
        if not (
            last and (last[0].text, last[2]) == (prompt.text, speaker) and torch.equal(last[0].audio, prompt.audio)
        ):
            last = self._last_fit = prompt, self._fitted(prompt, name, speaker), speaker
        return last[1]

    def _fitted(self, prompt: TextPrompt, name: str, speaker: int) -> TextPrompt:
        text = with_silence(prompt.text)
        durations, _ = self.align(prompt.mel, text)
        prompt = replace(prompt, text=text, durations=durations, tempo=self.tempo(text, durations, speaker))
        if len(prompt.mel) > self._max_frames:
            prompt = self._shortened(prompt, durations, name)
        if self._spec.arch.pitch:
            prompt = replace(prompt, pitch=pitch_of_mel_frames(prompt.audio, self._spec.mel, len(prompt.mel)))
        return prompt

    def draft(self, chunk: str, prompt: TextPrompt | None, take: Take, emphasis: Iterator[float] | None) -> Draft:
        text = with_silence(self._tokenizer.split(chunk))
        frames = self._predict(text, take) * (prompt.tempo if prompt else 1)
        if emphasis is None:
            return Draft(text, frames, take)
        stress = _by_token(text, emphasis)
        return Draft(text, frames * _EMPHASIS_STRETCH**stress, take, stress)

    def plan(self, draft: Draft, prompt: TextPrompt | None, num_frames: int) -> ChunkPlan:
        text = draft.text
        _check_room(text.tokens, num_frames)
        durations = whole_frames(draft.frames, num_frames, minimum=1)
        bounds = F.pad(durations.cumsum(dim=0), (1, 0)).tolist()
        words = tuple((word.text, bounds[word.start], bounds[word.end]) for word in text.words)
        ids = _ids(self._spec, text.tokens)
        new_text = as_text(self._spec, text.tokens, draft.take.speaker, durations) if self._spec.arch.pitch else None
        if new_text and not QUESTION_MARKS.isdisjoint(text.tokens):
            new_text = new_text._replace(question_ends=self._questions(ids)[None])
        if new_text and draft.emphasis is not None:
            new_text = new_text._replace(emphasis=draft.emphasis[None])
        if prompt:
            assert prompt.durations is not None
            ids, durations = after_prompt(_ids(self._spec, prompt.text.tokens), prompt.durations, ids, durations)
        return ChunkPlan(ids, num_frames, durations, words, new_text, draft.take)

    def align(self, mel: Tensor, text: Tokenized) -> tuple[Tensor, float]:
        """Returns each token's frames in `mel` [frames, mels], and the text's misfit."""
        alignment = self._aligner.align(mel[None], torch.tensor([len(mel)]), *self._inputs(text))
        return alignment.durations[0], float(alignment.misfit)

    def tempo(self, text: Tokenized, durations: Tensor, speaker: int = ANY_SPEAKER) -> float:
        spoken = torch.tensor([token != SPACE for token in text.tokens])  # pauses say little about the tempo
        return float((durations[spoken].sum() / self._predict(text, Take(speaker))[spoken].sum()).clamp(*_TEMPO_RANGE))

    def durations_like(self, text: Tokenized, model: Tokenized, durations: Tensor) -> Tensor:
        """Predicts each token's frames at the tempo of `model`, a text that was spoken with `durations`."""
        return self._predict(text, Take()) * self.tempo(model, durations)

    @cached_property
    def _questions(self) -> Questions:
        return Questions(self._spec.tokenizer.vocabulary.tokens, self._spec.tokenizer)

    def _shortened(self, prompt: TextPrompt, durations: Tensor, name: str) -> TextPrompt:
        """Truncates a long prompt's audio and transcript after the same word.

        It prefers the longest pause in the second half of the allowed length.
        """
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

    def _inputs(self, text: Tokenized) -> tuple[Tensor, Tensor]:
        return torch.tensor([self._tokenizer.vocabulary.ids(text.tokens)]), torch.tensor([len(text.tokens)])

    def _predict(self, text: Tokenized, take: Take) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            if self._prosody:
                inputs = on_device_of(self._prosody, as_text(self._spec, text.tokens, take.speaker))
                return self._prosody.durations(inputs, take.noise(len(text.tokens)))[0].cpu()
            return self._aligner.log_durations(*self._inputs(text))[0].exp().clamp(min=1)


def load_aligner(bundle: Bundle) -> tuple[Aligner, Tokenizer]:
    spec = AlignerSpec.of(bundle)
    aligner = Aligner(spec.arch, spec.tokenizer.vocabulary.tokens).eval()
    load_weights(aligner, bundle.weights, bundle.source)
    return aligner, spec.tokenizer


def as_text(spec: F5Spec, tokens: list[str], speaker: int, durations: Tensor | None = None) -> Text:
    """Returns a batch of one text, for predicting its timing or pitch."""
    ids, phrasing = _ids(spec, tokens)[None], torch.from_numpy(phrasing_features(tokens))[None]
    frames = None if durations is None else durations[None]
    return Text(ids, torch.tensor([len(tokens)]), frames, phrasing, torch.tensor([speaker]))


def on_device_of(model: Intonation, text: Text) -> Text:
    return tree_map_only(Tensor, lambda each: each.to(model.corpus_range.device), text)


def after_prompt(prompt_ids: Tensor, prompt_durations: Tensor, ids: Tensor, durations: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the joined ids and durations. One space stands for the prompt's last silence and the text's first."""
    joined = torch.cat([prompt_durations[:-1], prompt_durations[-1:] + durations[:1], durations[1:]])
    return torch.cat([prompt_ids, ids[1:]]), joined


def whole_frames(shares: Tensor, total: int | Tensor, minimum: int = 0) -> Tensor:
    """Splits `total` frames into integers of at least `minimum`, roughly in proportion to `shares`."""
    extra = (shares.double() * total / shares.sum() - minimum).clamp(min=1e-9)
    spare = total - minimum * shares.shape[0]  # len() would become a constant of an exported graph
    bounds = (extra.cumsum(dim=0) / extra.sum() * spare).round().long()
    return F.pad(bounds, (1, 0)).diff() + minimum


def _by_token(text: Tokenized, of_words: Iterator[float]) -> Tensor:
    """Takes a value for each of the text's words, and gives it to that word's tokens."""
    values = torch.zeros(len(text.tokens))
    for word in text.words:  # some are several written words that share their tokens
        values[word.start : word.end] = max(islice(of_words, len(list(word_ranges(word.text)))), key=abs, default=0)
    return values


def _ids(spec: F5Spec, tokens: list[str]) -> Tensor:
    return torch.tensor(spec.tokenizer.vocabulary.ids(tokens))


def _check_room(tokens: list[str], num_frames: int) -> None:
    if num_frames < len(tokens):
        raise UnfitTiming(f"{len(tokens)} tokens do not fit in {num_frames} frames: raise --duration, or lower --speed")
